"""From the members' scores to out-of-fold risks, cut-offs, and risks fused with the clinic's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.plans import Fold, Plan
from cellecm_core.stats.cox import fit_cox

# The likelihood-ratio z that tissue must reach on held-out training patients to be fused at all.
EVIDENCE_Z = 2.0
RISK_GROUPS = ("Low risk", "High risk")


@dataclass(frozen=True)
class Fusion:
    """Weights of the clinical and the tissue risk. By default the first stays exactly as it is."""

    clinical: float = 1.0
    tissue: float = 0.0

    def risk(self, clinical: np.ndarray, tissue: np.ndarray) -> np.ndarray:
        return self.clinical * clinical + self.tissue * tissue


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """By patient: the risk, and the cut-off fixed on their fold's training patients.

    fused_folds: how many folds let the tissue in, where that was decided.
    forced_risk: the risk had every fold let it in.
    """

    risk: np.ndarray
    cutoff: np.ndarray
    fused_folds: int | None = None
    forced_risk: np.ndarray | None = None


def fit_fusion(
    clinical: np.ndarray,
    tissue: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    *,
    forced: bool = False,
) -> Fusion:
    """`tissue` must come from models that did not train on these patients."""
    alone = fit_cox(clinical[:, None], time, event)
    both = fit_cox(np.column_stack([clinical, tissue]), time, event)
    evidence = 2 * (both.log_likelihood - alone.log_likelihood)
    of_clinical, of_tissue = map(float, both.coefficients / both.scale[1])
    if forced or (of_tissue > 0 and evidence >= EVIDENCE_Z**2):
        return Fusion(max(of_clinical, 0), of_tissue)
    return Fusion()


def halving_cutoff(risk: np.ndarray) -> float:
    """The median, or with ties the value that comes closest to having half the patients above."""
    values, counts = np.unique(risk[~np.isnan(risk)], return_counts=True)
    best = np.abs(np.cumsum(counts) - counts.sum() / 2).argmin()
    return float(values[best : best + 2].mean())


def risk_groups(risk: np.ndarray, cutoff: np.ndarray | float) -> np.ndarray:
    return np.array(RISK_GROUPS)[1 * (risk > cutoff)]


def out_of_fold(plan: Plan, risks: Callable[[Fold], np.ndarray]) -> OutOfFold:
    """`risks(fold)` gives every patient's risk by a model that never saw the fold."""
    risk, cutoff = np.full((2, len(plan.folds[0].test)), np.nan)
    for fold in plan.folds:
        own = risks(fold)
        risk[fold.test], cutoff[fold.test] = own[fold.test], halving_cutoff(own[~fold.test])
    return OutOfFold(risk, cutoff)


def ensemble_risks(fold: Fold, scores: np.ndarray) -> np.ndarray:
    """From (member, patient) scores. A checked patient's comes from the member that left them."""
    risk = scores[list(fold.checks)].mean(axis=0)
    for member, checked in fold.checks.items():
        risk[checked] = scores[member, checked]
    return risk


def fuse_late(
    plan: Plan, scores: np.ndarray, clinical: Callable[[Fold], np.ndarray], outcomes: Outcomes
) -> OutOfFold:
    fusions: dict[tuple[str, bool], Fusion] = {}

    def risks(fold: Fold, forced: bool) -> np.ndarray:
        own, tissue = clinical(fold), ensemble_risks(fold, scores)
        rows = np.any(list(fold.checks.values()), axis=0)
        checked = own[rows], tissue[rows], outcomes.time[rows], outcomes.event[rows]
        fusions[fold.name, forced] = fit_fusion(*checked, forced=forced)
        return fusions[fold.name, forced].risk(own, tissue)

    fused, forced = (out_of_fold(plan, partial(risks, forced=own)) for own in (False, True))
    fused_folds = sum(fusions[fold.name, False].tissue > 0 for fold in plan.folds)
    return OutOfFold(fused.risk, fused.cutoff, fused_folds, forced.risk)
