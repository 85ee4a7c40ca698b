"""The survival step: every model, cross-validated by patient."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival import comparison
from cellecm_core.analyses.survival.clinical import clinical_table, coding_of
from cellecm_core.analyses.survival.crossvalidation import CrossValidation
from cellecm_core.analyses.survival.fusion import RISK_GROUPS, OutOfFold, risk_groups
from cellecm_core.analyses.survival.node_features import cell_features, chosen_columns
from cellecm_core.analyses.survival.outcomes import Outcomes, read_outcomes
from cellecm_core.analyses.survival.packing import pack_model
from cellecm_core.analyses.survival.plans import assign_folds, check_events, check_labels
from cellecm_core.analyses.survival.recipes import METHOD_VERSION
from cellecm_core.analyses.survival.roster import Variant, ablation_roster, roster
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.analyses.survival.traits import window_traits
from cellecm_core.analyses.survival.windows import check_density, slide_nodes, window_clusters
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.models.store import StoredModel
from cellecm_core.stats.kaplan_meier import Curves, kaplan_meier
from cellecm_core.stats.scores import can_be_ranked
from cellecm_core.study import Study, reads


@dataclass(frozen=True, eq=False)
class HigineDetails:
    """windows: `Windows.table` with each window's out-of-fold `risk`.
    traits: see `window_traits`.
    model: the trained ensemble, ready to be saved.
    """

    windows: pd.DataFrame
    traits: pd.DataFrame
    model: StoredModel


@dataclass(frozen=True, eq=False)
class SurvivalResult:
    """All risks are out of fold, and a higher one means an earlier event.

    outcomes: of the patients who were scored.
    predictions: `model`, `subject`, `fold`, `risk`, and the `group` that `cutoff` puts them in.
    metrics, added_value, forest: see `comparison`.
    curves: by model, of its low and high risk groups.
    sampled_shares: for each slide that the networks saw a sample of, the share of its nodes.
    """

    outcomes: Outcomes
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    added_value: pd.DataFrame
    forest: pd.DataFrame
    curves: dict[str, Curves]
    higine: HigineDetails | None
    settings: SurvivalSettings
    sampled_shares: tuple[float, ...] = ()

    @property
    def sampling_note(self) -> str:
        if not (shares := self.sampled_shares):
            return ""
        return (
            f"Of {len(shares)} slide{'s' * (len(shares) > 1)}, the networks were trained and "
            f"scored on evenly spread tiles with on average {100 * np.mean(shares):.2g}% of the "
            "nodes. The other models use every cell."
        )

    @property
    def headline(self) -> pd.Series | None:
        """The comparison that was fixed in advance: HiGINE against the fullest clinical model."""
        planned = self.added_value[~self.added_value["model"].str.contains("-")]
        higine = planned[planned["model"].str.startswith("higine")]
        return (higine if len(higine) else planned).iloc[-1] if len(planned) else None

    def verdict(self) -> str:
        headline = self.headline
        if headline is None:
            return "No tissue model was run."
        return comparison.verdict(self.added_value, headline["model"], len(self.outcomes.patients))

    def ablation_table(self) -> pd.DataFrame:
        """The paper's Table 2; empty unless the ablations were run."""
        rows = [
            (name, own.edge_weights, own.hierarchy, bool(own.fusion))
            for name, own in ablation_roster(self.settings).items()
        ]
        switches = pd.DataFrame(rows, columns=["model", "edge_weights", "hierarchy", "stage"])
        return switches.merge(self.metrics, on="model")


def _model_reads(study: Study, settings: SurvivalSettings) -> reads.Digests:
    folds = [settings.folds] if isinstance(settings.folds, str) else []
    features = chosen_columns(study, settings.features) if settings.features else []
    return reads.subject_columns(study, folds) | reads.cell_columns(study, features)


@step(version=METHOD_VERSION, reads=(_model_reads,), needs=(read_outcomes, build_graphs))
def predict_outcomes(study: Study, settings: SurvivalSettings) -> SurvivalResult:
    """HiGINE and its baselines. An interrupted run resumes from the networks that it finished."""
    variants, outcomes, fold = checked_run(study, settings)
    clinical, subjects = clinical_table(outcomes), outcomes.patients.index
    features = cell_features(study, settings.features)
    clusters = window_clusters(study, settings)
    tissue = Tissue(study, subjects, settings, features, clusters, slide_nodes(study))
    run = CrossValidation(tissue, outcomes, clinical, fold, settings)
    risks = {name: run.risks(variant) for name, variant in variants.items()}

    with stage("Comparing models"):
        predictions = _predictions(risks, subjects, fold)
        curves = {
            name: kaplan_meier(
                outcomes.time,
                outcomes.event,
                own["group"].to_numpy(),
                RISK_GROUPS,
                cross_validated=_is_learned(variants[name], risks[name]),
            )
            for name, own in predictions.groupby("model", sort=False)
        }
        known = comparison.with_every_stage(clinical, study.design, outcomes)
        higine = (run.tissue_risk(variants["higine"]), known) if "higine" in variants else None
        return SurvivalResult(
            outcomes,
            predictions,
            comparison.metrics_table(risks, outcomes, fold),
            comparison.added_value_table(
                risks, variants, run.tissue_risk, known, outcomes, fold, settings.graphs.seed
            ),
            comparison.forest_table(clinical, outcomes, higine),
            curves,
            _higine_details(run, variants),
            settings,
            tissue.sampled_shares.get("higine", tissue.sampled_shares.get("gin", ())),
        )


def checked_run(
    study: Study, settings: SurvivalSettings
) -> tuple[dict[str, Variant], Outcomes, np.ndarray]:
    """The models, patients and folds. Quick, so that a page can refuse before any job starts."""
    variants = roster(settings)
    outcomes = _scorable(read_outcomes(study, settings), variants)
    if any(variant.tissue for variant in variants.values()):
        check_density(study, settings)
    coding_of(outcomes)
    fold = assign_folds(study, outcomes, settings)
    _check_learnable(outcomes, fold, variants, settings.preset)
    return variants, outcomes, fold


def _scorable(outcomes: Outcomes, variants: dict[str, Variant]) -> Outcomes:
    """Models are compared on the same patients: with a tissue model, those who have cells."""
    if not any(variant.tissue for variant in variants.values()):
        flagged = outcomes.flagged
        return replace(outcomes, flagged=flagged[flagged["problem"] != "No cells"])
    return outcomes.of(outcomes.patients["has_cells"].to_numpy())


def _check_learnable(
    outcomes: Outcomes, fold: np.ndarray, variants: dict[str, Variant], preset: str
) -> None:
    if set(variants) - {"label", "stage"}:
        check_events(outcomes, fold)
    within = (fold == name for name in np.unique(fold))
    time, event = outcomes.time, outcomes.event
    if not any(can_be_ranked(time[rows], event[rows]) for rows in within):
        raise InputError(
            "No fold has two patients whose survival can be compared. Use fewer folds."
        )
    by_label = ("logreg", "svc", "gin", "higine") if preset == "paper" else ("logreg", "svc")
    if any(variant.tissue in by_label for variant in variants.values()):
        check_labels(outcomes)


def _is_learned(variant: Variant, risks: OutOfFold) -> bool:
    """Whether other patients' outcomes shaped these risks. Stage, left as it is, was not."""
    with_tissue = bool(variant.tissue) and risks.fused_folds != 0
    return with_tissue or variant.fusion == "clinical"


def _predictions(risks: dict[str, OutOfFold], subjects: pd.Index, fold: np.ndarray) -> pd.DataFrame:
    tables = [
        pd.DataFrame({"model": name, "subject": subjects, "fold": fold, "risk": own.risk}).assign(
            cutoff=own.cutoff, group=risk_groups(own.risk, own.cutoff)
        )
        for name, own in risks.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _higine_details(run: CrossValidation, variants: dict[str, Variant]) -> HigineDetails | None:
    own = {name: one for name, one in variants.items() if name.partition("+")[0] == "higine"}
    if not own:
        return None
    windows, risk = run.tissue.windows, run.window_risks(next(iter(own.values())))
    table = windows.table.assign(risk=risk)
    return HigineDetails(table, window_traits(windows, risk), pack_model(run, own))
