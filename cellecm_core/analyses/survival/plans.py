"""Who trains, who checks and who is tested. Every mask is over patients."""

from dataclasses import dataclass

import numpy as np

from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.stats.splits import held_out, subject_folds
from cellecm_core.study import Study
from cellecm_core.study.names import natural_key

FEWEST_EVENTS = 5
_FEWEST_OF_A_LABEL = 4
_MOST_FOLDS = 20
_SHARED_FOLD_COUNTS = range(5, 8)
_INNER_FOLDS = 4
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Member:
    """One fit. It may use `validation` to choose an epoch, and never learns from anyone else."""

    training: np.ndarray
    validation: np.ndarray
    seed: tuple[int, int]

    @property
    def seen(self) -> np.ndarray:
        return self.training | self.validation


@dataclass(frozen=True, eq=False)
class Fold:
    """checks: the members that never saw `test`, each with the others it did not train on."""

    name: str
    test: np.ndarray
    checks: dict[int, np.ndarray]


@dataclass(frozen=True, eq=False)
class Plan:
    members: list[Member]
    folds: list[Fold]


def assign_folds(study: Study, outcomes: Outcomes, settings: SurvivalSettings) -> np.ndarray:
    """Each patient's fold, as text."""
    subjects = outcomes.patients.index
    if isinstance(settings.folds, int):
        if len(subjects) < 2 * settings.folds:
            raise InputError(f"{len(subjects)} patients are too few for --folds {settings.folds}.")
        numbers = subject_folds(
            subjects, settings.folds, settings.graphs.seed, _strata(outcomes, settings)
        )
        fold = numbers.astype(str)
    else:
        column = study.design.by_subject(settings.folds).texts[subjects]
        if (column == "").any():
            without = listing(subjects[column == ""])
            raise InputError(f"These patients have no fold in '{column.name}': {without}.")
        if not 2 <= column.nunique() <= _MOST_FOLDS:
            raise InputError(
                f"--folds takes 2 to {_MOST_FOLDS} folds; '{column.name}' has {column.nunique()}."
            )
        fold = column.to_numpy(str)
    return fold


def check_events(outcomes: Outcomes, fold: np.ndarray) -> None:
    for name in _names(fold):
        if (events := outcomes.event[fold != name].sum()) < FEWEST_EVENTS:
            raise InputError(
                f"There are too few events to train on: {events} outside fold {name}, of "
                f"{outcomes.event.sum()} in all. At least {FEWEST_EVENTS} are needed."
            )


def check_labels(outcomes: Outcomes) -> None:
    short, long = ((outcomes.short == label).sum() for label in (1, 0))
    if min(short, long) < _FEWEST_OF_A_LABEL:
        raise InputError(
            f"Threshold {outcomes.threshold:g} leaves {short} short and {long} long survivors, "
            f"and a classifier needs {_FEWEST_OF_A_LABEL} of each. Choose another --threshold, or "
            "the default preset with --models higine, which needs none."
        )


def ensemble_plan(outcomes: Outcomes, fold: np.ndarray, settings: SurvivalSettings) -> Plan:
    """Each fold's training patients are split again, and each member leaves one part out.

    With five to seven folds the parts are the other folds. The member that leaves out folds f and
    g then serves both, which halves the training.
    """
    members: dict[bytes, Member] = {}
    folds = []
    for name in _names(fold):
        test, part = fold == name, fold.copy()
        if len(_names(fold)) not in _SHARED_FOLD_COUNTS:
            subjects, strata = outcomes.patients.index[~test], _strata(outcomes, settings)[~test]
            part[~test] = subject_folds(subjects, _INNER_FOLDS, settings.graphs.seed, strata)
        checks = {}
        for checked in (~test & (part == own) for own in _names(part[~test])):
            training = ~test & ~checked
            member = Member(training, np.zeros_like(test), (settings.graphs.seed, len(members)))
            members.setdefault(training.tobytes(), member)
            checks[list(members).index(training.tobytes())] = checked
        folds.append(Fold(name, test, checks))
    return Plan(list(members.values()), folds)


def paper_plan(outcomes: Outcomes, fold: np.ndarray, settings: SurvivalSettings) -> Plan:
    """One member for each fold, with a fifth of its patients set aside to choose the epoch."""
    members, folds = [], []
    for number, name in enumerate(_names(fold)):
        test, validation = fold == name, np.zeros(len(fold), bool)
        subjects, strata = outcomes.patients.index[~test], _strata(outcomes, settings)[~test]
        validation[~test] = held_out(subjects, _VALIDATION_SHARE, settings.graphs.seed, strata)
        members.append(Member(~test & ~validation, validation, (settings.graphs.seed, number)))
        folds.append(Fold(name, test, {number: validation}))
    return Plan(members, folds)


def _names(folds: np.ndarray) -> list[str]:
    return sorted(set(folds), key=natural_key)


def _strata(outcomes: Outcomes, settings: SurvivalSettings) -> np.ndarray:
    outcome = np.nan_to_num(outcomes.short, nan=2) if settings.preset == "paper" else outcomes.event
    return 3 * outcome + outcomes.patients["late_stage"].fillna(2).to_numpy()
