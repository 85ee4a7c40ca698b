"""Message passing and readouts for torch: the kernels on the CPU, and plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cellecm_core.analyses.survival import block_kernels, kernels
from cellecm_core.analyses.survival.block_kernels import BlockWeights, Graphs
from cellecm_core.analyses.survival.subgraphs import Batch


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _WholeBlock(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, batch: Batch, norm: nn.BatchNorm1d, x: Tensor, *weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        context.set_materialize_grads(False)
        graphs = Graphs(batch.starts, batch.pairs, batch.weight)
        own = BlockWeights(*(one.detach().numpy() for one in weights))
        running = (one.numpy() for one in (norm.running_mean, norm.running_var))
        trace, means = block_kernels.forward(_array(x), graphs, own, *running, norm.training)
        context.inputs, width = (trace, graphs, own, norm.training), len(own.first)
        return torch.from_numpy(trace.out[:, :width]), torch.from_numpy(means[:, :width])

    @staticmethod
    def backward(context: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        weights, needs_x = context.inputs[2], context.needs_input_grad[2]
        width, n_in = weights.first.shape
        given = (np.empty((0, width), np.float32) if g is None else _array(g) for g in upstream)
        found = BlockWeights(*map(np.empty_like, weights))
        by_x = block_kernels.backward(*given, *context.inputs, needs_x, found)
        by_input = torch.from_numpy(by_x[:, :n_in]) if needs_x else None
        return None, None, by_input, *map(torch.from_numpy, found)


class _NeighbourSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, batch: Batch) -> Tensor:
        context.pairs = batch.pairs
        return torch.from_numpy(kernels.neighbour_sum(_array(x), batch.pairs))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        # An undirected graph's adjacency is its own transpose.
        return torch.from_numpy(kernels.neighbour_sum(_array(grad), context.pairs)), None


class _GraphSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, starts: np.ndarray) -> Tensor:
        context.sizes = np.diff(starts)
        return torch.from_numpy(kernels.graph_sum(_array(x), starts))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(np.repeat(_array(grad), context.sizes, axis=0)), None


def has_kernels(x: Tensor) -> bool:
    return x.device.type == "cpu"


def convolve(
    x: Tensor,
    batch: Batch,
    edge: nn.Linear | None,
    first: nn.Linear,
    norm: nn.BatchNorm1d,
    second: nn.Linear,
) -> tuple[Tensor, Tensor]:
    """GINE, or GIN without an `edge` layer: each node's output, and each graph's mean of them."""
    if has_kernels(x):
        by_edge = (x.new_empty(0),) * 2 if edge is None else (edge.weight.view(-1), edge.bias)
        weights = (own for layer in (first, norm, second) for own in (layer.weight, layer.bias))
        return _WholeBlock.apply(batch, norm, x, *by_edge, *weights)
    source, target = _directed(batch, x)
    messages = x[source]
    if edge is not None:
        weight = torch.as_tensor(batch.weight, device=x.device).repeat(2)[:, None]
        messages = (messages + edge(weight)).relu()
    out = second(norm(first(x.index_add(0, target, messages))).relu_()).relu_()
    return out, graph_mean(out, batch.starts)


def neighbour_sum(x: Tensor, batch: Batch) -> Tensor:
    if has_kernels(x):
        return _NeighbourSum.apply(x, batch)
    source, target = _directed(batch, x)
    return torch.zeros_like(x).index_add(0, target, x[source])


def graph_mean(x: Tensor, starts: np.ndarray) -> Tensor:
    sizes = torch.as_tensor(np.diff(starts), device=x.device)
    if has_kernels(x):
        return _GraphSum.apply(x, starts) / sizes[:, None]
    return torch.segment_reduce(x, "mean", lengths=sizes)


def graph_max(x: Tensor, starts: np.ndarray) -> Tensor:
    return torch.segment_reduce(x, "max", lengths=torch.as_tensor(np.diff(starts), device=x.device))


def _directed(batch: Batch, like: Tensor) -> tuple[Tensor, Tensor]:
    pairs = torch.as_tensor(batch.pairs, dtype=torch.long, device=like.device)
    return pairs.T.flatten(), pairs.flip(1).T.flatten()
