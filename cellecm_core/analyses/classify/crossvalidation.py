"""Cross-validating the GNN beside its baselines, and explaining it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.baselines import baseline_probabilities
from cellecm_core.analyses.classify.edge_types import EdgeTypeScores
from cellecm_core.analyses.classify.inputs import check_size, model_graphs
from cellecm_core.analyses.classify.metrics import score_models
from cellecm_core.analyses.classify.results import Classification, RoiExplanation
from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings
from cellecm_core.analyses.classify.target import Target, read_target, target_reads
from cellecm_core.analyses.classify.training import Examples
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.models.matching import graph_card
from cellecm_core.study import Study, reads

_VERSION = 2


@step(version=_VERSION, reads=(reads.subjects, target_reads), needs=(build_graphs,))
def classify(study: Study, settings: ClassifySettings) -> Classification:
    """Predicts a sample column from each ROI's graph, with folds by subject."""
    check_size(study, settings)
    target = read_target(study, settings)
    settings = settings.but(target=target.column)
    graphs = model_graphs(study, settings, target.rois)
    if not any(len(graph.pairs()) for graph in graphs):
        raise InputError(
            f"'{PART_NAMES[settings.graph]}' has no edges in {listing(target.rois, 3)}. Raise the "
            "longest distances, or choose another graph."
        )
    with stage("Fitting the baselines"):
        probabilities = baseline_probabilities(graphs, len(study.cell_types), target)
    with stage("Loading PyTorch"):
        from cellecm_core.analyses.classify.folds import train_folds
    examples = Examples(graphs, target.subject, target.truth, len(target.classes))
    folds = train_folds(examples, target.fold, settings, _VERSION)
    probabilities["gnn"] = np.empty((len(graphs), len(target.classes)))
    for number, fold in enumerate(folds):
        probabilities["gnn"][target.fold == number] = fold.probabilities
    scores = score_models(probabilities, target, settings.graphs.seed)
    explanations = {roi: one for fold in folds for roi, one in fold.explanations.items()}
    edge_types = EdgeTypeScores(explanations, target, graphs[0].labels)
    return Classification(
        settings=settings,
        target=target,
        predictions=_prediction_table(probabilities, target),
        metrics=scores.table,
        verdict=scores.verdict(),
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
    )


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
    tables = [
        pd.DataFrame({"model": model, **known, **probability_columns(values, target.classes)})
        for model, values in probabilities.items()
    ]
    return pd.concat(tables, ignore_index=True)


def _check_table(explanations: Mapping[str, RoiExplanation], target: Target) -> pd.DataFrame:
    ordered = [explanations[roi] for roi in target.rois]
    table = pd.DataFrame(
        {
            "roi": target.rois,
            "fold": target.fold + 1,
            "output_change": [one.output_change for one in ordered],
            "attribution_sum": [float(one.attributions.sum(dtype=float)) for one in ordered],
            "drop_top": [one.drop_top for one in ordered],
            "drop_random": [one.drop_random for one in ordered],
        }
    )
    missed = (table["attribution_sum"] - table["output_change"]).abs()
    return table.assign(completeness_error=missed / table["output_change"].abs().clip(lower=1))
