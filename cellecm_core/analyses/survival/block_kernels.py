"""A whole GINE or GIN block on a CPU, and its gradients: messages, linear, batch norm, ReLU,
linear, ReLU. Tables are padded with zeros to whole `LANES`.

PyG makes several (edge, feature) tensors for each block; these make none.
"""

from typing import NamedTuple

import numpy as np

from cellecm_core.stats.lanes import LANES, add_to, load, store, where_positive, zeros
from cellecm_core.stats.narrow_tables import (
    BLOCK_ROWS,
    add_products,
    empty_table,
    kernel,
    multiply,
)

# As in torch's `BatchNorm1d`.
_EPSILON, _MOMENTUM = 1e-5, 0.1
_SLOPE, _OFFSET = range(2)
_MEAN, _INVERSE_SD, _GAIN, _SHIFT, _BIAS = range(5)


class Graphs(NamedTuple):
    """As in `Batch`."""

    starts: np.ndarray
    pairs: np.ndarray
    weight: np.ndarray


class BlockWeights(NamedTuple):
    """As torch holds them. For a GIN, `slope` and `offset` are empty."""

    slope: np.ndarray
    offset: np.ndarray
    first: np.ndarray
    first_bias: np.ndarray
    gain: np.ndarray
    shift: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray


class Trace(NamedTuple):
    """What the gradient needs. `by_edge` and `by_unit` have the rows that are named above."""

    x: np.ndarray
    summed: np.ndarray
    linear: np.ndarray
    hidden: np.ndarray
    out: np.ndarray
    by_edge: np.ndarray
    by_unit: np.ndarray


@kernel
def forward(
    x: np.ndarray,
    graphs: Graphs,
    weights: BlockWeights,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    training: bool,
) -> tuple[Trace, np.ndarray]:
    """Also each graph's mean output. Training updates the running statistics."""
    (n_nodes, n_in), width = x.shape, len(weights.first)
    x = x if n_in == _whole(n_in) else _padded(x, n_nodes)
    by_edge = np.zeros((2, x.shape[1]), np.float32)
    for k in range(len(weights.slope)):
        by_edge[_SLOPE, k], by_edge[_OFFSET, k] = weights.slope[k], weights.offset[k]
    summed = _messages(x, graphs, by_edge, len(weights.slope) > 0)
    linear, hidden = empty_table(n_nodes, _whole(width)), empty_table(n_nodes, _whole(width))
    multiply(summed, _padded(weights.first.T, n_in), linear)

    # The first bias is left out of `linear`, since the mean takes it off again.
    by_unit = np.zeros((5, _whole(width)), np.float32)
    moments = _moments(linear if training else linear[:0])
    for k in range(width):
        mean, variance = running_mean[k] - weights.first_bias[k], running_variance[k]
        if training:
            running_mean[k] += _MOMENTUM * (moments[0, k] - mean)
            running_variance[k] += _MOMENTUM * (moments[1, k] * n_nodes / (n_nodes - 1) - variance)
            mean, variance = moments[0, k], moments[1, k]
        by_unit[_MEAN, k], by_unit[_INVERSE_SD, k] = mean, 1 / np.sqrt(variance + _EPSILON)
        by_unit[_GAIN, k], by_unit[_SHIFT, k] = weights.gain[k], weights.shift[k]
        by_unit[_BIAS, k] = weights.second_bias[k]
    for column in range(0, width, LANES):
        centre, shift = load(by_unit, _MEAN, column), load(by_unit, _SHIFT, column)
        scale = load(by_unit, _INVERSE_SD, column) * load(by_unit, _GAIN, column)
        for node in range(n_nodes):
            own = (load(linear, node, column) - centre) * scale + shift
            store(hidden, node, column, where_positive(own, own))

    out, starts = empty_table(n_nodes, _whole(width)), graphs.starts
    multiply(hidden, _padded(weights.second.T, width), out)
    means = empty_table(len(starts) - 1, _whole(width))
    for column in range(0, width, LANES):
        bias = load(by_unit, _BIAS, column)
        for graph in range(len(means)):
            total = zeros()
            for node in range(starts[graph], starts[graph + 1]):
                own = load(out, node, column) + bias
                own = where_positive(own, own)
                store(out, node, column, own)
                total += own
            store(means, graph, column, total * (1 / (starts[graph + 1] - starts[graph])))
    return Trace(x, summed, linear, hidden, out, by_edge, by_unit), means


@kernel
def backward(
    by_out: np.ndarray,
    by_mean: np.ndarray,
    trace: Trace,
    graphs: Graphs,
    weights: BlockWeights,
    training: bool,
    needs_x: bool,
    found: BlockWeights,
) -> np.ndarray:
    """Fills `found`, and returns the gradient by the padded input. Either of the gradients by the
    output and by its means may have no rows.
    """
    (width, n_in), (n_nodes, n_columns) = weights.first.shape, trace.out.shape
    starts, by_unit, out, hidden, linear = (
        graphs.starts,
        trace.by_unit,
        trace.out,
        trace.hidden,
        trace.linear,
    )
    has_out, by_mean = len(by_out) > 0, _padded(by_mean, len(starts) - 1)
    by_out = by_out if width == n_columns else _padded(by_out, len(by_out))
    by_second, sums = empty_table(n_nodes, n_columns), np.zeros_like(by_unit)
    for column in range(0, width, LANES):
        for graph in range(len(starts) - 1):
            share = load(by_mean, graph, column) * (1 / (starts[graph + 1] - starts[graph]))
            total = zeros()
            for node in range(starts[graph], starts[graph + 1]):
                own = share + load(by_out, node, column) if has_out else share
                own = where_positive(load(out, node, column), own)
                store(by_second, node, column, own)
                total += own
            add_to(sums, _BIAS, column, total)
    _set_to_products(found.second, hidden, by_second)

    by_linear = empty_table(n_nodes, n_columns)
    multiply(by_second, _padded(weights.second, width), by_linear)
    for column in range(0, width, LANES):
        centre, inverse_sd = load(by_unit, _MEAN, column), load(by_unit, _INVERSE_SD, column)
        for start in range(0, n_nodes, BLOCK_ROWS):
            by_shift = by_gain = zeros()
            for node in range(start, min(start + BLOCK_ROWS, n_nodes)):
                own = where_positive(load(hidden, node, column), load(by_linear, node, column))
                store(by_linear, node, column, own)
                by_shift += own
                by_gain += own * (load(linear, node, column) - centre)
            add_to(sums, _SHIFT, column, by_shift)
            add_to(sums, _GAIN, column, by_gain * inverse_sd)
        # In training, the batch's mean and variance move with each of its nodes.
        per_node, scale = training / n_nodes, inverse_sd * load(by_unit, _GAIN, column)
        by_shift, by_gain = load(sums, _SHIFT, column), load(sums, _GAIN, column) * inverse_sd
        store(sums, _MEAN, column, zeros() if training else scale * by_shift)
        by_shift, by_gain = per_node * by_shift, per_node * by_gain
        for node in range(n_nodes):
            own = load(by_linear, node, column) - by_shift
            own -= (load(linear, node, column) - centre) * by_gain
            store(by_linear, node, column, scale * own)
    _set_to_products(found.first, trace.summed, by_linear)
    for k in range(width):
        found.first_bias[k], found.second_bias[k] = sums[_MEAN, k], sums[_BIAS, k]
        found.gain[k], found.shift[k] = sums[_GAIN, k], sums[_SHIFT, k]

    is_gine = len(weights.slope) > 0
    if not (is_gine or needs_x):
        return by_linear[:0]
    by_summed = by_second if trace.x.shape == by_second.shape else empty_table(*trace.x.shape)
    multiply(by_linear, _padded(weights.first, width), by_summed)
    if not is_gine:  # An undirected graph's adjacency is its own transpose.
        return _messages(by_summed, graphs, trace.by_edge, False)
    by_x, by_edge = _gine_gradients(by_summed, trace.x, graphs, trace.by_edge, needs_x)
    for k in range(n_in):
        found.slope[k], found.offset[k] = by_edge[_SLOPE, k], by_edge[_OFFSET, k]
    return by_x


@kernel
def _messages(x: np.ndarray, graphs: Graphs, by_edge: np.ndarray, is_gine: bool) -> np.ndarray:
    """x[i] + the sum over neighbours j of x[j], or of relu(x[j] + weight * slope + offset)."""
    out, pairs, weight = _copy(x), graphs.pairs, graphs.weight
    for column in range(0, x.shape[1], LANES):
        slope, offset = load(by_edge, _SLOPE, column), load(by_edge, _OFFSET, column)
        for edge in range(len(pairs)):
            a, b = pairs[edge, 0], pairs[edge, 1]
            from_a, from_b = load(x, a, column), load(x, b, column)
            if is_gine:
                own = weight[edge] * slope + offset
                from_a, from_b = from_a + own, from_b + own
                from_a, from_b = where_positive(from_a, from_a), where_positive(from_b, from_b)
            add_to(out, a, column, from_b)
            add_to(out, b, column, from_a)
    return out


@kernel
def _gine_gradients(
    by_summed: np.ndarray, x: np.ndarray, graphs: Graphs, by_edge: np.ndarray, needs_x: bool
) -> tuple[np.ndarray, np.ndarray]:
    by_x, found = _copy(by_summed if needs_x else by_summed[:0]), np.zeros_like(by_edge)
    pairs, weight = graphs.pairs, graphs.weight
    for column in range(0, x.shape[1], LANES):
        slope, offset = load(by_edge, _SLOPE, column), load(by_edge, _OFFSET, column)
        for start in range(0, len(pairs), BLOCK_ROWS):
            by_slope = by_offset = zeros()
            for edge in range(np.uintp(start), np.uintp(min(start + BLOCK_ROWS, len(pairs)))):
                a, b, own = pairs[edge, 0], pairs[edge, 1], weight[edge] * slope + offset
                to_a = where_positive(load(x, a, column) + own, load(by_summed, b, column))
                to_b = where_positive(load(x, b, column) + own, load(by_summed, a, column))
                if needs_x:
                    add_to(by_x, a, column, to_a)
                    add_to(by_x, b, column, to_b)
                by_offset += to_a + to_b
                by_slope += weight[edge] * (to_a + to_b)
            add_to(found, _SLOPE, column, by_slope)
            add_to(found, _OFFSET, column, by_offset)
    return by_x, found


@kernel
def _moments(table: np.ndarray) -> np.ndarray:
    """(2, column) means and variances."""
    moments = np.zeros((2, table.shape[1]), np.float32)
    for column in range(0, table.shape[1], LANES):
        for power in range(2):
            centre = power * load(moments, 0, column)
            for start in range(0, len(table), BLOCK_ROWS):
                total = zeros()
                for row in range(start, min(start + BLOCK_ROWS, len(table))):
                    own = load(table, row, column) - centre
                    total += own * own if power else own
                add_to(moments, power, column, total * (1 / len(table)))
    return moments


@kernel
def _set_to_products(found: np.ndarray, inputs: np.ndarray, by_output: np.ndarray) -> None:
    """The gradient by a linear layer's (output, input) matrix."""
    products = np.zeros((-(-found.shape[1] // 4) * 4, by_output.shape[1]), np.float32)
    add_products(inputs, by_output, products)
    for row in range(len(found)):
        for column in range(found.shape[1]):
            found[row, column] = products[column, row]


@kernel
def _whole(width: int) -> int:
    return -(-width // LANES) * LANES


@kernel
def _padded(values: np.ndarray, n_rows: int) -> np.ndarray:
    table = empty_table(n_rows, _whole(values.shape[1]))
    for row in range(n_rows):
        for column in range(0, table.shape[1], LANES):
            store(table, row, column, zeros())
        for column in range(values.shape[1] if row < len(values) else 0):
            table[row, column] = values[row, column]
    return table


@kernel
def _copy(table: np.ndarray) -> np.ndarray:
    out = empty_table(*table.shape)
    for row in range(len(table)):
        for column in range(0, table.shape[1], LANES):
            store(out, row, column, load(table, row, column))
    return out
