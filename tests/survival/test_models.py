from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellecm_core import InputError, predict_outcomes
from cellecm_core.analyses.survival import higine
from cellecm_core.analyses.survival.figures import (
    predict_outcomes_figures,
    predict_outcomes_methods,
)
from cellecm_core.analyses.survival.predict import predict_survival
from cellecm_core.engine import cache
from cellecm_core.engine.cluster import dask_cluster
from cellecm_core.models.store import load_model, write_model
from cellecm_core.plotting.portable import saved_table
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.stats.scores import c_index
from tests.survival.cohorts import (
    CLINIC,
    matrix_cohort,
    shorten_training,
    small_cohort,
    with_columns,
)


def score(result, model, column="mean"):
    return result.metrics.set_index(["model", "metric"]).at[(model, "c_index"), column]


def true_score(study, risk=None):
    sheet = study.samples
    risk = sheet["true_risk"].astype(float) if risk is None else risk
    time, event = sheet["time_months"].astype(float), sheet["event"] == "1"
    return c_index(time.to_numpy(), event.to_numpy(), risk.to_numpy())


def with_measurements(study):
    rng, n = np.random.default_rng(0), len(study.cells)
    region = np.where(study.cells["cell_type"] == "Tumour", "tumour", "stroma")
    area = np.where(rng.random(n) < 0.01, np.nan, rng.normal(500, 50, n))
    return replace(study, cells=study.cells.assign(area=area, region=region))


@pytest.fixture(scope="module")
def planted():
    study = survival_cohort(11, patients=120, cores_per_patient=1, diameter_um=280)
    return study, predict_outcomes(study, models=["logreg", "contacts", "higine"], **CLINIC)


def test_higine_finds_an_arrangement_that_composition_cannot(planted):
    study, result = planted
    assert score(result, "higine", "pooled") > true_score(study) - 0.05
    assert score(result, "contacts", "pooled") > 0.65
    assert abs(score(result, "logreg") - 0.5) < 0.08
    assert score(result, "logreg+stage") > score(result, "stage") - 0.01
    assert result.verdict().startswith("The tissue adds to the clinical data")
    assert result.curves["higine"].groups["hazard_ratio"][1] > 2
    strongest = result.higine.traits.iloc[0]
    assert (strongest["label_a"], strongest["label_b"]) == ("CD8 T cell", "Tumour")
    assert strongest["effect"] < 0


def test_a_saved_model_ranks_a_new_cohort(planted, tmp_path):
    model = load_model(write_model(planted[1].higine.model, tmp_path / "model.json"))
    assert "P001" not in (tmp_path / "model.json").read_text()
    new = survival_cohort(12, patients=80, cores_per_patient=1, diameter_um=280)
    table = predict_survival(new, model)
    for column in ("risk", "risk_with_stage", "risk_with_clinical"):
        assert true_score(new, table[column]) > true_score(new) - 0.05

    types = new.cells["cell_type"].cat.rename_categories(str.upper)
    bare = replace(
        new,
        cells=new.cells.assign(cell_type=types),
        samples=new.samples[["subject", "pixel_size_um"]],
    )
    again = predict_survival(bare, model)
    pd.testing.assert_frame_equal(again, table[["subject", "risk", "group"]])
    assert "no column 'stage'" in again.attrs["notes"][0]
    other = new.cells.assign(cell_type=types.cat.rename_categories({"TUMOUR": "CK+"}))
    with pytest.raises(InputError, match=r"has not seen .*CK\+"):
        predict_survival(replace(new, cells=other), model)


def test_report_figures_name_no_patient_when_coded(planted):
    study, result = planted
    figures = predict_outcomes_figures(result, style := Style(study, coded=True))
    assert len(figures) == 9
    for shown in figures:
        drawn = [panel.title for panel in getattr(shown, "panels", ())]
        assert "P0" not in f"{shown.caption} {saved_table(shown, style).to_csv()} {drawn}"
    assert "120 patients" in predict_outcomes_methods(result)


def test_without_an_effect_nothing_is_found(workspace, monkeypatch):
    shorten_training(monkeypatch, 25)
    result = predict_outcomes(small_cohort(patients=120, log_hazard_sd=0), **CLINIC)
    assert result.metrics.query("metric == 'c_index'")["mean"].between(0.39, 0.61).all()
    assert "adds nothing detectable" in result.verdict()
    assert (result.predictions.groupby("model")["subject"].nunique() == 120).all()


def test_ecm_nodes_carry_signal_that_cells_lack(workspace, monkeypatch):
    shorten_training(monkeypatch, 25)
    study = matrix_cohort(0)
    result = predict_outcomes(study, models=["higine"], k_ecm=3)
    assert score(result, "higine") > 0.7
    assert score(predict_outcomes(study, models=["higine"], ecm_nodes="no"), "higine") < 0.62
    new = matrix_cohort(1)
    risk = predict_survival(new, result.higine.model)["risk"].to_numpy()
    assert c_index(new.samples["time"].astype(float).to_numpy(), np.ones(50, bool), risk) > 0.7


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_folds_risks_and_cutoffs_ignore_its_outcomes_and_its_other_patients(brief, preset):
    study = with_measurements(with_columns(small_cohort(), fold=list("abcde") * 8))
    settings = {"preset": preset, "folds": "fold", "threshold": 30, "features": ["area", "region"]}
    sheet, cells = study.samples.copy(), study.cells.copy()
    tested, outcome = sheet["fold"] == "a", ["time_months", "event"]
    sheet.loc[tested, outcome] = sheet.loc[tested, outcome].to_numpy()[::-1]
    cells.loc[cells["roi"] == "P001-1", "area"] *= 100
    before, after = (
        predict_outcomes(own, **settings, **CLINIC).predictions.query("model != 'label'")
        for own in (study, replace(study, samples=sheet, cells=cells))
    )
    same = (before["fold"] == "a") & (before["subject"] != "P001")
    pd.testing.assert_frame_equal(before[same], after[same], atol=1e-5)
    assert not np.allclose(before.query("fold == 'b'")["risk"], after.query("fold == 'b'")["risk"])


def test_the_paper_preset_runs_tables_1_and_2(brief):
    study = small_cohort()
    result = predict_outcomes(study, preset="paper", stage="stage=I", ablations=True, folds=3)
    published = {
        f"{model}{fused}"
        for model in ("svc", "logreg", "gin", "higine")
        for fused in ("", "+stage")
    }
    assert published | {"label", "stage"} <= set(result.curves)
    risks = result.predictions.pivot(index="subject", columns="model", values="risk")
    ablations = result.ablation_table().query("metric == 'auroc'")["model"]
    assert len(risks[ablations].T.drop_duplicates()) == 6
    assert risks["higine"].between(0, 1).all()
    switched = predict_outcomes(
        study, result.settings, ablations=False, edge_weights=False, hierarchy=False
    )
    own = switched.predictions.query("model == 'higine'")["risk"]
    np.testing.assert_array_equal(own, risks["higine-unweighted-windows"])
    for run in (result, switched):
        assert predict_survival(study, run.higine.model)["risk_with_stage"].notna().all()
        assert predict_outcomes_figures(run, Style(study))


def test_an_interrupted_run_resumes_and_equals_one_with_other_workers(brief, monkeypatch, tmp_path):
    study, trained, train = small_cohort(), [], higine.train
    expected = predict_outcomes(study, models=["higine"]).predictions

    def counted(*arguments):
        trained.append(1)
        if len(trained) == 8:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "other"))
    monkeypatch.setenv("CELLECM_WORKERS", "1")
    monkeypatch.setattr(higine, "train", counted)
    with pytest.raises(KeyboardInterrupt):
        predict_outcomes(study, models=["higine"])
    cache.forget_memory()
    pd.testing.assert_frame_equal(predict_outcomes(study, models=["higine"]).predictions, expected)
    predict_outcomes(study, models=["higine"], covariates=["age"])
    assert len(trained) == 2 * 10 + 1


def test_a_dask_cluster_gives_the_same_risks(scheduler, workspace, monkeypatch):
    study, settings = small_cohort(), {"models": ["higine"], "preset": "paper", "folds": 2}
    with dask_cluster(scheduler), monkeypatch.context() as patch:
        patch.delattr(higine, "train")  # So nothing can have been trained in this process.
        remote = predict_outcomes(study, **settings).predictions
    monkeypatch.setenv("CELLECM_HOME", str(workspace.root / "local"))
    pd.testing.assert_frame_equal(
        predict_outcomes(study, **settings).predictions, remote, check_exact=True
    )


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"event": ["1"] * 3 + ["0"] * 37}, {}, "too few events"),
        ({"fold": [""] + list("abc") * 13}, {"folds": "fold"}, "no fold in 'fold': P001"),
        ({}, {"folds": "1"}, "--folds"),
        ({}, {"models": ["higine+stage"]}, "needs --stage"),
        ({}, {"models": ["forest"]}, "choose from"),
        ({}, {"features": ["CD3"]}, "no cell column 'CD3'"),
        ({}, {"ecm_nodes": "yes"}, "needs images"),
        (
            {"age": ["old", *(f"word{n}" for n in range(39))]},
            {"covariates": ["age"]},
            "40 different values",
        ),
    ],
)
def test_what_cannot_be_trained_is_refused(columns, settings, message):
    with pytest.raises(InputError, match=message):
        predict_outcomes(with_columns(small_cohort(), **columns), **settings)
