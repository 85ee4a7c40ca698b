"""All the quick network's convolutions on one piece of a graph, and their gradients, on a CPU.

`GCNConv` gives a node `relu(root * (its own sent + its neighbours' sent) + bias)`, where `root` is
1 / sqrt(1 + degree), and `sent` is `root` times the layer's input times its matrix.
All edges have one `weight`: 1, except on the path of Integrated Gradients.
"""

from typing import NamedTuple

import numpy as np

from cellecm_core.analyses.classify.pieces import Piece
from cellecm_core.stats.lanes import LANES, add_to, load, store, total, where_positive, zeros
from cellecm_core.stats.narrow_tables import (
    add_products,
    empty_table,
    kernel,
    multiply,
)

# Sums of so many nodes are precise enough in float32, and are then added up in float64.
_SUMMED_NODES = 1024


class Convolutions(NamedTuple):
    """by_label: (label, feature), the first layer's matrix.
    matrices: (later layer, input, feature).
    biases: (layer, feature).
    """

    by_label: np.ndarray
    matrices: np.ndarray
    biases: np.ndarray


@kernel
def room_for(piece: Piece, layers: Convolutions) -> np.ndarray:
    """An empty (layer, node, feature) array."""
    n_layers, n_nodes = len(layers.biases), len(piece.label)
    return empty_table(n_layers * n_nodes, LANES).reshape(n_layers, n_nodes, LANES)


@kernel
def label_sums(piece: Piece, layers: Convolutions, outputs: np.ndarray) -> np.ndarray:
    """(layer, label, feature). Fills `outputs` with each layer's, times `root`."""
    root, sent = _roots(piece, 1.0), empty_table(len(piece.label), LANES)
    sums = np.zeros((len(outputs), len(layers.by_label) + 1, LANES))
    for layer in range(len(outputs)):
        _send(piece, layers, layer, root, outputs, sent)
        _receive(piece, layers.biases[layer:], 1.0, root, sent, outputs[layer], sums[layer])
    return sums[:, :-1]


@kernel
def add_gradients(
    piece: Piece, layers: Convolutions, outputs: np.ndarray, by_sum: np.ndarray, found: Convolutions
) -> None:
    """`by_sum` is the gradient by `label_sums`, with a last label of zeros for the margin."""
    root, n_nodes = _roots(piece, 1.0), len(piece.label)
    by_received, by_sent = empty_table(n_nodes, LANES), empty_table(n_nodes, LANES)
    for layer in range(len(outputs) - 1, -1, -1):
        _send_back(piece, layers, layer, root, outputs, by_sum, by_sent, by_received, found.biases)
        _gather(piece, 1.0, by_received, by_sent)
        if layer:
            add_products(outputs[layer - 1], by_sent, found.matrices[layer - 1])
    by_label, label = found.by_label, piece.label
    for node in range(n_nodes):
        add_to(by_label, label[node], 0, root[node] * load(by_sent, node, 0))


@kernel
def edge_gradients(
    piece: Piece, layers: Convolutions, by_sum: np.ndarray, weights: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """(edge,) the gradients by its weight at each of `weights`, summed with their `steps`."""
    n_nodes, pairs, biases = len(piece.label), piece.pairs, layers.biases
    outputs, all_sent = room_for(piece, layers), room_for(piece, layers)
    by_received, by_sent = empty_table(n_nodes, LANES), empty_table(n_nodes, LANES)
    by_edge, by_degree = np.zeros(len(pairs), np.float32), np.zeros(n_nodes, np.float32)
    unused_sums, unused_biases = np.zeros(by_sum[0].shape), np.zeros_like(biases)
    for point in range(len(weights)):
        weight, step, root = weights[point], np.float32(steps[point]), _roots(piece, weights[point])
        for layer in range(len(outputs)):
            _send(piece, layers, layer, root, outputs, all_sent[layer])
            _receive(
                piece, biases[layer:], weight, root, all_sent[layer], outputs[layer], unused_sums
            )
        for layer in range(len(outputs) - 1, -1, -1):
            _send_back(
                piece, layers, layer, root, outputs, by_sum, by_sent, by_received, unused_biases
            )
            _gather(piece, weight, by_received, by_sent)
            sent, output, bias = all_sent[layer], outputs[layer], load(biases, layer, 0)
            for edge in range(len(pairs)):
                a, b = pairs[edge, 0], pairs[edge, 1]
                one_way = load(by_received, a, 0) * load(sent, b, 0)
                by_edge[edge] += step * total(one_way + load(by_received, b, 0) * load(sent, a, 0))
            for node in range(n_nodes):
                # An edge also lowers the `root` of its ends, as they receive and as they send.
                own = root[node]
                receiving = load(by_received, node, 0) * (load(output, node, 0) - own * bias)
                sending = own * own * load(by_sent, node, 0) * load(sent, node, 0)
                by_degree[node] -= step / 2 * total(receiving + sending)
    for edge in range(len(pairs)):
        by_edge[edge] += by_degree[pairs[edge, 0]] + by_degree[pairs[edge, 1]]
    return by_edge


@kernel
def _roots(piece: Piece, weight: float) -> np.ndarray:
    first, root = piece.first, np.empty(len(piece.label), np.float32)
    for node in range(len(root)):
        degree = np.float32(weight) * np.float32(first[node + 1] - first[node])
        root[node] = np.float32(1) / np.sqrt(np.float32(1) + degree)
    return root


@kernel
def _send(
    piece: Piece,
    layers: Convolutions,
    layer: int,
    root: np.ndarray,
    outputs: np.ndarray,
    sent: np.ndarray,
) -> None:
    if layer:
        multiply(outputs[layer - 1], layers.matrices[layer - 1], sent)
        return
    by_label, label = layers.by_label, piece.label
    for node in range(len(root)):
        store(sent, node, 0, root[node] * load(by_label, label[node], 0))


@kernel
def _receive(
    piece: Piece,
    biases: np.ndarray,
    weight: float,
    root: np.ndarray,
    sent: np.ndarray,
    output: np.ndarray,
    sums: np.ndarray,
) -> None:
    """With the first of `biases`."""
    first, neighbours, slot, bias = piece.first, piece.neighbours, piece.slot, load(biases, 0, 0)
    block_sums = np.zeros(sums.shape, np.float32)
    for start in range(0, len(root), _SUMMED_NODES):
        for node in range(np.uintp(start), np.uintp(min(start + _SUMMED_NODES, len(root)))):
            arriving = zeros()
            for place in range(np.uintp(first[node]), np.uintp(first[node + np.uintp(1)])):
                arriving += load(sent, neighbours[place], 0)
            own = root[node] * (load(sent, node, 0) + weight * arriving) + bias
            own = where_positive(own, own)
            add_to(block_sums, slot[node], 0, own)
            store(output, node, 0, root[node] * own)
        for label in range(len(sums)):
            for column in range(LANES):
                sums[label, column] += block_sums[label, column]
            store(block_sums, label, 0, zeros())


@kernel
def _send_back(
    piece: Piece,
    layers: Convolutions,
    layer: int,
    root: np.ndarray,
    outputs: np.ndarray,
    by_sum: np.ndarray,
    by_next_sent: np.ndarray,
    by_received: np.ndarray,
    by_bias: np.ndarray,
) -> None:
    """The gradient by the sum that each node receives in `layer`."""
    is_last = layer == len(outputs) - 1
    if not is_last:
        multiply(by_next_sent, layers.matrices[layer].T.copy(), by_received)
    output, by_slot, slot, summed = outputs[layer], by_sum[layer], piece.slot, zeros()
    for node in range(len(root)):
        own = load(by_slot, slot[node], 0)
        if not is_last:
            own += root[node] * load(by_received, node, 0)
        own = where_positive(load(output, node, 0), own)
        summed += own
        store(by_received, node, 0, root[node] * own)
    add_to(by_bias, layer, 0, summed)


@kernel
def _gather(piece: Piece, weight: float, rows: np.ndarray, out: np.ndarray) -> None:
    first, neighbours = piece.first, piece.neighbours
    for node in range(len(rows)):
        arriving = zeros()
        for place in range(np.uintp(first[node]), np.uintp(first[node + 1])):
            arriving += load(rows, neighbours[place], 0)
        store(out, node, 0, load(rows, node, 0) + weight * arriving)
