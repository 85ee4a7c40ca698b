"""Folds by subject, so that no patient or animal is both trained and tested on."""

import numpy as np
from numpy.typing import ArrayLike


def subject_folds(
    subjects: ArrayLike, n_folds: int, seed: int, strata: ArrayLike | None = None
) -> np.ndarray:
    """The fold, from 0, of each row: an ROI, a cell or a subject.

    Rows of one subject share a fold. No fold is empty, so there are fewer than `n_folds` where
    there are fewer subjects. With `strata` (one value per row; a subject may have several), the
    subjects of each stratum are spread evenly, those of the rarest first. The result does not
    depend on the order of the rows.
    """
    names, subject = np.unique(np.asarray(subjects), return_inverse=True)
    if not len(names):
        return np.empty(0, int)
    stratum = np.zeros_like(subject)
    if strata is not None:
        stratum = np.unique(np.asarray(strata), return_inverse=True)[1]
    member = np.zeros((len(names), stratum.max() + 1), bool)
    member[subject, stratum] = True
    member = member[:, np.argsort(member.sum(axis=0), kind="stable")]

    shuffled = np.random.default_rng(seed).permutation(len(names))
    rarest_first = shuffled[np.argsort(member[shuffled].argmax(axis=1), kind="stable")]
    filled = np.zeros((min(n_folds, len(names)), member.shape[1]), int)
    sizes = np.zeros(len(filled), int)
    fold_of = np.empty(len(names), int)
    for one in rarest_first:
        # lexsort's last key leads: the subject's rarest stratum, its others, then the fold's size.
        fold = np.lexsort([sizes, *filled.T[member[one]][::-1]])[0]
        fold_of[one] = fold
        filled[fold] += member[one]
        sizes[fold] += 1
    return fold_of[subject]


def held_out(
    subjects: ArrayLike, share: float, seed: int, strata: ArrayLike | None = None
) -> np.ndarray:
    """A mask of the rows of about `share` of the subjects, such as for early stopping."""
    return subject_folds(subjects, max(2, round(1 / share)), seed, strata) == 0
