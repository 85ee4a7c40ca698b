from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellecm_core import discover, load_study, measure_matrix
from cellecm_core.analyses.discover.evidence import feature_view
from cellecm_core.analyses.features.gather import reading, step_of
from cellecm_core.analyses.matrix.declaration import MATRIX
from cellecm_core.analyses.matrix.features import matrix_features
from cellecm_core.analyses.matrix.fibres import fibre_formers
from cellecm_core.analyses.matrix.placement import nearest_ratios, preferences
from cellecm_core.analyses.matrix.targets import Target
from cellecm_core.cli import main
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.tumour_edge import tumour_edge_cohort
from tests.matrix.test_distances import nest, scattered
from tests.matrix.tissues import distance_tests, matrix_cohort
from tests.support.studies import study_of


@pytest.fixture(scope="module")
def edge(edge_folder):
    return load_study(edge_folder)


def test_discover_ranks_the_fibres_at_the_tumour_edge_first(edge):
    result = discover(edge)
    first = result.findings.iloc[0]
    assert first["feature"] in {
        f"Collagen I {way} to Tumour" for way in ("parallel", "perpendicular")
    }
    assert first["q"] < 1e-4
    assert not result.found["feature"].str.contains("Collagen I intensity|area").any()
    shares = result.features.by_subject(edge)["Collagen I perpendicular to Tumour"]
    assert (shares.iloc[:4] < 0.1).all() and (shares.iloc[4:] > 0.7).all()


def test_every_kind_of_feature_has_words_and_a_picture(edge):
    features, style = matrix_features(edge), Style(edge, coded=True)
    kinds = features.keys.drop_duplicates("measure")
    assert len(kinds) == 11
    for row, key in kinds.iterrows():
        phrase = reading(key.to_dict()).phrase
        assert all(key[name] in phrase for name in ("label", "marker", "target"))
        assert step_of(key.to_dict()) is matrix_features
        (panel,) = feature_view(features, row, MATRIX.settings_type(), style, ["P1-1"]).panels
        assert "P1" not in panel.title and len(panel.xy_um) > 100


def test_a_preference_is_yules_q_of_the_counts():
    counts = {(0, "A"): 30, (0, "B"): 10, (1, "A"): 50, (2, "A"): 20, (2, "B"): 40}
    rows = [(zone, name) for (zone, name), count in counts.items() for _ in range(count)]
    study = study_of(cells=[("a", 0, y, name) for y, (_, name) in enumerate(rows)])
    zone = np.array([zone for zone, _ in rows])
    inside = preferences(study, Target(study, "ECM-1", {}), zone, 0 * zone)[0]
    assert inside.keys["feature"].tolist() == ["A in ECM-1", "B in ECM-1"]
    assert inside.value[:, 0] == pytest.approx(np.array([1, -1]) * (1200 - 200) / (1200 + 200))


def test_a_nearest_ratio_equals_brute_force():
    rng = np.random.default_rng(0)
    study = study_of(cells=scattered(lambda x, y: rng.choice(list("ABC"), len(x)), count=200))
    xy, types = study.cell_xy_um("a"), study.cells["cell_type"].to_numpy()
    stratum = 1 * (xy[:, 0] > 100)
    logs = np.log2(np.linalg.norm(xy[:, None] - xy[types == "B"], axis=2).min(axis=1).clip(1))
    others = pd.DataFrame({"log": logs, "stratum": stratum, "type": types})[types != "B"]
    excess = others["log"] - others.groupby("stratum")["log"].transform("mean")
    ratios = nearest_ratios(study, stratum).by_subject(study)
    assert ratios["A to nearest B"].item() == pytest.approx(
        excess[others["type"] == "A"].mean(), 1e-4
    )


def test_more_of_a_matrix_alone_gives_no_distance_finding():
    cohorts = [matrix_cohort(seed, liking=(4, 4)) for seed in range(6)]
    assert sum(distance_tests(study)["q"].min() < 0.05 for study in cohorts) <= 1
    # Plain distances would have called it.
    cells = measure_matrix(cohorts[0], to="ECM-1", k_ecm=3).distances
    means = cells.groupby("roi", observed=True)["distance_um"].mean()
    assert means.iloc[:6].min() > means.iloc[6:].max()


def test_a_changed_preference_is_found_on_top_of_more_matrix():
    first = distance_tests(matrix_cohort(0, liking=(1, 3))).iloc[0]
    assert first["feature"] == "T cell in ECM-1"
    assert first["effect"] > 0 and first["q"] < 0.01


def test_the_demos_fibres_circle_its_airways():
    study = lung_cohort(0, mice=(1, 1), rois_per_mouse=1, fibres=True)
    result = measure_matrix(study, to="Airway epithelium", fibre_markers=["collagen i"])
    assert result.fibres["thickness_um"].between(2.5, 4).all()
    assert (result.boundary.query("measure == 'parallel'")["share"] > 0.8).tolist() == [True] * 2


def test_the_command_writes_the_contracts_tables(edge_folder, edge, tmp_path, capsys):
    assert main(["matrix", str(edge_folder), "--out", str(tmp_path), "--to", "tumour"]) == 0
    assert "Collagen I in 8" in capsys.readouterr().out
    amounts, fibres, cells = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("amounts", "fibres", "distances")
    )
    assert list(amounts)[:4] == ["roi", "label", "area_um2", "share"]
    assert list(fibres)[:4] == ["roi", "marker", "angle_deg", "alignment"]
    assert ",".join(list(cells)[:7]) == "roi,cell_id,cell_type,x_um,y_um,target,distance_um"
    assert amounts.groupby("roi")["share"].sum().between(0.2, 0.8).all()
    assert len(cells) == len(edge.cells) and set(cells["target"]) == {"Tumour"}
    assert ((cells["distance_um"] < 0) == (cells["cell_type"] == "Tumour")).mean() > 0.93
    assert main(["matrix", str(edge_folder), "--out", str(tmp_path), "--to", "Nerve"]) == 2
    assert "Choose from ECM-1" in capsys.readouterr().err


def _partial_studies():
    whole = tumour_edge_cohort(patients=2, rois_per_patient=1, side_px=200)
    without = whole.cells[whole.cells["roi"] != "P1-1"].reset_index(drop=True)
    return {
        "no images": replace(whole, images={}, ecm_markers=()),
        "no ECM markers": replace(whole, ecm_markers=()),
        "an ROI without an image": replace(whole, images=dict(list(whole.images.items())[1:])),
        "an ROI without cells": replace(whole, cells=without),
        "no cells": study_of({"a": whole.images["P1-1"].pixels}),
        "one type": study_of(cells=scattered(lambda x, y: ["A"] * len(x), count=50)),
        "two types": study_of(cells=scattered(nest)),
        "one cell": study_of(cells=[("a", 3, 3, "A")]),
    }


@pytest.mark.parametrize("lack", _partial_studies())
def test_studies_that_lack_something_get_the_rest(lack):
    study = _partial_studies()[lack]
    result, features = measure_matrix(study), matrix_features(study)
    assert len(result.distances) == len(study.cells)
    assert bool(len(result.fibres)) == study.has_ecm == ("fibre" in set(features.keys["family"]))
    assert np.isfinite(features.value[features.weight > 0]).all()
    assert result.target in MATRIX.methods(result)
    assert all(one.title for one in MATRIX.figures(result, Style(study)))


def test_sheets_and_gels_give_fibre_features_only_when_named(edge):
    def markers(**options):
        return set(matrix_features(edge, **options).keys["marker"]) - {""}

    assert markers() == {"Collagen I"}
    assert markers(fibre_markers=["laminin"]) == {"Laminin"}
    names = ("ColIV", "Col4a1", "Collagen type IV", "COLI", "Collagen VI", "FN1")
    assert fibre_formers(replace(edge, ecm_markers=names)) == names[3:]
