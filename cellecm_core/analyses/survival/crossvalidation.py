"""Fitting every model of a run to every member, and assembling out-of-fold risks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival import baselines
from cellecm_core.analyses.survival.clinical import clinical_inputs, stage_risk
from cellecm_core.analyses.survival.fusion import OutOfFold, ensemble_risks, fuse_late, out_of_fold
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.plans import Fold, Member, Plan, ensemble_plan, paper_plan
from cellecm_core.analyses.survival.roster import Variant
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.stats.cox import CoxModel, fit_cox
from cellecm_core.stats.scaling import standardiser

if TYPE_CHECKING:
    from cellecm_core.analyses.survival.training import Weights

_NETWORKS = {"higine": "Training HiGINE", "gin": "Training the flat GIN"}


@dataclass(frozen=True, eq=False)
class Scored:
    """What one member makes of every patient. HiGINE also scores windows, and keeps its weights.

    Scores are z-scores among the member's training patients, except in the paper's procedure.
    """

    patients: np.ndarray
    windows: np.ndarray | None = None
    arrays: "Weights | None" = None


def fuses_early(variant: Variant, settings: SurvivalSettings) -> bool:
    """Whether clinical data are among the model's inputs, as in the paper."""
    in_paper = variant.tissue != "contacts" and variant.hierarchy
    return bool(variant.fusion) and in_paper and settings.preset == "paper"


class CrossValidation:
    def __init__(
        self,
        tissue: Tissue,
        outcomes: Outcomes,
        clinical: pd.DataFrame,
        fold: np.ndarray,
        settings: SurvivalSettings,
    ) -> None:
        self.tissue, self.outcomes, self.clinical = tissue, outcomes, clinical
        self.fold, self.settings = fold, settings
        self.cox_inputs = clinical_inputs(clinical).to_numpy()
        self._scored: dict[Variant, list[Scored]] = {}

    def plan(self, variant: Variant) -> Plan:
        as_published = self.settings.preset == "paper" and variant.tissue != "contacts"
        return self._paper_plan if as_published else self._ensemble_plan

    def risks(self, variant: Variant) -> OutOfFold:
        plan = self.plan(variant)
        clinical = partial(self._clinical_risk, variant.fusion)
        if not variant.tissue:
            return out_of_fold(plan, clinical)
        scores = np.array([one.patients for one in self.scored(variant)])
        if variant.fusion and not fuses_early(variant, self.settings):
            return fuse_late(plan, scores, clinical, self.outcomes)
        return out_of_fold(plan, lambda fold: ensemble_risks(fold, scores))

    def tissue_risk(self, variant: Variant) -> np.ndarray:
        """Out of fold, with no clinical data, and on one scale in all folds."""
        risk = self.risks(variant.alone).risk
        if self.settings.preset == "paper":
            for rows in (fold.test for fold in self.plan(variant).folds):
                risk[rows] = (risk[rows] - risk[rows].mean()) / (risk[rows].std() or 1)
        return risk

    def window_risks(self, variant: Variant) -> np.ndarray:
        """Each window's risk, by the members that never saw its patient."""
        scores = np.array([one.windows for one in self.scored(variant)])
        risk = np.empty(scores.shape[1])
        for fold in self.plan(variant).folds:
            rows = fold.test[self.tissue.window_graphs.patient]
            risk[rows] = scores[list(fold.checks)].mean(axis=0)[rows]
        return risk

    def clinical_model(self, training: np.ndarray) -> CoxModel:
        time, event = self.outcomes.time[training], self.outcomes.event[training]
        return fit_cox(self.cox_inputs[training], time, event)

    def scored(self, variant: Variant) -> list[Scored]:
        variant = variant if fuses_early(variant, self.settings) else variant.alone
        if variant not in self._scored:
            name = _NETWORKS.get(variant.tissue, f"Fitting {variant.tissue}")
            name += f" with {variant.fusion} data" * bool(variant.fusion)
            fit = self._fitter(variant)
            self._scored[variant] = map_tasks(
                fit, self.plan(variant).members, name, remote=variant.tissue in _NETWORKS
            )
        return self._scored[variant]

    @cached_property
    def _paper_plan(self) -> Plan:
        return paper_plan(self.outcomes, self.fold, self.settings)

    @cached_property
    def _ensemble_plan(self) -> Plan:
        return ensemble_plan(self.outcomes, self.fold, self.settings)

    @cached_property
    def _summaries(self) -> np.ndarray:
        return baselines.core_summaries(self.tissue)

    def _clinical_risk(self, model: str, fold: Fold) -> np.ndarray:
        if model == "label":
            return np.nan_to_num(self.outcomes.short)
        if model == "stage":
            return stage_risk(self.clinical)
        return self.clinical_model(~fold.test).risk(self.cox_inputs)

    def _fitter(self, variant: Variant) -> Callable[[Member], Scored]:
        """Builds the model's inputs here, once, before the members share them."""
        tissue, outcomes, model = self.tissue, self.outcomes, variant.tissue
        clinical = (
            clinical_inputs(self.clinical, variant.fusion).to_numpy() if variant.fusion else None
        )
        rescaled = self.settings.preset == "default" or model == "contacts"
        if model in _NETWORKS:
            _ = tissue.flat_graphs if model == "gin" else tissue.window_graphs
            return partial(_fit_network, tissue, outcomes, variant, clinical, self.settings)
        if model == "contacts":
            risk = partial(baselines.contacts_risk, baselines.patient_contacts(tissue), outcomes)
        else:
            patient, summaries = tissue.patients_of(tissue.rois), self._summaries
            summaries = summaries if clinical is None else np.hstack([summaries, clinical[patient]])
            risk = partial(baselines.shallow_risk, model, summaries, patient, outcomes)

        def fit(member: Member) -> Scored:
            own = risk(member.seen)
            centre, spread = _risk_scale(own, member, rescaled)
            return Scored((own - centre) / spread)

        return fit


def _risk_scale(risk: np.ndarray, member: Member, rescaled: bool) -> np.ndarray:
    return standardiser(risk[member.training, None], rescaled)[:, 0]


def _fit_network(
    tissue: Tissue,
    outcomes: Outcomes,
    variant: Variant,
    clinical: np.ndarray | None,
    settings: SurvivalSettings,
    member: Member,
) -> Scored:
    from cellecm_core.analyses.survival.higine import Trainer

    trainer = Trainer(tissue, outcomes, member, settings.device)
    if variant.tissue == "gin":
        fits = {"flat": trainer.flat(clinical)}
    else:
        fits = {"window": trainer.window(variant.edge_weights)}
        if variant.hierarchy:
            fits["core"] = trainer.core(fits["window"], variant.edge_weights, clinical)
    first, last = next(iter(fits.values())), list(fits.values())[-1]
    centre, spread = scale = _risk_scale(last.patient_risk, member, settings.preset == "default")
    arrays = {
        f"{level}/{name}": array
        for level, fit in fits.items()
        for name, array in fit.weights.items()
    }
    patients, graphs = ((own - centre) / spread for own in (last.patient_risk, first.graph_risk))
    return Scored(patients, graphs, arrays | {"risk_scale": scale})
