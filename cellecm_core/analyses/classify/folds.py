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
    examples: Examples, fold_of: np.ndarray, settings: ClassifySettings, version: int
) -> list[FoldResult]:
    graphs = [
        (one.roi, one.labels, one.n_cells, array_digest(one.label), array_digest(one.pairs()))
        for one in examples.graphs
    ]
    by_roi = [array_digest(values) for values in (examples.subject, examples.truth, fold_of)]
    key = digest_of(settings.as_json(), graphs, by_roi)

    def train(fold: int) -> FoldResult:
        def compute() -> FoldResult:
            torch.set_num_threads(1)  # Also on a cluster's worker.
            return _train_fold(examples, fold_of == fold, fold, settings)

        result = cache.checkpoint("classify_fold", version, (key, fold), compute)
        publish(f"fold {fold + 1}", result.curve)
        return result

    folds = range(fold_of.max() + 1)
    at_once = max(1, _NODES_AT_ONCE // sum(graph.n_nodes for graph in examples.graphs))
    results = []
    with one_thread_per_task():
        for first in folds[::at_once]:
            wave = folds[first : first + at_once]
            results += map_tasks(train, wave, "Training and explaining folds", remote=True)
    return results


def _train_fold(
    examples: Examples, tested: np.ndarray, fold: int, settings: ClassifySettings
) -> FoldResult:
    training, test = examples.where(~tested), examples.where(tested)
    seed = int(np.random.default_rng([settings.graphs.seed, fold]).integers(2**31))
    curve = LossCurve(fold + 1)
    if settings.preset == "paper":
        from cellecm_core.analyses.classify.paper_training import train_paper

        network = train_paper(training, settings, seed, curve)
    else:
        network = train_quick(training, test, settings, seed, curve)

    network.requires_grad_(False)
    probabilities = network.log_probabilities(batches_of(test.graphs)).double().exp().cpu().numpy()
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
