"""Integrated Gradients over edge weights, and the checks that it explains the model."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from cellecm_core.analyses.classify.evidence import Evidence
from cellecm_core.analyses.classify.network import Network
from cellecm_core.analyses.classify.pieces import PiecedGraph
from cellecm_core.analyses.classify.results import DELETED_SHARE, MOST_KEPT_EDGES, RoiExplanation

# More points on the path are tried until the attributions sum to the change in output.
PATH_POINTS = (12, 36, 108)
_TOLERANCE = 0.01
_RANDOM_DELETIONS = 3


def explain_roi(network: Network, graph: PiecedGraph, seed: int) -> RoiExplanation:
    """With an attribution for each of the `graph`'s edges."""
    evidence = Evidence(network.eval(), graph)
    full, empty = evidence.without(slice(0)), evidence.without(slice(None))
    predicted, n_edges = int(full.argmax()), len(graph.edge_type)
    attributions, totals = np.zeros(0, np.float32), np.zeros((len(full), len(graph.contacts)))
    change = float(full[predicted] - empty[predicted])
    for points in PATH_POINTS if n_edges else ():
        attributions = evidence.integrated_gradients(predicted, points)
        totals[predicted] = graph.type_totals(attributions)
        if abs(totals[predicted].sum() - change) <= _TOLERANCE * max(abs(change), 1):
            break
    *others, last = (one for one in range(len(full)) if one != predicted)
    for other in others if n_edges else ():
        totals[other] = graph.type_totals(evidence.integrated_gradients(other, points))
    totals[last] = -totals.sum(axis=0)  # Evidence sums to 0 over the classes.

    rng, count = np.random.default_rng(seed), round(DELETED_SHARE * n_edges)
    chance = [rng.choice(n_edges, count, replace=False) for _ in range(_RANDOM_DELETIONS)]
    deletions = [_largest(attributions, count), *chance]
    drops = [float((full - evidence.without(edges))[predicted]) for edges in deletions]
    return RoiExplanation(
        predicted=predicted,
        attributions=attributions,
        type_edges=graph.type_totals(),
        type_totals=totals,
        output_change=change,
        drop_top=drops[0],
        drop_random=float(np.mean(drops[1:])),
        pairs=graph.pairs if graph.is_sample else None,
    )


def strongest_kept(explanation: RoiExplanation, graph: PiecedGraph) -> RoiExplanation:
    """A slide has tens of millions of edges, and only the strongest are ever drawn."""
    if len(values := explanation.attributions) <= MOST_KEPT_EDGES:
        return explanation
    kept = _largest(np.abs(values), MOST_KEPT_EDGES)
    return replace(explanation, attributions=values[kept], pairs=graph.pairs[kept])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of so many, the earliest among equals, without sorting them all."""
    if not count:
        return np.empty(0, int)
    lowest = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > lowest)
    return np.r_[above, np.flatnonzero(values == lowest)[: count - len(above)]]


def randomised_correlation(
    network: Network, graph: PiecedGraph, explanation: RoiExplanation, seed: int
) -> float:
    """Between an explanation and that of the same network with each weight tensor shuffled."""
    if not explanation.attributions.any():
        return float("nan")
    scrambled, generator = deepcopy(network), torch.Generator().manual_seed(seed)
    for tensor in scrambled.parameters():
        order = torch.randperm(tensor.numel(), generator=generator)
        tensor.data = tensor.data.flatten()[order].view_as(tensor)
    other = Evidence(scrambled, graph).integrated_gradients(explanation.predicted, PATH_POINTS[0])
    own, other = (torch.from_numpy(one) for one in (explanation.attributions, other))
    return float(torch.cosine_similarity(own - own.mean(), other - other.mean(), 0, 1e-30))
