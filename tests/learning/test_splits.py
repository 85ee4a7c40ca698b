import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core.stats.splits import held_out, subject_folds

rows = st.lists(st.tuples(st.sampled_from("abcdefghijkl"), st.integers(0, 2)), min_size=1)


@given(rows, st.integers(2, 6), st.integers(0, 99))
def test_a_subject_has_one_fold_whatever_the_row_order(rows, n_folds, seed):
    subjects, strata = map(np.array, zip(*rows, strict=True))
    folds = subject_folds(subjects, n_folds, seed, strata)
    assert len(set(zip(subjects, folds, strict=True))) == len(set(subjects))
    assert set(folds) == set(range(min(n_folds, len(set(subjects)))))
    assert (subject_folds(subjects[::-1], n_folds, seed, strata[::-1]) == folds[::-1]).all()


def test_strata_are_spread_evenly_and_seeds_differ():
    subjects, strata = np.arange(30), np.repeat(["rare", "common"], [5, 25])
    folds = subject_folds(subjects, 5, 0, strata)
    assert sorted(folds[:5]) == [0, 1, 2, 3, 4]
    assert set(np.bincount(folds)) == {6}
    assert (folds != subject_folds(subjects, 5, 1, strata)).any()
    assert held_out(subjects, 0.2, 0, strata).sum() == 6
