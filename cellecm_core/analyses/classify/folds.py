"""Training the folds. Each is cached, so an interrupted run resumes after it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cellecm_core.analyses.classify.quick_training import train_quick
from cellecm_core.analyses.classify.settings import Architecture, ClassifySettings
from cellecm_core.analyses.classify.training import Examples, LossCurve
from cellecm_core.engine import cache
from cellecm_core.engine.digests import array_digest, digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import publish
from cellecm_core.engine.torch_training import check_device, one_thread_per_task

# Unless the quick kernels run it, a fold takes about 700 bytes per node, so fewer run at a time.
_NODES_AT_ONCE = 6_000_000


@dataclass(frozen=True, eq=False)
class TrainedFold:
    architecture: Architecture
    arrays: dict[str, np.ndarray]
    curve: dict[str, Any]
    seed: int


def train_folds(
    examples: Examples, splits: np.ndarray, settings: ClassifySettings, version: int
) -> list[list[TrainedFold]]:
    """By repeat and fold, from (repeat, ROI) folds."""
    check_device(settings.device)
    graphs = [
        [
            array_digest(own)
            for piece in one.pieces
            for own in (piece.label, piece.slot, piece.pairs)
        ]
        + [array_digest(one.contacts), array_digest(one.shares), one.size]
        for one in examples.graphs
    ]
    by_roi = [array_digest(values) for values in (examples.subject, examples.truth)]
    key = digest_of(settings.but(repeats=1).as_json(), graphs, by_roi)

    def train(task: tuple[int, ...]) -> TrainedFold:
        repeat, fold = task

        def compute() -> TrainedFold:
            torch.set_num_threads(1)  # Also on a cluster's worker.
            return _train_fold(examples, splits[repeat] == fold, repeat, fold, settings)

        result = cache.checkpoint("classify_fold", version, (key, splits[repeat], task), compute)
        if not repeat:
            publish(f"fold {fold + 1}", result.curve)
        return result

    n_folds = int(splits.max()) + 1
    tasks = list(np.ndindex(len(splits), n_folds))
    at_once = max(1, _NODES_AT_ONCE // max(1, sum(graph.n_nodes for graph in examples.graphs)))
    if settings.preset == "quick" and settings.device == "cpu":
        at_once = len(tasks)
    results = []
    with one_thread_per_task():
        for first in range(0, len(tasks), at_once):
            results += map_tasks(
                train, tasks[first : first + at_once], "Training folds", remote=True
            )
    return [results[first : first + n_folds] for first in range(0, len(tasks), n_folds)]


def _train_fold(
    examples: Examples, tested: np.ndarray, repeat: int, fold: int, settings: ClassifySettings
) -> TrainedFold:
    training = examples.where(~tested)
    seed = int(np.random.default_rng([settings.graphs.seed, fold, repeat]).integers(2**31))
    curve = LossCurve(fold + 1, f"repeat {repeat + 1} of {settings.n_repeats}" * bool(repeat))
    if settings.preset == "paper":
        from cellecm_core.analyses.classify.paper_training import train_paper

        network = train_paper(training, settings, seed, curve)
    else:
        watched = None if repeat else examples.where(tested)
        network = train_quick(training, watched, settings, seed, curve)
    return TrainedFold(network.architecture, network.arrays(), vars(curve), seed)
