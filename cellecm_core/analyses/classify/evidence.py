"""A network's evidence for each class in one ROI, as a function of the edge weights.

It is the class's log-probability less the mean of the others', which does not saturate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from cellecm_core.analyses.classify import quick_kernels
from cellecm_core.analyses.classify.batch import GraphBatch, convolutions_of, with_margin
from cellecm_core.analyses.classify.network import EDGES_PER_NODE, Network, QuickNetwork
from cellecm_core.analyses.classify.pieces import Piece, PiecedGraph
from cellecm_core.engine.parallel import map_tasks


def _contrast(by_class: torch.Tensor) -> torch.Tensor:
    """Along the last axis."""
    n_classes = by_class.shape[-1]
    return (by_class - by_class.mean(-1, keepdim=True)) * n_classes / (n_classes - 1)


@dataclass(frozen=True)
class Evidence:
    network: Network
    graph: PiecedGraph

    def without(self, edges: np.ndarray | slice) -> np.ndarray:
        """(class,)."""
        deleted = np.zeros(len(self.graph.edge_type), bool)
        deleted[edges] = True
        graph = self.graph.without(deleted) if deleted.any() else self.graph
        return _contrast(self.network.log_probabilities(self.network.batches([graph]))[0]).numpy()

    def integrated_gradients(self, class_index: int, points: int) -> np.ndarray:
        """(edge,) attributions along the path from all weights 0 to all weights 1."""
        if isinstance(self.network, QuickNetwork):
            return self._by_pieces(self.network, class_index, points)
        from captum.attr import IntegratedGradients

        def evidence(weights: torch.Tensor) -> torch.Tensor:
            return _contrast(self.network(self._batch.weighted(weights[0])))

        ones = torch.ones(1, self._batch.n_edges)
        attributions = IntegratedGradients(evidence).attribute(
            ones, target=class_index, n_steps=points, internal_batch_size=1
        )
        return attributions[0].detach().float().numpy()

    @cached_property
    def _batch(self) -> GraphBatch:
        return GraphBatch([self.graph])

    def _by_pieces(self, network: QuickNetwork, class_index: int, points: int) -> np.ndarray:
        """Its evidence is a sum over nodes and edges, so each piece adds its part."""
        graph, layers = self.graph, convolutions_of(network.layers)
        slopes = _contrast(network.output.weight.detach().T)[:, class_index] / graph.size
        by_sum, by_contact, _ = (one.numpy() for one in slopes.split(network.readout_sizes))
        by_sum = with_margin(by_sum.reshape(1, len(layers.biases), graph.n_labels, -1))[0]
        places, steps = np.polynomial.legendre.leggauss(points)

        def gradients(piece: Piece) -> np.ndarray:
            return quick_kernels.edge_gradients(piece, layers, by_sum, (places + 1) / 2, steps / 2)

        attributions = (by_contact / EDGES_PER_NODE)[graph.edge_type]
        for piece, own in zip(graph.pieces, map_tasks(gradients, graph.pieces), strict=True):
            attributions[piece.edges] += own
        return attributions
