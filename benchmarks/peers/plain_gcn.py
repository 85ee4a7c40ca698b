"""The paper's network as one would write it in PyTorch Geometric: GCNConv on an edge list.

It runs in the project's own environment, where benchmarks time it and tests compare against it.
"""

from itertools import pairwise

import torch
from captum.attr import IntegratedGradients
from torch_geometric.nn import GCNConv, global_mean_pool


class PlainGcn(torch.nn.Module):
    def __init__(self, n_labels, width, layers, n_classes):
        super().__init__()
        widths = [n_labels] + [width] * layers
        self.layers = torch.nn.ModuleList(GCNConv(*sizes) for sizes in pairwise(widths))
        self.hidden = torch.nn.Linear(width, width)
        self.output = torch.nn.Linear(width, n_classes)

    def forward(self, x, edge_index, edge_weight=None):
        for layer in self.layers:
            x = layer(x, edge_index, edge_weight).relu()
        return self.output(self.hidden(global_mean_pool(x, None)).relu()).log_softmax(1)


def plain_inputs(graph):
    """One-hot labels, and each edge in both directions."""
    pairs = torch.tensor(graph.pairs(), dtype=torch.long).T
    x = torch.eye(len(graph.labels))[torch.tensor(graph.label, dtype=torch.long)]
    return x, torch.cat([pairs, pairs.flip(0)], dim=1)


def plain_attributions(model, x, edge_index, points):
    """Of the log-odds of class 1 to each undirected edge: the sum over its two directions."""

    def log_odds(weights):
        logs = model(x, edge_index, weights[0])
        return logs[:, 1] - logs[:, 0]

    ones = torch.ones(1, edge_index.shape[1])
    directed = IntegratedGradients(log_odds).attribute(ones, n_steps=points, internal_batch_size=1)
    return directed.view(2, -1).sum(0).detach().numpy()
