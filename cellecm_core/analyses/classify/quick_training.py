"""The quick preset. A few dozen graphs cannot support a free head or spare a validation set.

So the head is a ridge regression, solved exactly at every epoch, and the convolutions learn from
its error on each training subject when that subject is left out, which has a closed form.
"""

import torch
from torch.nn.functional import one_hot

from cellecm_core.analyses.classify.network import Network, new_network
from cellecm_core.analyses.classify.settings import Architecture, ClassifySettings
from cellecm_core.analyses.classify.training import Examples, LossCurve
from cellecm_core.engine.torch_training import AdamW

RIDGE = 0.15
# Features are divided by their spread plus this share of the mean spread, which keeps a feature
# that hardly varies from being blown up to full size.
SPREAD_FLOOR = 0.3
# Ridge scores aim at 0 and 1. This makes log-probabilities of them; it changes no prediction.
_SHARPNESS = 4.0


class RidgeHead:
    """Class-balanced ridge regression on standardised features, in its dual form.

    It is small, and always solved on the CPU: CUDA's solvers can crash when several threads are the
    first to call them.
    """

    def __init__(self, examples: Examples) -> None:
        self.weights = torch.tensor(examples.balancing_weights())
        truth = torch.tensor(examples.truth)
        self.wanted = one_hot(truth, examples.n_classes).double() - 1 / examples.n_classes
        same = examples.subject[:, None] == examples.subject
        self.same_subject = torch.tensor(same)

    def fit(self, features: torch.Tensor, network: Network) -> torch.Tensor:
        """Sets the network's head, and returns each ROI's error with its subject left out."""
        features = features.cpu()
        centre = features.double().mean(0)
        centred = features - centre
        spread = (centred.square().mean(0) + 1e-12).sqrt()
        scale = spread + SPREAD_FLOOR * spread.mean()
        scale = scale * (spread / scale).norm()
        rows = centred / scale
        penalty = torch.diag(RIDGE / (self.weights * len(rows)))
        inverse = torch.linalg.inv(rows @ rows.T + 1 + penalty)  # The 1 is the intercept.
        duals = inverse @ self.wanted
        with torch.no_grad():
            network.centre.copy_(centre)
            network.output.weight.copy_(_SHARPNESS * duals.T @ rows / scale)
            network.output.bias.copy_(_SHARPNESS * duals.sum(0))
        return torch.linalg.solve(inverse * self.same_subject, duals)

    def loss(self, errors: torch.Tensor) -> torch.Tensor:
        return self.weights @ errors.square().sum(1)

    def errors_of(self, log_probabilities: torch.Tensor) -> torch.Tensor:
        scores = (log_probabilities - log_probabilities.mean(1, keepdim=True)).cpu()
        return self.wanted - scores / _SHARPNESS


def train_quick(
    training: Examples,
    watched: Examples | None,
    settings: ClassifySettings,
    seed: int,
    curve: LossCurve,
) -> Network:
    """The loss on the `watched` ROIs is only drawn: no weight and no choice depends on it."""
    # With cell-ECM edges alone, a node's own label would otherwise outweigh its few edges.
    architecture = Architecture(readout="neighbours" if settings.graph == "cell-ecm" else "labels")
    sizes = training.n_labels, training.n_classes
    network = new_network(architecture, *sizes, seed, settings.device)
    optimiser, head = AdamW(network.layers.parameters()), RidgeHead(training)
    batches = network.batches(training.graphs)
    if watched:
        watcher, watched_batches = RidgeHead(watched), network.batches(watched.graphs)
    for epoch in range(settings.epoch_limit + 1):
        features = torch.cat([network.readout(batch) for batch in batches])
        loss = head.loss(head.fit(features, network))
        if watched:
            watched_errors = watcher.errors_of(network.log_probabilities(watched_batches))
            curve.add(loss.item(), watcher.loss(watched_errors).item())
        if epoch < settings.epoch_limit:
            loss.backward()
            optimiser.step(architecture.learning_rate)
    return network
