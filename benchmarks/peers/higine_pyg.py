"""HiGINE's window network in plain PyTorch Geometric: the reference for speed and for results."""

from copy import deepcopy

import torch
from torch import nn
from torch_geometric.nn import GINConv, GINEConv, SAGPooling, global_max_pool, global_mean_pool
from torch_geometric.utils import dropout_edge, dropout_node


class PlainNetwork(nn.Module):
    """Starts with copies of the weights of one of our networks, which must be the paper's."""

    def __init__(self, ours):
        super().__init__()
        ours = deepcopy(ours)
        self.architecture, self.mlp, self.head = ours.architecture, ours.mlp, ours.head
        self.convolutions, self.poolings = nn.ModuleList(), nn.ModuleList()
        for block in ours.blocks:
            convolution = (
                GINEConv(nn.Linear(1, 1), edge_dim=1) if block.edge else GINConv(nn.Identity())
            )
            convolution.nn = nn.Sequential(
                block.first, block.norm, nn.ReLU(), block.second, nn.ReLU()
            )
            convolution.lin = block.edge
            pooling = SAGPooling(block.second.out_features, block.ratio)
            pooling.gnn.lin_root.weight.data = block.attention.weight.data[:1]
            pooling.gnn.lin_rel.weight.data = block.attention.weight.data[1:]
            pooling.gnn.lin_rel.bias = block.attention_bias
            pooling.select.weight.data.fill_(1)  # PyG uses only this weight's sign.
            self.convolutions.append(convolution)
            self.poolings.append(pooling)

    def forward(self, x, edge_index, edge_attr, batch, dropout=True):
        readouts = []
        rates = self.architecture.graph_dropout
        for convolution, pooling, rate in zip(self.convolutions, self.poolings, rates, strict=True):
            if dropout:
                edge_index, kept, nodes = dropout_node(edge_index, rate, len(x), relabel_nodes=True)
                edge_index, kept_again = dropout_edge(edge_index, rate**2)
                x, batch, edge_attr = x[nodes], batch[nodes], edge_attr[kept][kept_again]
            x = (
                convolution(x, edge_index, edge_attr)
                if convolution.lin
                else convolution(x, edge_index)
            )
            x, edge_index, edge_attr, batch, _, _ = pooling(x, edge_index, edge_attr, batch)
            if self.architecture.max_readout:
                readouts.append(global_max_pool(x, batch))
            readouts.append(global_mean_pool(x, batch))
        hidden = torch.cat(readouts, dim=1)
        for linear in self.mlp:
            hidden = nn.functional.dropout(linear(hidden), self.architecture.dropout, dropout)
        return self.head(hidden)[:, 0]


def pyg_inputs(features, batch):
    """x, edge_index, edge_attr and batch for one of our batches."""
    pairs, weight = torch.as_tensor(batch.pairs).long(), torch.as_tensor(batch.weight)
    graph = torch.repeat_interleave(torch.as_tensor(batch.starts).diff())
    edge_index = torch.cat([pairs, pairs.flip(1)]).T.contiguous()
    return (
        torch.as_tensor(features[batch.nodes]).float(),
        edge_index,
        weight.repeat(2)[:, None],
        graph,
    )
