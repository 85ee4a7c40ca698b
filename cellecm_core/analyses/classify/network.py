"""The two graph convolutional networks: the paper's, and the quick preset's."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from cellecm_core.analyses.classify.batch import Batch, GraphBatch, PieceBatch, batches_of
from cellecm_core.analyses.classify.pieces import PiecedGraph
from cellecm_core.analyses.classify.settings import Architecture

# Brings counts of edges to the scale of the sums over nodes.
EDGES_PER_NODE = 5


class _Weights(nn.Module):
    """Those of a `GCNConv`. The quick kernels need no more, and its library loads for seconds."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.bias, self.lin = nn.Parameter(torch.empty(n_out)), nn.Linear(n_in, n_out, bias=False)


class Network(nn.Module):
    """GCN layers with ReLU on one-hot labels. `forward` gives (graph, class) log-probabilities."""

    def __init__(self, architecture: Architecture, n_labels: int, device: str) -> None:
        super().__init__()
        self.architecture, self.device = architecture, device
        self.in_pieces = architecture.is_quick and device == "cpu"
        if self.in_pieces:
            layer = _Weights
        else:
            from torch_geometric.nn import GCNConv as layer  # type: ignore[no-redef]
        widths = [n_labels, *[architecture.width] * architecture.layers]
        self.layers = nn.ModuleList(layer(*sizes) for sizes in pairwise(widths))
        # Folds train side by side in threads, where torch's global generator is not repeatable.
        self.generator = torch.Generator()

    def batches(self, graphs: Sequence[PiecedGraph]) -> Sequence[Batch]:
        return [PieceBatch(graphs)] if self.in_pieces else batches_of(graphs, self.device)

    @torch.no_grad()
    def log_probabilities(self, batches: Sequence[Batch]) -> torch.Tensor:
        self.eval()
        return torch.cat([self(batch) for batch in batches])

    def probabilities(self, graph: PiecedGraph) -> np.ndarray:
        return self.log_probabilities(self.batches([graph]))[0].double().exp().cpu().numpy()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


class PaperNetwork(Network):
    """Global pooling of the last layer; then linear, ReLU, dropout, linear."""

    def __init__(
        self, architecture: Architecture, n_labels: int, n_classes: int, device: str
    ) -> None:
        super().__init__(architecture, n_labels, device)
        self.hidden = nn.Linear(architecture.width, architecture.width)
        self.output = nn.Linear(architecture.width, n_classes)

    def forward(self, batch: GraphBatch) -> torch.Tensor:
        pool = torch.amax if self.architecture.readout == "max" else torch.mean
        pooled = [
            pool(rows, 0) if len(rows) else rows.sum(0)
            for rows in batch.own_rows(batch.layer_outputs(self.layers)[-1])
        ]
        hidden = self.hidden(torch.stack(pooled)).relu()
        if self.training:
            kept = torch.rand(hidden.shape, generator=self.generator) >= self.architecture.dropout
            hidden = hidden * kept.to(hidden.device) / (1 - self.architecture.dropout)
        return self.output(hidden).log_softmax(1)


class QuickNetwork(Network):
    """Pools each label on its own, so that 50 rare cells are not drowned by 19,000 other nodes."""

    def __init__(
        self, architecture: Architecture, n_labels: int, n_classes: int, device: str
    ) -> None:
        super().__init__(architecture, n_labels, device)
        pooled = n_labels * architecture.layers * architecture.width
        self.readout_sizes = [pooled, n_labels * (n_labels + 1) // 2, n_labels]
        self.output = nn.Linear(sum(self.readout_sizes), n_classes)
        self.register_buffer("centre", torch.zeros(sum(self.readout_sizes)))

    def readout(self, batch: Batch) -> torch.Tensor:
        """(graph, feature): every layer summed by label, the contacts, and the label shares."""
        sums = batch.label_sums(self.layers)
        if self.architecture.readout == "neighbours":
            alone = [torch.eye(batch.n_labels, device=self.device)]
            for layer in self.layers:
                alone.append((layer.lin(alone[-1]) + layer.bias).relu())
            sums = sums - batch.counts[:, None, :, None] * torch.stack(alone[1:])
        pooled = sums.flatten(1).float() / batch.sizes
        return torch.cat([pooled, batch.contacts / EDGES_PER_NODE, batch.shares], dim=1)

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.output(self.readout(batch) - self.centre).log_softmax(1)


def new_network(
    architecture: Architecture, n_labels: int, n_classes: int, seed: int, device: str = "cpu"
) -> Network:
    kind = QuickNetwork if architecture.is_quick else PaperNetwork
    network = kind(architecture, n_labels, n_classes, device)
    network.generator.manual_seed(seed)
    for tensor in network.parameters():
        if tensor.dim() == 2:
            nn.init.kaiming_normal_(tensor, generator=network.generator)
        else:
            nn.init.zeros_(tensor)
    return network.to(device)


def stored_network(
    architecture: Architecture, arrays: Mapping[str, np.ndarray], n_labels: int, n_classes: int
) -> Network:
    """On the CPU, wherever it was trained."""
    network = new_network(architecture, n_labels, n_classes, 0)
    network.load_arrays(arrays)
    return network.requires_grad_(False).eval()
