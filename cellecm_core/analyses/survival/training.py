"""Training one network on graphs that belong to patients, and running it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from cellecm_core.analyses.survival.network import Network
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.recipes import Recipe
from cellecm_core.analyses.survival.subgraphs import starts_of
from cellecm_core.analyses.survival.tissue import PatientGraphs
from cellecm_core.engine.torch_training import AdamW
from cellecm_core.stats.scaling import standardised
from cellecm_core.stats.scores import label_auroc

Weights = dict[str, np.ndarray]

# Larger batches are taken in parts, with summed gradients, which bounds the memory.
_MOST_NODES = 140_000
# Such as a slide's core graph: a patient has few, and one is enough for a step.
_LARGE_GRAPH_NODES = 2_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Graphs as one network takes them.

    scale: the features' `standardiser`.
    joined: (graph, value) for the MLP.
    base: by graph, a score that the network's is added to.
    """

    source: PatientGraphs
    scale: np.ndarray | None = None
    joined: np.ndarray | None = None
    base: np.ndarray | None = None

    def network(self, recipe: Recipe, rng: np.random.Generator) -> Network:
        n_joined = 0 if self.joined is None else self.joined.shape[1]
        network = Network(recipe.architecture, self.source.features.shape[1], rng, n_joined)
        if self.base is not None:
            network.head.weight.data.zero_()  # Training starts from the base, not from noise.
        return network

    def run(
        self,
        network: Network,
        graphs: np.ndarray,
        rng: np.random.Generator | None = None,
        noise: float = 0,
    ) -> tuple[Tensor, Tensor]:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=network.head.bias.device)

        batch = self.source.graphs.batch(graphs)
        x = self.source.features.take(batch.nodes, axis=0).astype(np.float32, copy=False)
        if self.scale is not None and self.source.measured.any():
            x = standardised(x, self.scale)
        if rng and noise:
            generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
            x += torch.empty(x.shape).normal_(0, noise, generator=generator).numpy()
        joined = None if self.joined is None else tensor(self.joined[graphs])
        score, embedding = network(tensor(x), batch, joined, rng)
        return score if self.base is None else score + tensor(self.base[graphs]), embedding


def infer(
    network: Network, examples: Examples, recipe: Recipe, graphs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's risk (a probability of short survival, or a log hazard) and embedding."""
    network.eval()
    graphs = np.arange(len(examples.source.graphs)) if graphs is None else graphs
    with torch.no_grad():
        parts = [examples.run(network, chunk) for chunk in examples.source.graphs.chunks(graphs)]
    score, embedding = (torch.cat(own).cpu().numpy() for own in zip(*parts, strict=True))
    return expit(score.astype(float)) if recipe.loss == "label" else score.astype(float), embedding


def weights_of(network: Network) -> Weights:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def restored(examples: Examples, recipe: Recipe, weights: Weights, device: str) -> Network:
    network = examples.network(recipe, np.random.default_rng(0))
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.to(device)


def train(
    examples: Examples,
    recipe: Recipe,
    outcomes: Outcomes,
    training: np.ndarray,
    validation: np.ndarray,
    rng: np.random.Generator,
    device: str = "cpu",
) -> Weights:
    """`training` and `validation` are masks of patients. The label loss keeps the epoch of best
    validation AUROC; the Cox loss takes a fixed number of steps and never sees `validation`.
    """
    network = examples.network(recipe, rng).to(device)
    optimiser = AdamW(network.parameters(), recipe.decay)
    epochs = _cox_rounds if recipe.loss == "cox" else _label_rounds
    checked = np.flatnonzero(validation[examples.source.patient])
    best, best_auroc, aurocs = None, -np.inf, []
    for number, steps in enumerate(epochs(examples, recipe, outcomes, training, rng)):
        for parts in steps:
            for graphs, loss in parts:
                loss(examples.run(network, graphs, rng, recipe.noise)[0]).backward()
            optimiser.step(recipe.rate_at(number))
        if recipe.loss == "label":
            risk = examples.source.patient_means(
                infer(network, examples, recipe, checked)[0], checked
            )
            network.train()
            aurocs.append(label_auroc(outcomes.short[validation], risk[validation]))
            reached = float(np.mean(aurocs[-recipe.smoothing :]))
            if number >= recipe.first_kept and reached >= best_auroc:
                best, best_auroc = weights_of(network), reached
    return best or weights_of(network)


# A round is a list of steps, and a step a list of graphs, each lot with its loss.
Round = list[list[tuple[np.ndarray, Callable[[Tensor], Tensor]]]]


def _label_rounds(
    examples: Examples,
    recipe: Recipe,
    outcomes: Outcomes,
    training: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[Round]:
    short = outcomes.short[examples.source.patient]
    usable = np.flatnonzero(training[examples.source.patient] & ~np.isnan(short))
    weight = np.ones(len(short))
    if recipe.class_weights:
        weight = np.where(short == 1, 1 - short[usable].mean(), short[usable].mean())

    def loss_of(part: np.ndarray, batch: np.ndarray) -> Callable[[Tensor], Tensor]:
        return lambda score: binary_cross_entropy_with_logits(
            score,
            score.new_tensor(short[part]),
            score.new_tensor(weight[part] / weight[batch].sum()),
            reduction="sum",
        )

    for _ in range(recipe.rounds):
        batches = np.array_split(rng.permutation(usable), -(-len(usable) // recipe.batch))
        yield [
            [
                (part, loss_of(part, batch))
                for part in examples.source.graphs.chunks(batch, _MOST_NODES)
            ]
            for batch in batches
        ]


def _cox_rounds(
    examples: Examples,
    recipe: Recipe,
    outcomes: Outcomes,
    training: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[Round]:
    """Each step scores patients by a few of their graphs, drawn in proportion to their shares."""
    by_patient = np.argsort(examples.source.patient, kind="stable")
    reach = np.r_[0, np.cumsum(examples.source.share[by_patient])]
    bounds = reach[starts_of(np.bincount(examples.source.patient))]
    size, candidates = examples.source.graphs.sizes.mean(), np.flatnonzero(training)
    draws = recipe.graphs_per_patient
    affordable = max(8, int(_MOST_NODES / draws / size))
    available = len(examples.source.graphs) // len(training)
    draws = max(draws, min(available, draws * recipe.batch // len(candidates)))
    draws = 1 if size > _LARGE_GRAPH_NODES else draws
    for _ in range(recipe.rounds):
        patients = rng.permutation(candidates)[: min(recipe.batch, affordable)]
        spaced = (np.arange(draws) + rng.random((len(patients), 1))) / draws
        spots = bounds[patients, None] + spaced * np.diff(bounds)[patients, None]
        graphs = by_patient[np.searchsorted(reach, spots.ravel(), side="right") - 1]
        yield [
            [(graphs, partial(_pooled_cox_loss, outcomes.time[patients], outcomes.event[patients]))]
        ]


def _pooled_cox_loss(time: np.ndarray, event: np.ndarray, score: Tensor) -> Tensor:
    return cox_loss(score.view(len(time), -1).mean(dim=1), time, event)


def cox_loss(log_hazard: Tensor, time: np.ndarray, event: np.ndarray) -> Tensor:
    """Breslow's negative partial log-likelihood per event."""
    outside = log_hazard.new_tensor(np.where(time[event, None] <= time, 0, -np.inf))
    own = log_hazard[torch.as_tensor(event, device=log_hazard.device)]
    return ((log_hazard + outside).logsumexp(dim=1) - own).sum() / max(int(event.sum()), 1)
