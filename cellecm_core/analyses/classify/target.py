"""The column to predict: its classes, and whether the cohort is large enough to score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.stats.splits import subject_folds
from cellecm_core.study import Study, reads
from cellecm_core.study.columns import Column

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
    column = _column(study, settings)
    column = column.at(column.texts.index[column.texts != ""])
    subject = study.design.subject[column.texts.index]
    subjects_by_class = subject.groupby(column.texts).nunique()
    _check(column.name, subjects_by_class, subject)
    n_folds = min(settings.folds, subjects_by_class.min())
    names = subject.to_numpy(str)
    fold = subject_folds(names, n_folds, settings.graphs.seed, column.codes)
    return Target(column.name, column.levels, tuple(subject.index), names, column.codes, fold)


def target_reads(study: Study, settings: ClassifySettings) -> reads.Digests:
    column = _column(study, settings)
    return {f"column {column.name}": column.digest()}


def _column(study: Study, settings: ClassifySettings) -> Column:
    if not (name := settings.target.strip() or study.design.grouped_by):
        raise InputError(
            "There is nothing to predict. Add a sample sheet with a column of conditions, such as "
            "control and treated, and name it with --target."
        )
    return study.design.compared(study.design.column(name))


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
