"""Integrated Gradients over edge weights, and the checks that it explains the model."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients

from cellecm_core.analyses.classify.batch import GraphBatch
from cellecm_core.analyses.classify.network import Network
from cellecm_core.analyses.classify.results import DELETED_SHARE, RoiExplanation
from cellecm_core.graph.edge_types import edge_type_totals
from cellecm_core.graph.model import RoiGraph

# More points on the path are tried until the attributions sum to the change in output.
PATH_POINTS = (12, 36, 108)
_TOLERANCE = 0.01
_RANDOM_DELETIONS = 3


@dataclass(frozen=True)
class Evidence:
    """A network's evidence for each class in one ROI, as a function of the edge weights.

    It is the class's log-probability less the mean of the others', which does not saturate.
    """

    network: Network
    batch: GraphBatch

    def __call__(self, weights: torch.Tensor) -> torch.Tensor:
        """(path point, class) for (path point, edge) weights."""
        logs = torch.cat([self.network(self.batch.weighted(row)) for row in weights])
        return (logs - logs.mean(1, keepdim=True)) * logs.shape[1] / (logs.shape[1] - 1)

    def without(self, edges: np.ndarray | slice) -> np.ndarray:
        weights = torch.ones_like(self.batch.weights)
        weights[edges] = 0
        with torch.no_grad():
            return self(weights[None])[0].cpu().numpy()

    def integrated_gradients(self, class_index: int, points: int = PATH_POINTS[0]) -> np.ndarray:
        """(edge,) attributions along the path from all weights 0 to all weights 1."""
        ones = torch.ones_like(self.batch.weights)[None]
        attributions = IntegratedGradients(self).attribute(
            ones, target=class_index, n_steps=points, internal_batch_size=1
        )
        return attributions[0].detach().float().cpu().numpy()


def explain_roi(network: Network, graph: RoiGraph, seed: int) -> RoiExplanation:
    evidence = Evidence(network.eval(), GraphBatch([graph]))
    full, empty = evidence.without(slice(0)), evidence.without(slice(None))
    predicted, n_edges = int(full.argmax()), len(evidence.batch.pairs)
    by_class = np.zeros((len(full), n_edges), np.float32)
    change = float(full[predicted] - empty[predicted])
    for points in PATH_POINTS if n_edges else ():
        by_class[predicted] = evidence.integrated_gradients(predicted, points)
        if abs(by_class[predicted].sum() - change) <= _TOLERANCE * max(abs(change), 1):
            break
    *others, last = (one for one in range(len(full)) if one != predicted)
    for other in others if n_edges else ():
        by_class[other] = evidence.integrated_gradients(other, points)
    by_class[last] = -by_class.sum(axis=0)  # Evidence sums to 0 over the classes.

    rng, count = np.random.default_rng(seed), round(DELETED_SHARE * n_edges)
    top = np.argsort(-by_class[predicted])[:count]
    chance = [rng.choice(n_edges, count, replace=False) for _ in range(_RANDOM_DELETIONS)]
    drops = [float((full - evidence.without(edges))[predicted]) for edges in [top, *chance]]
    return RoiExplanation(
        predicted=predicted,
        attributions=by_class[predicted].copy(),
        type_edges=edge_type_totals(graph),
        type_totals=np.array([edge_type_totals(graph, row) for row in by_class]),
        output_change=change,
        drop_top=drops[0],
        drop_random=float(np.mean(drops[1:])),
    )


def randomised_correlation(
    network: Network, graph: RoiGraph, explanation: RoiExplanation, seed: int
) -> float:
    """Between an explanation and that of the same network with each weight tensor shuffled."""
    if not explanation.attributions.any():
        return float("nan")
    scrambled, generator = deepcopy(network), torch.Generator().manual_seed(seed)
    for tensor in scrambled.parameters():
        order = torch.randperm(tensor.numel(), generator=generator).to(tensor.device)
        tensor.data = tensor.data.flatten()[order].view_as(tensor)
    other = Evidence(scrambled, GraphBatch([graph])).integrated_gradients(explanation.predicted)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(explanation.attributions, other)[0, 1])
