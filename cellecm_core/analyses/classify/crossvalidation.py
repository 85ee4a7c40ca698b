"""Cross-validating the GNN beside its baselines, and explaining it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.baselines import baseline_probabilities, densities_of
from cellecm_core.analyses.classify.edge_types import EdgeTypeScores
from cellecm_core.analyses.classify.inputs import ModelGraphs
from cellecm_core.analyses.classify.metrics import score_models
from cellecm_core.analyses.classify.pieces import PiecedGraph, in_pieces, sample_nodes
from cellecm_core.analyses.classify.results import Classification, RoiExplanation
from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings
from cellecm_core.analyses.classify.subjects import subject_means, subject_splits, subject_target
from cellecm_core.analyses.classify.target import Target, read_target, target_reads
from cellecm_core.analyses.classify.training import Examples
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.tiles import map_rois
from cellecm_core.models.matching import graph_card
from cellecm_core.models.overlap import fingerprints
from cellecm_core.stats.calibration import fit_sharpness, sharpened
from cellecm_core.stats.splits import subject_folds
from cellecm_core.study import Study, reads

_VERSION = 4
# Between the seeds of repeats, so that no two seeds that a user tries share a split.
_SEED_STRIDE = 2**31


@step(version=_VERSION, reads=(reads.subjects, target_reads), needs=(build_graphs,))
def classify(study: Study, settings: ClassifySettings) -> Classification:
    """Predicts a sample column from each ROI's graph, with folds by subject."""
    target = read_target(study, settings)
    settings = settings.but(target=target.column)
    source = ModelGraphs.of(study, settings)
    graphs, densities = training_inputs(source, target)
    if not any(graph.contacts.any() for graph in graphs):
        raise InputError(
            f"'{PART_NAMES[settings.graph]}' has no edges in {listing(target.rois, 3)}. Raise the "
            "longest distances, or choose another graph."
        )
    splits, seed = repeated_splits(target, settings), settings.graphs.seed
    with stage("Fitting the baselines"):
        probabilities = baseline_probabilities(graphs, densities, target, splits)
    with stage("Loading PyTorch"):
        from cellecm_core.analyses.classify.folds import train_folds
        from cellecm_core.analyses.classify.held_out import judge_held_out
    examples = Examples(graphs, target.subject, target.truth, len(target.classes))
    trained = train_folds(examples, splits, settings, _VERSION)
    folds, probabilities["gnn"] = judge_held_out(source, examples, splits, trained)
    scores = score_models(probabilities, target, splits, seed)
    subjects = subject_target(target)
    by_subject = {model: subject_means(target, own) for model, own in probabilities.items()}
    subject_scores = score_models(by_subject, subjects, subject_splits(target, splits), seed)
    explanations = {roi: one for fold in folds for roi, one in fold.explanations.items()}
    edge_types = EdgeTypeScores(explanations, target, source.whole.labels)
    return Classification(
        settings=settings,
        target=target,
        predictions=_prediction_table(probabilities, target),
        metrics=scores.table,
        verdict=scores.verdict() + _subject_verdict(subject_scores.table, subjects, target),
        informative=scores.beats_chance("gnn"),
        roi_edge_types=edge_types.by_roi(),
        edge_types=edge_types.by_condition(),
        usual_attributions=edge_types.usual_attributions(),
        agreement=edge_types.agreement(),
        checks=_check_table(explanations, target),
        folds=tuple(folds),
        graph_card=graph_card(study, settings.graphs),
        synthetic=study.synthetic,
        data_digests=study.digests(),
        subject_predictions=_prediction_table(by_subject, subjects).drop(columns="roi"),
        subject_metrics=subject_scores.table,
        sharpness=_sharpness(probabilities["gnn"], target),
        fingerprints=tuple(fingerprints(study, target.rois)),
        sampled_shares=tuple(graph.sampled_share for graph in graphs if graph.is_sample),
    )


def training_inputs(source: ModelGraphs, target: Target) -> tuple[list[PiecedGraph], np.ndarray]:
    """Each ROI or its sample, and its (ROI, measure) densities. No slide's graph is kept."""
    settings, sampled = source.settings, sample_nodes(len(target.rois))

    def prepare(roi: str) -> tuple[PiecedGraph, np.ndarray]:
        graph = source.graph(roi)
        pieced = in_pieces(graph, settings.most_layers, sampled, settings.graphs.seed)
        return pieced, densities_of(graph)

    found = map_rois(source.study, prepare, "Joining neighbours", target.rois)
    return [graph for graph, _ in found], np.array([densities for _, densities in found])


def repeated_splits(target: Target, settings: ClassifySettings) -> np.ndarray:
    """(repeat, ROI) folds, beginning with the target's own."""
    seeds = [settings.graphs.seed + _SEED_STRIDE * one for one in range(1, settings.n_repeats)]
    others = (subject_folds(target.subject, target.n_folds, seed, target.truth) for seed in seeds)
    return np.array([target.fold, *others])


def _sharpness(by_repeat: np.ndarray, target: Target) -> float:
    return fit_sharpness(by_repeat.mean(axis=0), target.truth, target.subject)


def _subject_verdict(metrics: pd.DataFrame, subjects: Target, target: Target) -> str:
    f1 = metrics.set_index(["model", "metric"]).at[("gnn", "f1"), "pooled"]
    differs = len(subjects.rois) < len(target.rois)
    return f" By subject, the GNN's macro F1 is {f1:.2f}." * differs


def probability_columns(probabilities: np.ndarray, classes: tuple[str, ...]) -> dict[str, object]:
    by_class = {f"p_{name}": probabilities[:, one] for one, name in enumerate(classes)}
    return {"predicted": np.array(classes)[probabilities.argmax(axis=1)], **by_class}


def _prediction_table(probabilities: Mapping[str, np.ndarray], target: Target) -> pd.DataFrame:
    known = {
        "roi": target.rois,
        "subject": target.subject,
        "fold": target.fold + 1,
        "true": np.array(target.classes)[target.truth],
    }
    tables = []
    for model, by_repeat in probabilities.items():
        values = sharpened(by_repeat.mean(axis=0), _sharpness(by_repeat, target))
        columns = probability_columns(values, target.classes)
        tables.append(pd.DataFrame({"model": model, **known, **columns}))
    return pd.concat(tables, ignore_index=True)


def _check_table(explanations: Mapping[str, RoiExplanation], target: Target) -> pd.DataFrame:
    ordered = [explanations[roi] for roi in target.rois]
    table = pd.DataFrame(
        {
            "roi": target.rois,
            "fold": target.fold + 1,
            "output_change": [one.output_change for one in ordered],
            "attribution_sum": [one.type_totals[one.predicted].sum() for one in ordered],
            "drop_top": [one.drop_top for one in ordered],
            "drop_random": [one.drop_random for one in ordered],
        }
    )
    missed = (table["attribution_sum"] - table["output_change"]).abs()
    return table.assign(completeness_error=missed / table["output_change"].abs().clip(lower=1))
