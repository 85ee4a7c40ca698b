from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.engine.errors import InputError
from cellecm_core.stats.fdr import benjamini_hochberg
from cellecm_core.stats.rank_test import rank_shift, rank_test
from cellecm_core.study import Study

NOBODY = np.empty(0)


def study_of(subjects, conditions, **columns):
    rois = [f"r{number}" for number in range(len(subjects))]
    samples = {"roi": rois, "subject": list(subjects), "group": list(conditions), **columns}
    cells = pd.DataFrame({"roi": rois, "x_um": 0, "y_um": 0})
    return Study.assemble("s", cells, pd.DataFrame(samples))


def plain(study, values, **keys):
    values = np.array(values, float, ndmin=2)
    names = feature_keys("distance", [f"f{n}" for n in range(len(values))], **keys)
    return Features(names, study.rois, values, 1.0 * np.isfinite(values))


def modelled(study, values, **choices):
    return compare_conditions(study.choosing(**choices), plain(study, values))


def compared(subjects, conditions, values):
    return modelled(study_of(subjects, conditions), values, rank_test=True)


def people(count):
    return [f"s{number}" for number in range(count)]


@pytest.mark.parametrize("size", [3, 9, 15, 60])
def test_one_kind_of_subject_gives_the_textbook_tests(size):
    a, b = np.random.default_rng(size).normal([[0], [0.5]], size=(2, size))
    method = "exact" if size < 30 else "asymptotic"
    assert rank_test(NOBODY, a, b)[0] == pytest.approx(stats.mannwhitneyu(a, b, method=method)[1])
    signed = stats.wilcoxon(b - a, method=method, correction=True)
    assert rank_test(b - a, NOBODY, NOBODY)[0] == pytest.approx(signed.pvalue)


@given(*[st.lists(st.integers(-3, 3).filter(bool), min_size=1, max_size=4)] * 3)
def test_mixed_subjects_with_ties_match_every_relabelling(differences, reference, other):
    signed, pooled = stats.rankdata(np.abs(differences)), stats.rankdata(other + reference)
    seen = signed[np.array(differences) > 0].sum() + pooled[: len(other)].sum()
    null = np.array(
        [
            signed @ signs + sum(chosen)
            for signs in product((0, 1), repeat=len(signed))
            for chosen in combinations(pooled, len(other))
        ]
    )
    expected = min(1, 2 * min((null <= seen).mean(), (null >= seen).mean()))
    arrays = (np.array(values, float) for values in (differences, reference, other))
    assert rank_test(*arrays)[0] == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_fdr_matches_scipy_and_skips_blanks(p):
    q = benjamini_hochberg(np.array([np.nan, *p]))
    assert np.isnan(q[0])
    np.testing.assert_allclose(q[1:], stats.false_discovery_control(p))


def test_many_rois_of_few_subjects_prove_nothing_and_it_is_said():
    comparison = compared(np.repeat(list("abcdef"), 10), "x" * 30 + "y" * 30, np.arange(60.0))
    test = comparison.tests.iloc[0]
    assert (test["n_reference"], test["effect"]) == (3, 30)
    assert test["p"] == pytest.approx(0.1)
    assert "too few subjects for any p under 0.05" in comparison.notes[0]


def test_subjects_in_both_conditions_are_paired():
    before = 100.0 * np.arange(7)
    test = compared("abcdefg" * 2, "x" * 7 + "y" * 7, [*before, *before + 1]).tests.iloc[0]
    assert (test["n_paired"], test["p"]) == (7, pytest.approx(2 / 2**7))


def test_three_conditions_a_blank_one_and_a_lone_subject():
    conditions = ["drug"] * 4 + ["control"] * 4 + ["rare", ""]
    comparison = compared("abcdefghij", conditions, np.arange(10.0))
    tests = comparison.tests.set_index(["reference", "condition"])
    assert comparison.contrasts == [("control", "drug"), ("control", "rare"), ("drug", "rare")]
    assert tests.loc[("control", "drug"), ["effect", "q"]].tolist() == pytest.approx([-4, 2 / 70])
    assert tests["p"].isna().tolist() == (tests["reason"] != "").tolist() == [False, True, True]
    assert any("no group are left out" in note for note in comparison.notes)


def test_a_column_is_found_in_any_case_and_must_hold_conditions():
    assert study_of("abcd", "xxyy").choosing(by=" GROUP").design.by == "group"
    assert study_of("abcd", "xxxx").design.condition() is None
    with pytest.raises(InputError, match="2 to 12 conditions"):
        study_of("abcd", "xxxx").choosing(by="group").design.condition()


def test_one_feature_gives_the_t_test_its_paired_form_and_the_regression():
    a, b = np.random.default_rng(0).normal([[0], [1]], size=(2, 8))
    for subjects, truth in (
        (people(16), stats.ttest_ind(b, a)),
        (people(8) * 2, stats.ttest_rel(b, a)),
    ):
        test = modelled(study_of(subjects, "x" * 8 + "y" * 8), [*a, *b]).tests.iloc[0]
        expected = [(b - a).mean(), truth.pvalue, *truth.confidence_interval()]
        assert test[["effect", "p", "low", "high"]].tolist() == pytest.approx(expected)
    age = np.arange(30, 78, 3)
    trend = modelled(study_of(people(16), "x" * 16, age=age), [*a, *b], by="age")
    assert trend.contrasts == [("", "per 20")] and "as a number" in trend.summary()
    slope = stats.linregress(age, [*a, *b]).slope
    assert trend.tests.loc[0, ["effect", "n"]].tolist() == pytest.approx([20 * slope, 16])


@pytest.mark.parametrize("rank_test", [False, True])
@pytest.mark.parametrize("others", ["y" * 18, "x" * 3 + "y" * 15])
def test_with_pairs_and_lone_subjects_the_effect_agrees_with_its_p(rank_test, others):
    rng = np.random.default_rng(0)
    before = rng.normal(size=(50, 12))
    rise, lower = 1 + rng.normal(0, 0.3, (50, 12)), rng.normal(-3, 1, (50, 18))
    study = study_of(people(12) + people(30), "x" * 12 + "y" * 12 + others)
    comparison = modelled(study, np.hstack([before, before + rise, lower]), rank_test=rank_test)
    tests = comparison.tests
    assert (tests["effect"] > 0).all() and (tests["p"] < 0.05).mean() > 0.8
    assert (tests["low"] > 0).tolist() == (tests["p"] < 0.05).tolist()
    assert any("Only matched" in note for note in comparison.notes) == (
        not rank_test and "x" not in others
    )


def test_mixed_pairing_holds_its_error_rate_and_uses_both_kinds():
    rng = np.random.default_rng(1)
    study = study_of(people(4) + people(14), "xxxxyyyy" + "xy" * 5)
    values = rng.normal(size=(2000, 14))[:, [0, 1, 2, 3, *range(14)]] + rng.normal(size=(2000, 18))
    tests = modelled(study, values).tests
    assert 0.01 < (tests["p"] < 0.05).mean() < 0.055
    assert tests.loc[0, ["n", "n_paired"]].tolist() == [14, 4]


def test_litters_are_compared_within_and_count_once_where_they_share_a_condition():
    litter = np.repeat(list("abcd"), 4)
    values = np.repeat([0, 50, 100, 150], 4) + np.random.default_rng(0).normal(0, 0.1, 16)
    split = study_of(people(16), "xxyy" * 4, litter=litter)
    test = modelled(split, values + [0, 0, 1, 1] * 4, pairing="litter").tests.iloc[0]
    assert test["low"] > 0.8 and test["n"] == 16
    whole = study_of(people(16), "x" * 8 + "y" * 8, litter=litter)
    assert modelled(whole, values, pairing="litter").tests.loc[0, "df"] == 2


@pytest.mark.parametrize("role", [{"batch": "run"}, {"covariates": ["run"]}])
def test_adjusting_removes_a_nuisance_and_keeps_a_real_effect(role):
    run = np.array([1] * 8 + [2] * 2 + [1] * 2 + [2] * 8)
    study = study_of(people(20), "x" * 10 + "y" * 10, run=run)
    values = np.random.default_rng(0).normal(size=(300, 20)) + 6 * run
    values[0, 10:] += 5
    assert (modelled(study, values).tests["p"] < 0.05).mean() > 0.5
    adjusted = modelled(study, values, **role).tests
    assert np.flatnonzero(adjusted["q"] < 0.05).tolist() == [0]
    assert adjusted.loc[0, "low"] < 5 < adjusted.loc[0, "high"]


def test_a_covariate_that_mirrors_the_condition_is_refused_by_name():
    study = study_of(people(8), "xxxxyyyy", sex=[*"fmfmfmf", ""], cage=list("aabbccdd"))
    with pytest.raises(InputError, match=r"'group'.*cannot be told from that of 'cage':"):
        modelled(study, np.arange(8), covariates=["sex", "cage"])
    kept = modelled(study, np.arange(8) ** 2, covariates=["SEX"])
    assert kept.tests.loc[0, "n"] == 7 and "no sex are left out" in kept.summary()


def test_a_mirror_counts_once_and_a_subject_can_be_left_out():
    study, values = study_of(people(8), "xxxxyyyy"), np.random.default_rng(0).normal(size=(4, 8))
    alone = compare_conditions(study, plain(study, values[:3]), without=["s0"]).tests
    values[3], values[:, 0] = values[1], 1e6
    features = plain(study, values, same_as=["", "", "", "f1"])
    tests = compare_conditions(study, features, without=["s0"]).tests
    np.testing.assert_allclose(tests[["p", "q", "n"]], alone.loc[[0, 1, 2, 1], ["p", "q", "n"]])
    assert tests["counted"].tolist() == [True, True, True, False] and tests.loc[0, "n"] == 7


def test_fragments_are_pooled_by_their_counts():
    study = study_of(np.repeat(people(6), 3), "x" * 9 + "y" * 9)
    rng, expected = np.random.default_rng(0), np.tile([100, 1, 1], (20, 6))
    observed = rng.poisson(expected * np.where(np.arange(20)[:, None], 1, [1] * 9 + [2] * 9))
    features = Features.of_counts(
        feature_keys("contact", people(20)), study.rois, observed, expected
    )
    comparison = compare_conditions(study, features)
    assert comparison.values[0, 0] == pytest.approx(observed[0, :3].sum() / 102)
    assert np.flatnonzero(comparison.tests["q"] < 0.05).tolist() == [0]


@pytest.mark.parametrize("size", [7, 40])
def test_the_rank_interval_ends_where_the_test_turns(size):
    differences, a, b = np.random.default_rng(size).normal(size=(3, size))
    _, low, high = rank_shift(differences, a, b, 0.05)
    shifts = (low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9)
    rejected = [rank_test(differences - shift, a, b - shift)[0] < 0.05 for shift in shifts]
    assert rejected == [True, False, False, True]
