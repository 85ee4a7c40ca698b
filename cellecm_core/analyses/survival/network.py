"""The network that serves as window model, core model and flat GIN.

All chance comes from generators that the caller owns, so threads do not disturb each other.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from cellecm_core.analyses.survival import kernels, layers
from cellecm_core.analyses.survival.recipes import Architecture
from cellecm_core.analyses.survival.subgraphs import Batch


class Block(nn.Module):
    """GINE, or GIN without edge weights, and then SAG pooling."""

    def __init__(self, n_in: int, width: int, architecture: Architecture) -> None:
        super().__init__()
        self.ratio = architecture.pool_ratio
        self.edge = nn.Linear(1, n_in) if architecture.edge_weights else None
        self.first, self.norm = nn.Linear(n_in, width), nn.BatchNorm1d(width)
        self.second = nn.Linear(width, width)
        # A node's own term of the attention score, and the term that it sends to its neighbours.
        self.attention = nn.Linear(width, 2, bias=False) if self.ratio < 1 else None
        self.attention_bias = nn.Parameter(torch.zeros(1)) if self.ratio < 1 else None

    def forward(self, x: Tensor, batch: Batch) -> tuple[Tensor, Batch, Tensor]:
        """The nodes that are left, their graphs, and each graph's mean."""
        self.norm.training = self.training and len(x) > 1  # One node has no variance.
        x, means = layers.convolve(x, batch, self.edge, self.first, self.norm, self.second)
        if self.attention is None:
            return x, batch, means
        own, sent = self.attention(x).split(1, dim=1)
        score = own + layers.neighbour_sum(sent, batch) + self.attention_bias
        kept = kernels.top_share(score.detach().cpu().numpy().ravel(), batch.starts, self.ratio)
        rows = torch.as_tensor(np.flatnonzero(kept), device=x.device)
        x, batch = (
            x.index_select(0, rows) * score.index_select(0, rows).tanh(),
            _pooled(batch, kept),
        )
        return x, batch, layers.graph_mean(x, batch.starts)


class Network(nn.Module):
    """Gives each graph a log-odds of short survival or a log hazard, and an embedding.

    `n_joined` values per graph, such as stage, join the readouts before the MLP.
    """

    def __init__(
        self, architecture: Architecture, n_in: int, rng: np.random.Generator, n_joined: int = 0
    ) -> None:
        super().__init__()
        self.architecture = architecture
        widths = pairwise((n_in, *architecture.widths))
        self.blocks = nn.ModuleList(Block(*pair, architecture) for pair in widths)
        n_read = sum(architecture.widths) * (1 + architecture.max_readout) + n_joined
        self.mlp = nn.ModuleList(nn.Linear(*pair) for pair in pairwise((n_read, *architecture.mlp)))
        self.head = nn.Linear(architecture.mlp[-1], 1)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                for values in module.parameters():  # torch's own distribution, from our generator.
                    drawn = rng.uniform(-1, 1, values.shape) / np.sqrt(module.in_features)
                    values.data = torch.as_tensor(drawn, dtype=torch.float32)

    def forward(
        self,
        x: Tensor,
        batch: Batch,
        joined: Tensor | None = None,
        rng: np.random.Generator | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Dropout applies where `rng` is given. The embedding is taken before any ReLU."""
        readouts = [] if joined is None else [joined]
        for block, rate in zip(self.blocks, self.architecture.graph_dropout, strict=True):
            if rng and rate and self.architecture.removes_nodes:
                x, batch = _without_nodes(x, batch, rate, rng)
            elif rng and rate:
                batch = _thinned(batch, rate, rng)
            x, batch, means = block(x, batch)
            if self.architecture.max_readout:
                readouts.append(layers.graph_max(x, batch.starts))
            readouts.append(means)
        hidden = embedding = torch.cat(readouts, dim=1)
        is_linear = self.architecture.linear_mlp
        hidden = hidden if is_linear else self._dropout(hidden, rng)
        for layer in self.mlp:
            embedding = layer(hidden)
            hidden = self._dropout(embedding if is_linear else embedding.relu(), rng)
        return self.head(hidden)[:, 0], embedding

    def _dropout(self, x: Tensor, rng: np.random.Generator | None) -> Tensor:
        rate = self.architecture.dropout
        if rng is None or not rate:
            return x
        return x * torch.as_tensor(rng.random(x.shape) >= rate, device=x.device) / (1 - rate)


def _thinned(batch: Batch, rate: float, rng: np.random.Generator) -> Batch:
    """Node dropout, which cuts a node's edges, and edge dropout."""
    n_nodes = len(batch.nodes)
    number = np.where(
        rng.random(n_nodes, np.float32) < rate, -1, np.arange(n_nodes, dtype=np.int32)
    )
    alive = rng.random(len(batch.pairs), np.float32) >= rate
    pairs, weight = kernels.surviving_edges(batch.pairs, batch.weight, number, alive)
    return replace(batch, pairs=pairs, weight=weight)


def _without_nodes(
    x: Tensor, batch: Batch, rate: float, rng: np.random.Generator
) -> tuple[Tensor, Batch]:
    """The authors' dropout. They drop each direction of an edge and then mirror what is left, so
    an edge goes at the rate's square. A graph that would lose all its nodes keeps them.
    """
    kept = rng.random(len(batch.nodes), np.float32) >= rate
    kept |= np.repeat(~np.logical_or.reduceat(kept, batch.starts[:-1]), np.diff(batch.starts))
    alive = rng.random(len(batch.pairs), np.float32) >= rate**2
    rows = torch.as_tensor(np.flatnonzero(kept), device=x.device)
    return x.index_select(0, rows), _pooled(batch, kept, alive)


def _pooled(batch: Batch, kept: np.ndarray, alive: np.ndarray | None = None) -> Batch:
    count = np.cumsum(kept, dtype=np.int32)
    alive = np.ones(len(batch.pairs), bool) if alive is None else alive
    edges = kernels.surviving_edges(batch.pairs, batch.weight, count * kept - 1, alive)
    return Batch(batch.nodes[kept], np.r_[0, count[batch.starts[1:] - 1]].astype(np.int64), *edges)
