"""The column to predict: its classes, and whether the cohort is large enough to score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.learning.settings import ClassifySettings
from cellecm_core.learning.splits import subject_folds
from cellecm_core.study import Study, natural_key

FEWEST_SUBJECTS = 6
MOST_CLASSES = 12
MOST_ROIS = 3000


@dataclass(frozen=True, eq=False)
class Target:
    """The ROIs that have a class. `subject`, `truth` (into `classes`) and `fold` are by ROI."""

    column: str
    classes: tuple[str, ...]
    rois: tuple[str, ...]
    subject: np.ndarray
    truth: np.ndarray
    fold: np.ndarray

    @property
    def n_folds(self) -> int:
        return int(self.fold.max()) + 1

    def class_of(self, roi: str) -> str:
        return self.classes[self.truth[self.rois.index(roi)]]

    def summary(self, n_study_rois: int) -> str:
        counts = [
            f"{name} ({len(set(self.subject[self.truth == one]))} subjects, "
            f"{np.sum(self.truth == one)} ROIs)"
            for one, name in enumerate(self.classes)
        ]
        blank = n_study_rois - len(self.rois)
        left_out = f" ROIs left out for having no value: {blank}." if blank else ""
        return f"{self.column}: {', '.join(counts)}; {self.n_folds} folds by subject.{left_out}"


def read_target(study: Study, settings: ClassifySettings) -> Target:
    """Raises an `InputError` that explains why, where no honest score is possible."""
    name = settings.target.strip() or next(iter(study.grouping_columns), "")
    if not name:
        raise InputError(
            "There is nothing to predict. Add a sample sheet with a column of conditions, such as "
            "control and treated, and name it with --target."
        )
    column = study.sample_column(name)
    values = _one_spelling(column.dropna().astype(str).str.strip())
    classes = tuple(sorted(set(values), key=natural_key))
    subject = study.samples.loc[values.index, "subject"]
    subjects_by_class = subject.groupby(values).nunique()
    _check(str(column.name), subjects_by_class, subject)
    truth = pd.Categorical(values, classes).codes.astype(np.int64)
    n_folds = min(settings.folds, subjects_by_class.min())
    names = subject.to_numpy(str)
    fold = subject_folds(names, n_folds, settings.seed, truth)
    return Target(str(column.name), classes, tuple(values.index), names, truth, fold)


def _one_spelling(values: pd.Series) -> pd.Series:
    """Without blanks, and with "Yes" and "yes" as one class under the commoner spelling."""
    values = values[values != ""]
    return values.groupby(values.str.casefold()).transform(lambda same: same.mode().iloc[0])


def _check(column: str, subjects_by_class: pd.Series, subject: pd.Series) -> None:
    n_classes = len(subjects_by_class)
    if not 2 <= n_classes <= MOST_CLASSES:
        found = f" ({listing(subjects_by_class.index)})" if n_classes else ""
        raise InputError(
            f"'{column}' has {n_classes} different value{'s' * (n_classes != 1)}{found}, and a "
            f"classifier needs 2 to {MOST_CLASSES} classes. Choose another column to predict."
        )
    if lonely := list(subjects_by_class.index[subjects_by_class < 2]):
        raise InputError(
            f"Only one subject has '{column}' = {listing(lonely)}. A model cannot be trained and "
            "tested on the same subject, however many ROIs it has, so no score would mean "
            "anything. Add subjects, merge that class with another, or leave its value blank."
        )
    if subject.nunique() < FEWEST_SUBJECTS:
        raise InputError(
            f"Only {subject.nunique()} subjects have a value of '{column}'. With fewer than "
            f"{FEWEST_SUBJECTS}, guessing often gets every subject right, so no score would mean "
            "anything. More ROIs of the same subjects do not help: add subjects."
        )
    if len(subject) > MOST_ROIS:
        raise InputError(
            f"{len(subject):,} ROIs have a value of '{column}', and the limit is {MOST_ROIS:,}. "
            "Leave the value blank for some ROIs of each subject."
        )
