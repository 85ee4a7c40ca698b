"""Each ROI's answer and explanation, by the networks that never saw its subject."""

from collections.abc import Sequence

import numpy as np

from cellecm_core.analyses.classify.explain import (
    explain_roi,
    randomised_correlation,
    strongest_kept,
)
from cellecm_core.analyses.classify.folds import TrainedFold
from cellecm_core.analyses.classify.inputs import ModelGraphs
from cellecm_core.analyses.classify.network import stored_network
from cellecm_core.analyses.classify.pieces import in_pieces
from cellecm_core.analyses.classify.results import FoldResult, RoiExplanation
from cellecm_core.analyses.classify.training import Examples
from cellecm_core.engine.torch_training import one_thread_per_task
from cellecm_core.graph.tiles import map_rois


def judge_held_out(
    source: ModelGraphs,
    examples: Examples,
    splits: np.ndarray,
    trained: Sequence[Sequence[TrainedFold]],
) -> tuple[list[FoldResult], np.ndarray]:
    """The first repeat's folds, which alone are explained; and (repeat, ROI, class) probabilities.

    The quick network judges all of an ROI, also where the folds were trained on samples.
    """
    sizes = examples.n_labels, examples.n_classes
    networks = [[stored_network(f.architecture, f.arrays, *sizes) for f in own] for own in trained]
    rows = {graph.roi: row for row, graph in enumerate(examples.graphs)}
    members = [np.flatnonzero(splits[0] == fold).tolist() for fold in range(len(trained[0]))]
    largest = [max(own, key=lambda row: examples.graphs[row].n_roi_nodes) for own in members]

    def judge(roi: str) -> tuple[np.ndarray, RoiExplanation, float]:
        row = rows[roi]
        graph, seed = examples.graphs[row], trained[0][splits[0, row]].seed
        first, *_ = own = [networks[repeat][fold] for repeat, fold in enumerate(splits[:, row])]
        if graph.is_sample and first.architecture.is_quick:
            graph = in_pieces(source.graph(roi), first.architecture.layers)
        probabilities = np.array([network.probabilities(graph) for network in own])
        explanation = explain_roi(first, graph, seed)
        likeness = randomised_correlation(first, graph, explanation, seed) if row in largest else 0
        return probabilities, strongest_kept(explanation, graph), likeness

    with one_thread_per_task():
        judged = map_rois(source.study, judge, "Explaining ROIs", list(rows))
    by_roi, explanations, likeness = zip(*judged, strict=True)
    probabilities = np.stack(by_roi, axis=1)
    folds = [
        FoldResult(
            fold.architecture,
            fold.arrays,
            fold.curve,
            probabilities[0, own],
            {examples.graphs[row].roi: explanations[row] for row in own},
            likeness[checked],
        )
        for fold, own, checked in zip(trained[0], members, largest, strict=True)
    ]
    return folds, probabilities
