"""Whether tissue adds to the clinic: the test's level, its power and its intervals."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.survival_calibration import CLINIC, cohort, verdict
from cellecm_core import predict_outcomes, simulate_study
from cellecm_core.analyses.survival import recipes
from cellecm_core.analyses.survival.clinical import clinical_inputs, clinical_table
from cellecm_core.analyses.survival.comparison import forest_table, with_every_stage
from cellecm_core.analyses.survival.figures import curve_models
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.predict import predict_survival
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.stats.added_risk import added_risk
from cellecm_core.stats.cox import averaged_cox, fit_cox
from cellecm_core.stats.scores import c_index
from tests.survival.cohorts import sheet_study, small_cohort, with_columns
from tests.survival.test_statistics import simulated


def test_the_intervals_agree_with_p_and_hold_the_true_gain():
    rng = np.random.default_rng(0)
    clinic, tissue = rng.normal(size=(2, 3000))
    outcome = simulated(rng, clinic + 0.4 * tissue)
    true_gain = c_index(*outcome, clinic + 0.4 * tissue) - c_index(*outcome, clinic)
    tests = []
    for _ in range(60):
        clinic, tissue = rng.normal(size=(2, 100))
        tests.append(added_risk(tissue, clinic[:, None], *simulated(rng, clinic + 0.4 * tissue)))
    assert {one.p < 0.05 for one in tests} == {True, False}
    assert all((one.p < 0.05) == (one.ratio[1] > 1) == (one.gain[0] > 0) for one in tests)
    assert np.mean([one.gain[0] < true_gain < one.gain[1] for one in tests]) >= 0.95


def test_one_strong_feature_is_not_drowned_and_many_weak_ones_are_not_lost():
    rng, prior = np.random.default_rng(1), np.full(40, 1 / 40)
    x = rng.normal(size=(300, 40))
    for effect in (0.6 * np.eye(40)[3], np.full(40, 0.1)):
        outcome = simulated(rng, x @ effect)
        ours = np.corrcoef(averaged_cox(x, *outcome, prior).risk(x), x @ effect)[0, 1]
        ridge = np.corrcoef(fit_cox(x, *outcome, ridge=40).risk(x), x @ effect)[0, 1]
        assert ours > (0.95 if effect.max() > 0.5 else ridge - 0.02)


@pytest.mark.parametrize(("case", "adds"), [("tissue mirrors stage", False), ("a share", True)])
def test_the_verdict_follows_the_truth_though_a_stage_is_not_reported(case, adds):
    runs = [verdict(case, seed, "contacts") for seed in range(3)]
    assert sum(run["said to add"] == adds for run in runs) >= 2 + (not adds)
    assert all(run["intervals agree with p"] for run in runs)


@pytest.mark.parametrize(
    "spelling",
    [{"I": "A", "II": "B", "III": "C", "IV": "D"}, {"IV": "Not reported"}],
    ids=["words", "unreported"],
)
def test_tissue_gets_no_credit_for_stages_that_the_clinical_model_cannot_tell_apart(spelling):
    rng, step = np.random.default_rng(0), np.arange(300) % 4
    stages = [spelling.get(name, name) for name in np.array(["I", "II", "III", "IV"])[step]]
    months, tissue = rng.exponential(np.exp(-0.7 * step)), step + 0.2 * rng.normal(size=300)
    study = sheet_study(subject=list(map(str, range(300))), months=months, event=1, stage=stages)
    outcomes = read_outcomes(study, stage=f"stage={stages[0]}")
    clinical = clinical_table(outcomes)
    inputs = clinical_inputs(clinical)
    naive = inputs.fillna(inputs.mean()).to_numpy()
    assert added_risk(tissue, naive, outcomes.time, outcomes.event).p < 0.001
    known = with_every_stage(clinical, study.design, outcomes)
    assert forest_table(clinical, outcomes, (tissue, known))["p"].iloc[-1] > 0.05


def test_the_verdict_names_whom_it_leaves_out_and_its_own_curves_are_shown():
    result = predict_outcomes(cohort("no link, 40 patients", 0), models=["contacts"], **CLINIC)
    assert "leaves out 1 of 40 patients" in result.verdict()
    assert curve_models(result) == ["contacts+clinical", "contacts"]


def test_a_c_index_interval_stays_between_0_and_1():
    study = survival_cohort(3, patients=20, cores_per_patient=1, diameter_um=280, log_hazard_sd=4)
    added = predict_outcomes(study, models=["contacts"]).headline
    assert added["difference"] > 0.25 and -0.5 <= added["low"] < added["high"] <= 0.5


def test_a_clinical_column_that_nobody_has_is_said_to_stop_the_test():
    study = with_columns(small_cohort(), age=["60", *[""] * 39])
    result = predict_outcomes(study, models=["contacts"], **CLINIC)
    assert "could not be tested: 1 of 40 patients" in result.verdict()


def test_the_paper_preset_knows_stage_before_it_has_learnt_anything(brief):
    rng, study = np.random.default_rng(0), small_cohort(patients=60)
    late = rng.random(60) < 0.5
    months = rng.exponential(np.exp(-3.0 * late)).astype(str)
    study = with_columns(study, stage=np.where(late, "II", "I"), time_months=months, event="1")
    result = predict_outcomes(
        study, preset="paper", stage="stage=I", folds=2, models=["gin", "higine"]
    )
    applied = predict_survival(study, result.higine.model)["risk_with_stage"].to_numpy()
    risks = result.predictions.pivot(index="subject", columns="model", values="risk")
    for risk in (applied, risks["higine+stage"], risks["gin+stage"]):
        assert risk[late].min() > risk[~late].max()

    first = replace(result.higine.model, card=result.higine.model.card | {"survival_format": 1})
    assert not np.allclose(
        predict_survival(study, first)["risk"], predict_survival(study, result.higine.model)["risk"]
    )


def test_the_papers_linear_schedule_is_a_warm_up():
    import torch

    recipe = recipes.PAPER_IMC.core
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], recipe.rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser)
    for epoch in range(8):
        assert recipe.rate_at(epoch) == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()


def test_in_the_distant_simulation_only_a_distance_follows_the_risk():
    study = simulate_study("survival-distant")
    centres = study.cells.groupby(["cell_type", "roi"], observed=True)[["x_um", "y_um"]].mean()
    distance = np.hypot(*(centres.loc["Tumour"] - centres.loc["B cell"]).to_numpy().T)
    risk = study.samples["true_risk"].astype(float).to_numpy()
    assert distance.min() > 190 and np.corrcoef(distance, risk)[0, 1] > 0.95
    counts = study.cells.groupby(["roi", "cell_type"], observed=True).size().unstack()
    assert counts.apply(lambda own: abs(np.corrcoef(own, risk)[0, 1])).max() < 0.25
