"""Graphs as tensors, with all that stays the same between training steps computed once."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch_geometric.nn import GCNConv

from cellecm_core.analyses.classify.inputs import label_shares, tissue_size
from cellecm_core.analyses.classify.propagation import LabelSum, NeighbourSum
from cellecm_core.graph.edge_types import edge_type_codes
from cellecm_core.graph.model import RoiGraph

# Small graphs are joined to spread Python's overhead; larger batches leave the processor's cache.
_BATCH_NODES = 16_000


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class GraphBatch:
    """One or more ROIs as one graph. Every edge has one weight, which serves both directions.

    On a GPU, or with `edge_list`, PyTorch Geometric passes the messages; otherwise our kernels do.
    """

    def __init__(self, graphs: Sequence[RoiGraph], edge_list: bool = False) -> None:
        self.device = best_device()
        self.edge_list = edge_list or self.device.type != "cpu"
        self.n_labels = len(graphs[0].labels)
        self.n_edge_types = self.n_labels * (self.n_labels + 1) // 2
        self.node_counts = [graph.n_nodes for graph in graphs]
        starts = np.cumsum([0, *self.node_counts]).tolist()
        self.pairs = np.concatenate(
            [graph.pairs() + start for graph, start in zip(graphs, starts, strict=False)]
        ).astype(np.int32)
        label = np.concatenate([graph.label for graph in graphs]).astype(np.int64)
        owner = np.repeat(np.arange(len(graphs)), self.node_counts)
        codes = [
            edge_type_codes(g.label, g.pairs()) + n * self.n_edge_types
            for n, g in enumerate(graphs)
        ]

        self.ends = self._tensor(self.pairs.T, np.int64)
        self.one_hot = self._tensor(np.eye(self.n_labels, dtype=np.float32)[label])
        self.label_slot = self._tensor(owner * self.n_labels + label, np.int64)
        self.edge_type_slot = self._tensor(np.concatenate(codes), np.int64)
        self.shares = self._tensor([label_shares(graph) for graph in graphs])
        self.sizes = self._tensor([[tissue_size(graph)] for graph in graphs])
        self._set_weights(self._tensor(np.ones(len(self.pairs))))

    def __len__(self) -> int:
        return len(self.node_counts)

    def weighted(self, weights: torch.Tensor) -> Self:
        """The same graphs with other edge weights, differentiably. Weight 0 deletes an edge."""
        other = copy(self)
        other._set_weights(weights)
        return other

    def convolve(self, layer: GCNConv, rows: torch.Tensor | None) -> torch.Tensor:
        """What `layer` gives for (node, feature) `rows`; None stands for the one-hot labels."""
        if self.edge_list:
            both_ways = torch.cat([self.ends, self.ends.flip(0)], dim=1)
            return layer(self.one_hot if rows is None else rows, both_ways, self.weights.repeat(2))
        spread = self._spread_labels if rows is None else self._spread(rows)
        return torch.addmm(layer.bias, spread, layer.lin.weight.T)

    def label_sums(self, rows: torch.Tensor) -> torch.Tensor:
        """(graph, label, feature)."""
        slots = len(self) * self.n_labels
        if self.edge_list:
            sums = rows.new_zeros(slots, rows.shape[1]).index_add(0, self.label_slot, rows)
        else:
            sums = LabelSum.apply(self.label_slot, slots, rows)
        return sums.view(len(self), self.n_labels, -1)

    def _set_weights(self, weights: torch.Tensor) -> None:
        self.weights = weights
        slots = weights.new_zeros(len(self) * self.n_edge_types)
        self.contacts = slots.scatter_add(0, self.edge_type_slot, weights).view(len(self), -1)
        if self.edge_list:
            return
        # GCNConv's normalisation: a self-loop of weight 1, then division by both ends' root degree.
        first, second = self.ends
        degree = weights.new_ones(len(self.one_hot)).scatter_add(0, first, weights)
        self._loop = degree.scatter_add(0, second, weights).reciprocal()
        root = self._loop.sqrt()
        self._edge = weights * root.gather(0, first) * root.gather(0, second)
        self._spread_labels = self._spread(self.one_hot)

    def _spread(self, rows: torch.Tensor) -> torch.Tensor:
        return NeighbourSum.apply(self.pairs, self._edge, self._loop, rows)

    def _tensor(self, values: object, dtype: type = np.float32) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(self.device)


def batches_of(graphs: Sequence[RoiGraph]) -> list[GraphBatch]:
    """The graphs in their order, in batches of a size that computes well."""
    number = np.cumsum([graph.n_nodes for graph in graphs]) // _BATCH_NODES
    return [GraphBatch(list(compress(graphs, number == one))) for one in np.unique(number)]
