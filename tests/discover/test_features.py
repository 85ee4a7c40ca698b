"""Each family against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cellecm_core import build_graphs, find_niches
from cellecm_core.analyses.cell_types.markers import cell_markers
from cellecm_core.analyses.discover.evidence import feature_view
from cellecm_core.analyses.features.gather import all_features, families, reading
from cellecm_core.analyses.features.settings import FeatureSettings
from cellecm_core.analyses.graphs.amounts import amount_features
from cellecm_core.graph.extent import extent_of, tissue_extents
from cellecm_core.plotting.highlights import cell_grades, grade_edges
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue_payload import view_payload
from cellecm_core.plotting.tissue_table import tissue_table
from tests.support.studies import study_of


@pytest.fixture(scope="module")
def cells(lungs):
    """With each one's subject, corrected Ki67, ECM cluster and niche."""
    cells, clusters = lungs.cells.copy(), []
    for graph in build_graphs(lungs).rois.values():
        distances = cdist(graph.xy_um[: graph.n_cells], graph.xy_um[graph.n_cells :]).round(6)
        labels = np.array(graph.labels)[graph.label[graph.n_cells :][distances.argmin(axis=1)]]
        clusters.append(np.where(distances.min(axis=1) <= 7, labels, ""))
    niches = find_niches(lungs).cells[["roi", "x_um", "y_um", "niche"]]
    return cells.assign(
        subject=lungs.design.subject[cells["roi"]].to_numpy(),
        Ki67=cell_markers(lungs).of("Ki67").astype(float),
        cluster=np.concatenate(clusters),
    ).merge(niches, how="left")


def agrees(ours, truth):
    return np.allclose(ours.dropna(), truth[ours.dropna().index]) and ours.count() == truth.count()


def test_features_of_cells_equal_brute_force(lungs, cells):
    table = all_features(lungs).by_subject(lungs)
    assert table.columns.is_unique

    def mean(values, among=True):
        return values.where(among & values.notna()).astype(float).groupby(cells["subject"]).mean()

    is_b, is_fibroblast = cells["cell_type"] == "B cell", cells["cell_type"] == "Fibroblast"
    in_niche = cells["niche"] == "IDIN-1"
    areas = pd.Series({roi: own.area_um2 / 1e6 for roi, own in tissue_extents(lungs).items()})
    areas = areas.groupby(lungs.design.subject).sum()
    for name, truth in {
        "B cell": mean(is_b),
        "B cell density": is_b.groupby(cells["subject"]).sum() / areas,
        "All cells density": cells["subject"].value_counts() / areas,
        "IDIN-1": mean(in_niche, cells["niche"].notna()),
        "T cell in IDIN-1": mean(cells["cell_type"] == "T cell", in_niche),
        "Ki67 in All cells": mean(cells["Ki67"]),
        "Ki67 in Fibroblast": mean(cells["Ki67"], is_fibroblast),
        "Ki67 in Fibroblast on ECM-1": mean(
            cells["Ki67"], is_fibroblast & (cells["cluster"] == "ECM-1")
        ),
        "Ki67 in T cell in IDIN-1": mean(
            cells["Ki67"], in_niche & (cells["cell_type"] == "T cell")
        ),
    }.items():
        assert agrees(table[name], truth), name


def test_positive_shares_states_groups_and_cells_without_a_value(lungs):
    cells = lungs.cells.assign(dividing=lungs.cells["Ki67"] > 9)
    cells.loc[::3, "CD3"] = np.nan
    study = replace(lungs, cells=cells).choosing(group={"Lymphocytes": ["B cell", "T cell"]})
    table = all_features(study, marker_measure="positive").by_subject(study)
    cells = cells.assign(
        positive=cell_markers(study).positive[:, cell_markers(study).markers.index("CD3")]
    )
    cells = cells[cells["cell_type"].isin(["B cell", "T cell"])]
    subject = study.design.subject[cells["roi"]].set_axis(cells.index)
    assert agrees(table["dividing in Lymphocytes"], cells["dividing"].groupby(subject).mean())
    known = cells.dropna(subset="CD3")
    assert agrees(table["CD3+ in Lymphocytes"], known["positive"].groupby(subject).mean())


def test_matrix_area_and_intensity_by_hand():
    image = np.zeros((2, 100, 203), np.float32)
    image[0, :, :50], image[1, :, 150:] = 80, 40
    cells = [("a", x, y, "T") for x in range(5, 203, 20) for y in range(5, 100, 20)]
    features = amount_features(study_of({"a": image}, cells), k_ecm=3, scaling="percentile")
    values = dict(zip(features.keys["feature"], features.value[:, 0], strict=True))
    assert values["All cells density"] == pytest.approx(50 / (0.1 * 0.203))
    assert values["ECM-1 area"] == pytest.approx(50 / 203)
    assert values["ECM-2 area"] == pytest.approx(53 / 203)
    assert values["M0 intensity"] == pytest.approx(80 * 50 / 203, rel=0.02)


@pytest.mark.parametrize("per_mm2", [1500, 8000])
def test_glass_and_holes_are_no_tissue(per_mm2):
    xy = np.random.default_rng(0).uniform(0, 1000, (per_mm2, 2))
    from_centre = np.hypot(*(xy - 500).T)
    ring = xy[(from_centre < 450) & (from_centre > 150)]
    area = extent_of(ring, (0, 0, 1000, 1000)).area_um2
    assert area == pytest.approx(np.pi * (450**2 - 150**2), rel=0.1)
    assert extent_of(xy, (0, 0, 1000, 1000)).area_um2 == pytest.approx(1e6, rel=0.01)


@given(st.lists(st.tuples(st.floats(0, 300), st.floats(0, 200)), min_size=1, max_size=40))
def test_every_cell_lies_in_the_tissue(points):
    assert extent_of(np.array(points), (0, 0, 300, 200)).holds(np.array(points)).all()


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(np.nan), min_size=1, max_size=30))
def test_every_cell_gets_one_grade_and_higher_values_a_later_one(values):
    values, cells = np.array(values), np.arange(len(values))
    layers = cell_grades("M", values, cells, grade_edges([values]))
    assert sorted(np.concatenate([layer.nodes for layer in layers])) == list(cells)
    graded = [np.sort(values[one.nodes]) for one in layers if one.name != "No value"]
    assert (np.diff(np.concatenate(graded)) >= 0).all()


def test_every_family_is_worded_and_drawn(lungs):
    features, style = all_features(lungs), Style(lungs, {"ECM-1": "airway"}, coded=True)
    keys = features.keys
    assert set(keys["family"]) == set(families())
    assert all(reading(key).phrase for key in keys.to_dict("records"))
    rows = [*keys.groupby("family").head(1).index, *keys.groupby("family").tail(1).index]
    for row in rows:
        view = feature_view(features, row, FeatureSettings(), style, ["C1-1", "A1-1"])
        assert len(view_payload(view)) == 2 and "A1-1" not in view.panels[1].title
    row = keys.index[keys["feature"] == "Ki67 in Fibroblast on ECM-1"][0]
    view = feature_view(features, row, FeatureSettings(), style, ["A1-1"])
    assert view.title == "On the tissue: the level of Ki67 in Fibroblast on ECM-1 airway"
    coloured = tissue_table(view)["layer"].str.startswith("Ki67").sum()
    assert coloured == features.weight[row, lungs.rois.index("A1-1")]
