"""Adjusted hazard ratios, proportional hazards, restricted means and splits."""

from itertools import combinations

import lifelines
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.datasets import load_lung
from lifelines.utils import restricted_mean_survival_time

from cellecm_core import Study, survival_curves
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.declaration import CURVES
from cellecm_core.plotting.style import Style
from cellecm_core.stats.cox_inference import cox_fit
from cellecm_core.stats.cuts import balanced_cuts
from cellecm_core.stats.kaplan_meier import RATIO, RMST_GAIN, kaplan_meier
from tests.survival.cohorts import sheet_study


def patients(**columns):
    return sheet_study(subject=[f"P{n}" for n in range(len(columns["months"]))], **columns)


def test_the_cox_fit_equals_that_of_lifelines_under_ties():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 3)) * [1, 10, 0.1]
    time, event = np.ceil(3 * rng.exponential(np.exp(-x[:, 0]))), rng.random(120) < 0.7
    theirs = lifelines.CoxPHFitter().fit(pd.DataFrame(x).assign(t=time, e=event), "t", "e")
    ours = cox_fit(np.column_stack([x, x[:, 0] + x[:, 1], np.ones(120)]), time, event)
    np.testing.assert_allclose(ours.log_ratio, [*theirs.params_, np.nan, np.nan], rtol=1e-3)
    np.testing.assert_allclose(ours.error[:3], theirs.standard_errors_, rtol=1e-4)
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood_)


def test_the_check_of_proportional_hazards_equals_cox_zph_on_the_lung_data():
    lung = load_lung()
    fit = cox_fit(
        lung[["age", "sex"]].to_numpy(float), lung["time"].to_numpy(), lung["status"] == 1
    )
    tests = [fit.proportional_p(terms) for terms in (np.s_[:1], np.s_[1:], np.s_[:])]
    assert np.round(tests, 2).tolist() == [0.65, 0.11, 0.25]


@pytest.mark.parametrize(
    ("covariates", "ratio"),
    [((), 5.012), (("Age", "Sex"), 4.652), (("Age", "Sex", "cp_TNM_Simple"), 5.449)],
)
def test_the_hazard_ratios_of_crc_codex_equal_those_of_r(real_data, covariates, ratio):
    sheet = pd.read_csv(real_data / "crc_codex" / "clinical.csv", encoding="utf-8-sig")
    no_cells = pd.DataFrame(columns=["roi", "x_um", "y_um"])
    study = Study.assemble("CRC", no_cells, sheet.assign(roi=sheet["Patient"]))
    outcome = {"time": "OS", "event": "OS_Censor=1"}
    curves = survival_curves(study, by="Group", covariates=covariates, **outcome).curves
    found = curves.groups.iloc[1]
    assert found["hazard_ratio"] == pytest.approx(ratio, abs=5e-4)
    assert found["unadjusted_hazard_ratio"] == pytest.approx(5.012, abs=5e-4)
    assert curves.logrank_p == pytest.approx(0.00203, abs=5e-6)
    if len(covariates) == 2:
        assert found[RATIO[1:]].tolist() == pytest.approx([1.480, 14.626], abs=5e-4)


def test_a_confounder_explains_the_difference_away_and_the_chart_says_so():
    rng = np.random.default_rng(0)
    age = rng.normal(size=300)
    arm = np.where(age + 0.7 * rng.normal(size=300) > 0, "b", "a")
    study = patients(
        months=rng.exponential(np.exp(-age)), event=1, arm=arm, age=age, site=np.char.upper(arm)
    )
    grouped = survival_curves(study, by="arm", covariates=["age", "arm", "site"])
    curves, found = grouped.curves, grouped.curves.groups.iloc[1]
    assert curves.logrank_p < 1e-6 and found["unadjusted_hr_low"] > 1.5
    assert curves.p > 0.05 and found["hr_low"] < 1 < found["hr_high"]
    for text in (grouped_chart(grouped, Style(study)).caption, CURVES.summary(grouped)):
        assert "adjusted for age;" in text and "Not adjusted for site," in text


def test_crossing_hazards_are_found_and_proportional_ones_seldom_accused():
    rng, arm, p = np.random.default_rng(1), np.arange(160) % 2, []
    for _ in range(100):
        for death in (rng.exponential(1 + arm), rng.weibull(np.where(arm, 0.8, 1.6))):
            seen = rng.uniform(1, 4, 160)
            fit = cox_fit(1.0 * arm[:, None], np.minimum(death, seen), death < seen)
            p.append(fit.proportional_p(np.s_[:]))
    accused, found = (np.reshape(p, (-1, 2)) < 0.05).mean(axis=0)
    assert accused <= 0.08 and found >= 0.9
    study = patients(months=death, event=1, arm=arm)
    assert (
        "not proportional" in grouped_chart(survival_curves(study, by="arm"), Style(study)).caption
    )


def test_restricted_means_equal_those_of_lifelines_and_without_censoring_plain_means():
    rng, group = np.random.default_rng(2), np.repeat(["a", "b"], 40)
    time, event = rng.exponential(np.where(group == "a", 2, 1)), rng.random(80) < 0.6
    event[[time[:40].argmax(), 40 + time[40:].argmax()]] = False
    curves = kaplan_meier(time, event, group, ["a", "b"])
    assert curves.horizon == min(time[:40].max(), time[40:].max())
    fitted = lifelines.KaplanMeierFitter().fit(time[:40], event[:40])
    expected = restricted_mean_survival_time(fitted, curves.horizon)
    assert curves.groups["rmst"][0] == pytest.approx(expected, rel=1e-3)

    gain = kaplan_meier(time, np.ones(80, bool), group, ["a", "b"]).groups.loc[1, RMST_GAIN]
    reach = 1.959964 * np.sqrt((time[:40].var() + time[40:].var()) / 40)
    assert gain.tolist() == pytest.approx(
        time[40:].mean() - time[:40].mean() + np.r_[0, -1, 1] * reach
    )


def test_risk_groups_have_an_interval_that_agrees_with_their_p():
    rng, group, seen = np.random.default_rng(3), np.repeat(["a", "b"], 40), set()
    for _ in range(12):
        time = rng.exponential(np.where(group == "a", 2, 1))
        curves = kaplan_meier(time, np.ones(80, bool), group, ["a", "b"], cross_validated=True)
        assert (curves.p < 0.05) == (curves.groups["hr_low"][1] > 1)
        assert curves.p > curves.logrank_p
        seen.add(curves.p < 0.05)
    assert seen == {True, False}


def test_halves_of_a_score_with_ties_are_as_even_as_can_be():
    score = np.r_[np.arange(135) % 5, np.full(152, 5), 6 + np.arange(13)]
    grouped = survival_curves(patients(months=1 + np.arange(300), event=1, score=score), by="score")
    assert grouped.curves.groups[["group", "patients"]].values.tolist() == [
        ["≤ 4", 135],
        ["> 4", 165],
    ]


@given(st.lists(st.integers(0, 8), min_size=1, max_size=30), st.integers(2, 4))
def test_no_other_cuts_are_more_even(values, parts):
    def unevenness(cuts):
        return (np.bincount(np.searchsorted(cuts, values)) ** 2).sum()

    cuts, distinct = balanced_cuts(np.array(values, float), parts), sorted(set(values))
    assert len(cuts) == min(parts, len(distinct)) - 1
    assert unevenness(cuts) == min(map(unevenness, combinations(distinct[:-1], len(cuts))))


@pytest.mark.parametrize("size", [9, 10, 11, 12])
def test_without_ties_the_cuts_are_the_quantiles(size):
    values = np.random.default_rng(size).random(size)
    np.testing.assert_allclose(balanced_cuts(values, 4), np.quantile(values, [0.25, 0.5, 0.75]))
