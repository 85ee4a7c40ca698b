"""Message passing and readouts for torch: the kernels on the CPU, and plain torch elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from cellecm_core.analyses.survival import kernels
from cellecm_core.analyses.survival.subgraphs import Batch


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _GineSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slope: Tensor, offset: Tensor, batch: Batch) -> Tensor:
        context.inputs = _array(x), batch.pairs, batch.weight, _array(slope), _array(offset)
        return torch.from_numpy(kernels.gine_sum(*context.inputs))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        arrays = kernels.gine_sum_gradients(_array(grad), *context.inputs)
        through_messages, grad_slope = map(torch.from_numpy, arrays)
        grad_offset = through_messages.sum(dim=0)
        return through_messages.add_(grad), grad_slope, grad_offset, None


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


def gine_sum(x: Tensor, slope: Tensor, offset: Tensor, batch: Batch) -> Tensor:
    if has_kernels(x):
        return _GineSum.apply(x, slope, offset, batch)
    source, target = _directed(batch, x)
    weight = torch.as_tensor(batch.weight, device=x.device).repeat(2)[:, None]
    return x.index_add(0, target, (x[source] + weight * slope + offset).relu())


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
