"""Training and explaining one fold. It is a step, so an interrupted run resumes after it."""

import numpy as np

from cellecm_core.learning.batch import batches_of
from cellecm_core.learning.explain import explain_roi, randomised_correlation
from cellecm_core.learning.inputs import model_graphs
from cellecm_core.learning.quick_training import train_quick
from cellecm_core.learning.results import FoldResult
from cellecm_core.learning.settings import ClassifySettings
from cellecm_core.learning.target import read_target
from cellecm_core.learning.training import Examples, LossCurve
from cellecm_core.study import Study
from cellecm_core.workflow.settings import setting
from cellecm_core.workflow.steps import step


class FoldSettings(ClassifySettings):
    fold: int = setting(0, "Fold", "The fold that is held out, from 0.", low=0)


@step(version=1)
def network_fold(study: Study, settings: FoldSettings) -> FoldResult:
    target = read_target(study, settings)
    graphs = model_graphs(study, settings, target.rois)
    examples = Examples(graphs, target.subject, target.truth, len(target.classes))
    tested = target.fold == settings.fold
    training, test = examples.where(~tested), examples.where(tested)
    seed = int(np.random.default_rng([settings.seed, settings.fold]).integers(2**31))
    curve = LossCurve(settings.fold + 1)
    if settings.preset == "paper":
        from cellecm_core.learning.paper_training import train_paper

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
