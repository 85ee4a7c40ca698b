"""The GCN's neighbour sum as numba kernels, with its gradients, for any width and edge weights.

PyTorch Geometric builds a message for every edge in both directions and then scatters them. On a
CPU, one pass over the undirected edge list is many times quicker, and since the adjacency is
symmetric the same pass also serves the gradient.
"""

from typing import Any

import numpy as np
import torch

from cellecm_core.stats.narrow_tables import kernel


@kernel
def _spread(pairs: np.ndarray, edge: np.ndarray, loop: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.empty_like(rows)
    width = rows.shape[1]
    for node in range(len(rows)):
        for column in range(width):
            out[node, column] = loop[node] * rows[node, column]
    for number in range(len(pairs)):
        # Unsigned indices spare numba's test for negative ones, which would stop vectorisation.
        a, b, weight = np.uint32(pairs[number, 0]), np.uint32(pairs[number, 1]), edge[number]
        for column in range(width):
            out[a, column] += weight * rows[b, column]
        for column in range(width):
            out[b, column] += weight * rows[a, column]
    return out


@kernel
def _weight_gradients(
    pairs: np.ndarray, rows: np.ndarray, upstream: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    edge, loop = np.empty(len(pairs), rows.dtype), np.empty(len(rows), rows.dtype)
    for node in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += upstream[node, column] * rows[node, column]
        loop[node] = total
    for number in range(len(pairs)):
        a, b, total = np.uint32(pairs[number, 0]), np.uint32(pairs[number, 1]), np.float32(0)
        for column in range(rows.shape[1]):
            total += upstream[a, column] * rows[b, column] + upstream[b, column] * rows[a, column]
        edge[number] = total
    return edge, loop


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class NeighbourSum(torch.autograd.Function):
    """A symmetric sparse matrix times (node, feature) `rows`.

    The matrix has `edge` at both places of each of the `pairs`, and `loop` on its diagonal.
    """

    @staticmethod
    def forward(
        context: Any, pairs: np.ndarray, edge: torch.Tensor, loop: torch.Tensor, rows: torch.Tensor
    ) -> torch.Tensor:
        context.pairs = pairs
        context.save_for_backward(edge, loop, rows if edge.requires_grad else None)
        return torch.from_numpy(_spread(pairs, _array(edge), _array(loop), _array(rows)))

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        edge, loop, rows = context.saved_tensors
        gradient, by_edge, by_loop, by_row = _array(upstream), None, None, None
        if rows is not None:
            by_weight = _weight_gradients(context.pairs, _array(rows), gradient)
            by_edge, by_loop = map(torch.from_numpy, by_weight)
        if context.needs_input_grad[3]:
            by_row = torch.from_numpy(_spread(context.pairs, _array(edge), _array(loop), gradient))
        return None, by_edge, by_loop, by_row
