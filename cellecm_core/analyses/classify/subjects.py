"""From ROIs to subjects. A subject with ROIs of several classes counts once in each."""

import numpy as np

from cellecm_core.analyses.classify.target import Target


def subject_target(target: Target) -> Target:
    """With subjects in the place of ROIs."""
    first = np.unique(_units(target), return_index=True)[1]
    subject, truth, fold = target.subject[first], target.truth[first], target.fold[first]
    return Target(target.column, target.classes, tuple(subject), subject, truth, fold)


def subject_splits(target: Target, splits: np.ndarray) -> np.ndarray:
    """Of (repeat, ROI) folds."""
    return splits[:, np.unique(_units(target), return_index=True)[1]]


def subject_means(target: Target, probabilities: np.ndarray) -> np.ndarray:
    """Of (repeat, ROI, class) probabilities."""
    unit = _units(target)
    members = unit == np.arange(unit.max() + 1)[:, None]
    return members / members.sum(axis=1, keepdims=True) @ probabilities


def _units(target: Target) -> np.ndarray:
    subject = np.unique(target.subject, return_inverse=True)[1]
    return np.unique(subject * len(target.classes) + target.truth, return_inverse=True)[1]
