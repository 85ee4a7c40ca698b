from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from benchmarks import discover_calibration as calibration
from cellecm_core import InputError, check_finding, discover, load_study, survival_curves
from cellecm_core.analyses.discover.folding import fold
from cellecm_core.analyses.discover.power import detectable_effects
from cellecm_core.analyses.discover.sentences import number_text, sentence, verdict, worded
from cellecm_core.analyses.discover.subject_map import subject_map
from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.features.family import Reading
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.cli import main
from cellecm_core.study import Study

MARKER = "Ki67 in Fibroblast on ECM-1"
OUTCOME = {"time": "time_months", "event": "event=1"}


@pytest.fixture(scope="module")
def healthy():
    return calibration.healthy_mice(5, 20, rois_per_mouse=1)


def test_the_planted_changes_lead_the_list(lungs):
    result = discover(lungs)
    leading, told = result.leading, result.found.set_index("feature")["effect"]
    # IDIN-3 is the niche of the B-cell aggregates.
    assert leading["feature"].head(5).str.contains("Ki67|B cell|IDIN-3|Monocyte|Eosinophil").all()
    assert (told[["B cell", "Monocyte>ECM-1", "All cells density"]] > 0).all()
    assert any("Eosinophil" in name and "ECM-3" in name for name in told.index)
    assert 2 ** told[MARKER] == pytest.approx(3, rel=0.2)
    assert "Ki67 in Fibroblast" in told and "Ki67 in Fibroblast" not in set(leading["feature"])


def test_a_threefold_marker_change_is_in_the_top_three_with_four_mice_a_side():
    result = discover(study := calibration.with_planted_marker(0))
    assert MARKER in result.found["feature"].head(3).tolist()
    checks = check_finding(study, finding=result.identity(0)).checks
    assert (checks["kind"] == "subject").sum() == 8 and "K_ECM 5" in set(checks["change"])
    assert not checks["change"].str.contains("N_edge").any()
    assert checks["survives"].mean() > 0.9


def test_random_groups_and_outcomes_give_few_findings(healthy):
    assert calibration.false_group_rate(healthy, 4, cohorts=25) <= 0.12
    study = calibration.with_random_outcome(healthy, 0)
    assert calibration.false_outcome_rate(study, 25, time="time", event="event=1") <= 0.12


def test_dimmer_staining_gives_no_marker_finding(healthy):
    study = calibration.in_two_arms(healthy, healthy.design.subject.unique())
    cells = study.cells.copy()
    cells.loc[(study.samples["arm"][cells["roi"]] == "b").to_numpy(), cells.columns[5:]] /= 2
    result = discover(replace(study, cells=cells), families=["marker"])
    assert len(result.findings) > 500 and result.found.empty


def test_holes_give_no_density_finding():
    rng, tables = np.random.default_rng(0), []
    for roi in range(10):
        xy = rng.uniform(0, 600, (int(rng.lognormal(7.5, 0.05)), 2))
        xy = xy[np.hypot(*(xy - 300).T) > 200 * (roi % 2)]
        tables.append(pd.DataFrame(xy, columns=["x_um", "y_um"]).assign(roi=str(roi)))
    sheet = pd.DataFrame({"roi": range(10), "tissue": ["whole", "torn"] * 5})
    result = discover(Study.assemble("torn", pd.concat(tables), sheet))
    assert result.found.empty and abs(result.findings["effect"][0]) < 0.15


def test_with_nothing_found_it_says_what_could_have_been(healthy):
    result = discover(calibration.in_two_arms(healthy, healthy.design.subject.unique()[:12]))
    assert result.found.empty
    assert "nothing was found" in verdict(result) and "-fold in cell shares" in verdict(result)
    assert "is not shown to differ" in sentence(result, 0).claim


def test_the_detectable_effect_is_found_four_times_in_five(healthy):
    study, rng = (
        calibration.in_two_arms(healthy, healthy.design.subject.unique()),
        np.random.default_rng(0),
    )
    keys, in_b = (
        feature_keys("marker", map(str, range(50))),
        (study.samples["arm"] == "b").to_numpy(),
    )
    usual = discover(study)

    def tests(fold):
        values = rng.lognormal(0, 0.4, (50, 20))
        values[0, in_b] *= fold
        return compare_conditions(
            study, Features(keys, study.rois, values, np.ones((50, 20)))
        ).tests

    needed = detectable_effects(replace(usual, findings=tests(1)))["effect"].iloc[0]
    assert np.mean([tests(needed)["q"][0] < 0.05 for _ in range(60)]) == pytest.approx(
        0.8, abs=0.15
    )


def test_only_findings_with_a_topic_in_common_that_go_together_fold():
    rising, unrelated = np.arange(8.0), np.array([3, 8, 1, 6, 5, 2, 7, 4.0])
    values = np.array([rising, rising, -rising, unrelated, rising, rising])
    topics = [
        (("a",), ("c",)),
        (("b",), ()),
        (("a",), ()),
        (("a",), ()),
        (("c",), ()),
        ((), ("b",)),
    ]
    readings = [Reading("", "", *own) for own in topics]
    assert fold(values, readings).tolist() == [0, 1, 0, 3, 4, 1]


def test_sentences_by_hand(lungs):
    test = {"reference": "control", "condition": "allergic", "q": 0.0123, "scale": "log2"}
    test |= {"effect": -2, "low": -3, "high": -1, "mean_reference": 0.08, "mean_condition": 0.02}
    test |= {"n_reference": 5, "n_condition": 4, "n_paired": 0}
    assert str(worded(discover(lungs), test, Reading("the share of X", "%"))) == (
        "The share of X is 4.0-fold lower in allergic than in control (95% interval 2.0 to "
        "8.0-fold; means 2.0% against 8.0%; q = 0.012; 4 against 5 subjects)."
    )
    words = worded(discover(lungs), test | {"scale": "linear"}, Reading("the gap", "µm"))
    assert words.claim.startswith("The gap is 2.0 µm lower") and "1.0 to 3.0 µm" in words.evidence
    words = worded(discover(lungs), test | {"mean_condition": 0}, Reading("it", "%"))
    assert "at least 4.0-fold lower" in words.claim
    assert [number_text(one) for one in (1234.5, 9.96, 0.000123)] == ["1,234", "10", "0.00012"]


def test_a_number_is_followed(healthy):
    subjects = healthy.design.subject.unique()
    age = pd.Series(np.arange(20) * 2 + 10, subjects)
    study = calibration.with_columns(healthy, age=age)
    by_cell = age[study.design.subject[study.cells["roi"]]].to_numpy()
    rise = np.where(study.cells["cell_type"] == "AT2", 2 ** (by_cell / 20), 1)
    result = discover(
        replace(study, cells=study.cells.assign(Ki67=study.cells["Ki67"] * rise)), by="age"
    )
    first = result.findings.iloc[0]
    assert first["feature"].startswith("Ki67 in AT2") and first["condition"] == "per 10"
    assert first["effect"] == pytest.approx(0.5, abs=0.1)
    assert "-fold higher per 10 of age" in sentence(result, 0).claim


def test_an_odd_subject_shows_on_the_map_and_when_it_is_left_out(healthy):
    cells = healthy.cells.copy()
    odd = (cells["roi"] == "C3-1") & (cells["x_um"] < 200)
    cells.loc[odd, "cell_type"] = "Neutrophil"
    study = calibration.in_two_arms(replace(healthy, cells=cells), healthy.design.subject.unique())
    table, _ = subject_map(discover(study))
    assert table["subject"][table["outlier"]].tolist() == ["C3"]
    assert not subject_map(discover(healthy))[0]["outlier"].any()
    checks = check_finding(study, finding=("share", "Neutrophil", "a", "b")).checks
    shifts = (checks["effect"] - checks["effect"][0]).abs()
    assert checks["change"][shifts.idxmax()] == "C3"


def test_the_command_against_survival_equals_lifelines(patients_folder, tmp_path, capsys):
    words = ["--time", "time_months", "--event", "event=1", "--covariates", "age,sex"]
    assert main(["discover", str(patients_folder), "--out", str(tmp_path), *words]) == 0
    assert "events come later" in capsys.readouterr().out
    findings, features = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("findings", "features"))
    assert list(features)[:4] == ["subject", "family", "feature", "value"]
    assert "CD8 T cell" in findings["feature"][0] and findings["q"][0] < 0.001
    clinic = pd.read_csv(patients_folder / "samples.csv", index_col="subject")
    clinic = clinic[["time_months", "event", "age"]].assign(male=clinic["sex"] == "M")
    for row in findings.groupby("family").head(1).itertuples():
        own = features[features["feature"] == row.feature].set_index("subject")
        assert own["score"].corr(own["value"], "spearman") == pytest.approx(1)
        table = clinic.join(own["score"], how="inner")
        fitted = CoxPHFitter().fit(table, "time_months", "event").summary.loc["score"]
        theirs = fitted[["coef", "coef lower 95%", "coef upper 95%", "p"]].tolist()
        assert [row.effect, row.low, row.high, row.p] == pytest.approx(theirs, rel=2e-3, abs=1e-4)
    assert (
        main(["discover", str(patients_folder), "--out", str(tmp_path), *words, "--by", "sex"]) == 2
    )


def test_curves_by_any_feature_carry_its_q(patients_folder):
    study = load_study(patients_folder)
    findings = discover(study, **OUTCOME).findings.set_index("feature")
    for by, name in (
        ("feature:b cell density", "B cell density"),
        ("share:Tumour", "Tumour"),
        ("interaction:Tumour>CD8 T cell", "CD8 T cell>Tumour"),
    ):
        grouped = survival_curves(study, by=by, **OUTCOME)
        assert (grouped.q, grouped.screened) == (findings.at[name, "q"], len(findings))


def test_studies_with_little_to_test(lungs, tmp_path):
    with pytest.raises(InputError, match="no family 'sharez'"):
        discover(lungs, families=["sharez"])
    assert set(discover(lungs, families=["Share"]).findings["family"]) == {"share"}
    two = lungs.choosing(where=["subject=C1,A1"])
    assert "no feature could be tested" in verdict(discover(two))
    untyped = Study.assemble("u", lungs.cells[["roi", "x_um", "y_um"]], lungs.samples.reset_index())
    assert discover(untyped).found["feature"].tolist() == ["All cells density"]
    images_alone = replace(lungs, cells=lungs.cells[:0], immune_types=())
    assert "ECM-1 area" in discover(images_alone).found["feature"].tolist()


def test_crc_codex_has_fewer_b_cells_and_follicles_in_dii(real_data):
    result = discover(load_study(real_data / "crc_codex"), by="immune_pattern")
    found = result.found.set_index("feature")
    assert found.at["B cells", "effect"] < 0 and found.at["B cells", "condition"] == "DII"
    niches = [result.key_of(n) for n in result.found.index[result.found["family"] == "niche"]]
    follicle = next(key["feature"] for key in niches if key["about"].endswith("% B cells"))
    assert found.at[follicle, "effect"] < -2
