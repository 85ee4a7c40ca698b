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
from cellecm_core.stats.rank_test import rank_test
from cellecm_core.study import Study

NOBODY = np.empty(0)


def study_of(subjects, conditions):
    rois = [f"r{number}" for number in range(len(subjects))]
    samples = pd.DataFrame({"roi": rois, "subject": list(subjects), "group": list(conditions)})
    return Study.assemble("s", pd.DataFrame({"roi": rois, "x_um": 0, "y_um": 0}), samples)


def compared(subjects, conditions, values):
    study, values = (
        study_of(subjects, conditions).choosing(rank_test=True),
        np.array([values], float),
    )
    keys = feature_keys("marker", ["f"], name="f")
    return compare_conditions(study, Features(keys, study.rois, values, np.ones_like(values)))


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
