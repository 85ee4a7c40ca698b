"""The two graph convolutional networks: the paper's, and the quick preset's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch_geometric.nn import GCNConv

from cellecm_core.analyses.classify.batch import GraphBatch, best_device
from cellecm_core.analyses.classify.settings import Architecture

_EDGES_PER_NODE = 5


class Network(nn.Module):
    """GCN layers with ReLU on one-hot labels. `forward` gives (graph, class) log-probabilities."""

    def __init__(self, architecture: Architecture, n_labels: int) -> None:
        super().__init__()
        self.architecture = architecture
        widths = [n_labels, *[architecture.width] * architecture.layers]
        self.layers = nn.ModuleList(GCNConv(*sizes) for sizes in pairwise(widths))
        # Folds train side by side in threads, where torch's global generator is not repeatable.
        self.generator = torch.Generator()

    def layer_outputs(self, batch: GraphBatch) -> list[torch.Tensor]:
        outputs: list[torch.Tensor] = []
        for layer in self.layers:
            outputs.append(batch.convolve(layer, outputs[-1] if outputs else None).relu_())
        return outputs

    @torch.no_grad()
    def log_probabilities(self, batches: Sequence[GraphBatch]) -> torch.Tensor:
        self.eval()
        return torch.cat([self(batch) for batch in batches])

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


class PaperNetwork(Network):
    """Global pooling of the last layer; then linear, ReLU, dropout, linear."""

    def __init__(self, architecture: Architecture, n_labels: int, n_classes: int) -> None:
        super().__init__(architecture, n_labels)
        self.hidden = nn.Linear(architecture.width, architecture.width)
        self.output = nn.Linear(architecture.width, n_classes)

    def forward(self, batch: GraphBatch) -> torch.Tensor:
        pool = torch.amax if self.architecture.readout == "max" else torch.mean
        pooled = [
            pool(rows, 0) if len(rows) else rows.sum(0)
            for rows in self.layer_outputs(batch)[-1].split(batch.node_counts)
        ]
        hidden = self.hidden(torch.stack(pooled)).relu()
        if self.training:
            kept = torch.rand(hidden.shape, generator=self.generator) >= self.architecture.dropout
            hidden = hidden * kept.to(hidden.device) / (1 - self.architecture.dropout)
        return self.output(hidden).log_softmax(1)


class QuickNetwork(Network):
    """Pools each label on its own, so that 50 rare cells are not drowned by 19,000 other nodes."""

    def __init__(self, architecture: Architecture, n_labels: int, n_classes: int) -> None:
        super().__init__(architecture, n_labels)
        pooled = n_labels * architecture.layers * architecture.width
        n_features = pooled + n_labels * (n_labels + 1) // 2 + n_labels
        self.output = nn.Linear(n_features, n_classes)
        self.register_buffer("centre", torch.zeros(n_features))

    def readout(self, batch: GraphBatch) -> torch.Tensor:
        """(graph, feature): every layer summed by label, the contacts, and the label shares."""
        outputs = self.layer_outputs(batch)
        if self.architecture.readout == "neighbours":
            alone = torch.eye(batch.n_labels, device=batch.device)
            for number, layer in enumerate(self.layers):
                alone = (layer.lin(alone) + layer.bias).relu()
                outputs[number] = outputs[number] - batch.one_hot @ alone
        sums = [batch.label_sums(rows).flatten(1) for rows in outputs]
        # Counts of edges are brought to the scale of the sums over nodes.
        counted = torch.cat([*sums, batch.contacts / _EDGES_PER_NODE], dim=1)
        return torch.cat([counted / batch.sizes, batch.shares], dim=1)

    def forward(self, batch: GraphBatch) -> torch.Tensor:
        return self.output(self.readout(batch) - self.centre).log_softmax(1)


def new_network(architecture: Architecture, n_labels: int, n_classes: int, seed: int) -> Network:
    kind = PaperNetwork if architecture.readout in ("mean", "max") else QuickNetwork
    network = kind(architecture, n_labels, n_classes)
    network.generator.manual_seed(seed)
    for tensor in network.parameters():
        if tensor.dim() == 2:
            nn.init.kaiming_normal_(tensor, generator=network.generator)
        else:
            nn.init.zeros_(tensor)
    return network.to(best_device())


@contextmanager
def one_thread_per_task() -> Iterator[None]:
    """Tasks already fill the cores, and one thread each keeps sums independent of their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
