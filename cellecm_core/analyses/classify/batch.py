"""Graphs as tensors, with all that stays the same between training steps computed once."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from cellecm_core.analyses.classify import quick_kernels
from cellecm_core.analyses.classify.pieces import PiecedGraph
from cellecm_core.analyses.classify.propagation import NeighbourSum
from cellecm_core.analyses.classify.quick_kernels import Convolutions
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.stats.lanes import LANES

# Small graphs are joined to spread Python's overhead; larger batches leave the processor's cache.
_BATCH_NODES = 16_000
# The layers' outputs take 200 bytes per node. Past this, the gradient computes them again.
_KEPT_NODES = 1_500_000


class Batch:
    """Some ROIs, with what the quick network reads of them besides its layers' sums."""

    def __init__(self, graphs: Sequence[PiecedGraph], device: str = "cpu") -> None:
        self.graphs, self.device, self.n_labels = graphs, device, graphs[0].n_labels
        self.shares = self._tensor([graph.shares for graph in graphs])
        self.contacts = self._tensor([graph.contacts for graph in graphs])
        self.counts = self._tensor([graph.counts for graph in graphs], np.float64)
        self.sizes = self._tensor([[graph.size] for graph in graphs])

    def label_sums(self, layers: nn.ModuleList) -> torch.Tensor:
        """(graph, layer, label, feature) sums of each layer's output, as float64."""
        raise NotImplementedError

    def _tensor(self, values: object, dtype: type = np.float32) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, dtype)).to(self.device)


class PieceBatch(Batch):
    """For the quick network on a CPU: any number of ROIs of any size, a piece at a time."""

    def __init__(self, graphs: Sequence[PiecedGraph]) -> None:
        super().__init__(graphs)
        self.pieces = [(n, piece) for n, graph in enumerate(graphs) for piece in graph.pieces]
        self.kept: list[np.ndarray] = []

    def label_sums(self, layers: nn.ModuleList) -> torch.Tensor:
        """A gradient must be taken before the next call, which reuses the memory."""
        if torch.is_grad_enabled() and not self.kept:
            ends = np.cumsum([len(piece.label) for _, piece in self.pieces])
            shapes = convolutions_of(layers)
            kept = compress(self.pieces, ends <= _KEPT_NODES)
            self.kept = [quick_kernels.room_for(piece, shapes) for _, piece in kept]
        return _PieceSums.apply(self, *_stacked(layers))

    def forward(self, number: int, layers: Convolutions) -> tuple[np.ndarray, np.ndarray]:
        """A piece's sums and outputs."""
        piece, is_kept = self.pieces[number][1], number < len(self.kept)
        outputs = self.kept[number] if is_kept else quick_kernels.room_for(piece, layers)
        return quick_kernels.label_sums(piece, layers, outputs), outputs


class _PieceSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, batch: PieceBatch, *weights: torch.Tensor) -> torch.Tensor:
        layers = Convolutions(*(one.detach().numpy() for one in weights))
        context.batch, context.layers = batch, layers
        sums = np.zeros((len(batch.graphs), len(layers.biases), batch.n_labels, LANES))
        found = map_tasks(lambda n: batch.forward(n, layers)[0], range(len(batch.pieces)))
        for (graph, _), own in zip(batch.pieces, found, strict=True):
            sums[graph] += own
        return torch.from_numpy(sums)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        batch, layers, by_sum = context.batch, context.layers, with_margin(upstream.numpy())
        found = Convolutions(*map(np.zeros_like, layers))
        for n, (graph, piece) in enumerate(batch.pieces):
            outputs = batch.kept[n] if n < len(batch.kept) else batch.forward(n, layers)[1]
            quick_kernels.add_gradients(piece, layers, outputs, by_sum[graph], found)
        return None, *map(torch.from_numpy, found)


def with_margin(by_sum: np.ndarray) -> np.ndarray:
    """(any, layer, label, feature) gradients as the kernels take them."""
    return np.pad(by_sum.astype(np.float32, order="C"), ((0, 0), (0, 0), (0, 1), (0, 0)))


def convolutions_of(layers: nn.ModuleList) -> Convolutions:
    return Convolutions(*(one.detach().numpy() for one in _stacked(layers)))


def _stacked(layers: nn.ModuleList) -> tuple[torch.Tensor, ...]:
    first, *later = (layer.lin.weight.T for layer in layers)
    if first.shape[1] != LANES:
        raise ValueError(f"the quick network's layers have a width of {LANES}")
    biases = torch.stack([layer.bias for layer in layers])
    return first.contiguous(), torch.stack(later).contiguous(), biases


class GraphBatch(Batch):
    """Small ROIs or samples as one graph. Every edge has one weight, which serves both directions.

    On a GPU, or with `edge_list`, PyTorch Geometric passes the messages; otherwise our kernels do.
    """

    def __init__(
        self, graphs: Sequence[PiecedGraph], device: str = "cpu", edge_list: bool = False
    ) -> None:
        super().__init__(graphs, device)
        self.edge_list = edge_list or device != "cpu"
        pairs, edges, label, slot = [np.empty((0, 2), int)], *([np.empty(0, int)] for _ in range(3))
        n_nodes = n_edges = 0
        for number, graph in enumerate(graphs):
            for piece in graph.pieces:
                pairs.append(piece.pairs + n_nodes)
                edges.append(piece.edges + n_edges)
                label.append(piece.label)
                slot.append(piece.slot + number * (self.n_labels + 1))
                n_nodes += len(piece.label)
            n_edges += len(graph.edge_type)
        self.pairs, self.n_edges = np.concatenate(pairs, dtype=np.int32), n_edges
        self.ends = self._tensor(self.pairs.T, np.int64)
        self.edges = self._tensor(np.concatenate(edges), np.int64)
        self.one_hot = self._tensor(np.eye(self.n_labels, dtype=np.float32)[np.concatenate(label)])
        self.slot = self._tensor(np.concatenate(slot), np.int64)
        self._set_weights(self._tensor(np.ones(n_edges)))

    def weighted(self, weights: torch.Tensor) -> Self:
        """The same graphs with other edge weights, differentiably. Weight 0 deletes an edge."""
        other = copy(self)
        other._set_weights(weights)
        return other

    def layer_outputs(self, layers: nn.ModuleList) -> list[torch.Tensor]:
        outputs: list[torch.Tensor] = []
        for layer in layers:
            outputs.append(self.convolve(layer, outputs[-1] if outputs else None).relu_())
        return outputs

    def convolve(self, layer: Any, rows: torch.Tensor | None) -> torch.Tensor:
        """What a `GCNConv` gives for (node, feature) `rows`; None stands for the one-hot labels."""
        if self.edge_list:
            both_ways = torch.cat([self.ends, self.ends.flip(0)], dim=1)
            return layer(self.one_hot if rows is None else rows, both_ways, self._weights.repeat(2))
        spread = self._spread_labels if rows is None else self._spread(rows)
        return torch.addmm(layer.bias, spread, layer.lin.weight.T)

    def label_sums(self, layers: nn.ModuleList) -> torch.Tensor:
        rows = torch.stack(self.layer_outputs(layers), dim=1).double()
        sums = rows.new_zeros(len(self.graphs) * (self.n_labels + 1), *rows.shape[1:])
        by_graph = sums.index_add(0, self.slot, rows).unflatten(0, (len(self.graphs), -1))
        return by_graph[:, :-1].transpose(1, 2)

    def own_rows(self, rows: torch.Tensor) -> Sequence[torch.Tensor]:
        """Each graph's, without the margins of a sample."""
        sizes = [int(graph.counts.sum()) for graph in self.graphs]
        if sum(sizes) < len(rows):
            rows = rows[self.slot % (self.n_labels + 1) < self.n_labels]
        return rows.split(sizes)

    def _set_weights(self, weights: torch.Tensor) -> None:
        self._weights = weights = weights.gather(0, self.edges)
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


def batches_of(graphs: Sequence[PiecedGraph], device: str) -> list[GraphBatch]:
    """The graphs in their order, in batches of a size that computes well."""
    number = np.cumsum([graph.n_nodes for graph in graphs]) // _BATCH_NODES
    return [GraphBatch(list(compress(graphs, number == one)), device) for one in np.unique(number)]
