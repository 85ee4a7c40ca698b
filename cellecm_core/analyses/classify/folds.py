"""Training and explaining the folds. Each is cached, so an interrupted run resumes after it."""

import numpy as np
import torch

from cellecm_core.analyses.classify.batch import batches_of
from cellecm_core.analyses.classify.explain import explain_roi, randomised_correlation
from cellecm_core.analyses.classify.network import one_thread_per_task
from cellecm_core.analyses.classify.quick_training import train_quick
from cellecm_core.analyses.classify.results import FoldResult
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.classify.training import Examples, LossCurve
from cellecm_core.engine import cache
from cellecm_core.engine.digests import array_digest, digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import publish

# A fold in training takes about 700 bytes per node, so large cohorts train fewer folds at a time.
_NODES_AT_ONCE = 6_000_000


def train_folds(
    examples: Examples, splits: np.ndarray, settings: ClassifySettings, version: int
) -> tuple[list[FoldResult], np.ndarray]:
    """From (repeat, ROI) folds: those of the first repeat, which alone is explained, and the
    held-out (repeat, ROI, class) probabilities.
    """
    graphs = [
        (one.roi, one.labels, one.n_cells, array_digest(one.label), array_digest(one.pairs()))
        for one in examples.graphs
    ]
    by_roi = [array_digest(values) for values in (examples.subject, examples.truth)]
    key = digest_of(settings.but(repeats=1).as_json(), graphs, by_roi)

    def train(task: tuple[int, ...]) -> FoldResult:
        repeat, fold = task

        def compute() -> FoldResult:
            torch.set_num_threads(1)  # Also on a cluster's worker.
            return _train_fold(examples, splits[repeat] == fold, repeat, fold, settings)

        result = cache.checkpoint("classify_fold", version, (key, splits[repeat], task), compute)
        publish(f"fold {fold + 1}", result.curve)
        return result

    n_folds = int(splits.max()) + 1
    tasks = list(np.ndindex(len(splits), n_folds))
    at_once = max(1, _NODES_AT_ONCE // sum(graph.n_nodes for graph in examples.graphs))
    results = []
    with one_thread_per_task():
        for first in range(0, len(tasks), at_once):
            wave = tasks[first : first + at_once]
            results += map_tasks(train, wave, "Training and explaining folds", remote=True)
    probabilities = np.empty((*splits.shape, examples.n_classes))
    for (repeat, fold), result in zip(tasks, results, strict=True):
        probabilities[repeat, splits[repeat] == fold] = result.probabilities
    return results[:n_folds], probabilities


def _train_fold(
    examples: Examples, tested: np.ndarray, repeat: int, fold: int, settings: ClassifySettings
) -> FoldResult:
    training, test = examples.where(~tested), examples.where(tested)
    seed = int(np.random.default_rng([settings.graphs.seed, fold, repeat]).integers(2**31))
    curve = LossCurve(fold + 1, f"repeat {repeat + 1} of {settings.n_repeats}" * bool(repeat))
    if settings.preset == "paper":
        from cellecm_core.analyses.classify.paper_training import train_paper

        network = train_paper(training, settings, seed, curve)
    else:
        network = train_quick(training, test, settings, seed, curve)

    network.requires_grad_(False)
    probabilities = network.log_probabilities(batches_of(test.graphs)).double().exp().cpu().numpy()
    if repeat:
        return FoldResult(network.architecture, {}, vars(curve), probabilities, {}, np.nan)
    explanations = {graph.roi: explain_roi(network, graph, seed) for graph in test.graphs}
    largest = max(test.graphs, key=lambda graph: graph.n_nodes)
    correlation = randomised_correlation(network, largest, explanations[largest.roi], seed)
    return FoldResult(
        network.architecture,
        network.arrays(),
        vars(curve),
        probabilities,
        explanations,
        correlation,
    )
