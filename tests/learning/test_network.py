"""Our kernels against PyTorch Geometric's own message passing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients

from benchmarks.peers.plain_gcn import PlainGcn, plain_attributions, plain_inputs
from cellecm_core import build_graphs
from cellecm_core.analyses.classify import batch as batches
from cellecm_core.analyses.classify.batch import GraphBatch, PieceBatch
from cellecm_core.analyses.classify.evidence import Evidence
from cellecm_core.analyses.classify.inputs import graph_part
from cellecm_core.analyses.classify.network import new_network
from cellecm_core.analyses.classify.pieces import in_pieces
from cellecm_core.analyses.classify.quick_training import RIDGE, SPREAD_FLOOR, RidgeHead
from cellecm_core.analyses.classify.settings import Architecture
from cellecm_core.analyses.classify.training import Examples
from cellecm_core.engine.torch_training import AdamW
from cellecm_core.graph.edge_types import edge_type_codes


def network_for(graph, readout, n_classes=2):
    width = 8 if readout in ("mean", "max") else 16
    network = new_network(
        Architecture(readout=readout, width=width), len(graph.labels), n_classes, 1
    )
    for layer in network.layers:
        torch.nn.init.normal_(layer.bias, 0, 0.1, generator=network.generator)
    return network.eval()


def with_gcnconv(network, graph):
    """The quick network as it is built for a GPU."""
    kind, n_classes = type(network), len(network.output.bias)
    twin = kind(network.architecture, len(graph.labels), n_classes, "cuda")
    twin.load_state_dict(network.state_dict())
    twin.device = "cpu"
    return twin.eval()


def pieced(*graphs):
    return [in_pieces(graph, 3) for graph in graphs]


def plain_twin(network, graph):
    plain = PlainGcn(len(graph.labels), 8, 3, 2)
    plain.load_state_dict(network.state_dict())
    return plain


def assert_close(ours, theirs):
    ours, theirs = (torch.as_tensor(values).detach().numpy() for values in (ours, theirs))
    assert np.abs(theirs).max() > 0
    np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())


def test_outputs_and_gradients_equal_plain_gcnconv(lung_graph):
    network = network_for(lung_graph, "mean")
    plain = plain_twin(network, lung_graph)
    ours, theirs = network(GraphBatch(pieced(lung_graph))), plain(*plain_inputs(lung_graph))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    ours[0, 1].backward()
    theirs[0, 1].backward()
    for own, other in zip(network.parameters(), plain.parameters(), strict=True):
        assert_close(own.grad, other.grad)


def test_integrated_gradients_equal_plain_gcnconv_with_both_directions_summed(lung_graph):
    network = network_for(lung_graph, "mean")
    theirs = plain_attributions(plain_twin(network, lung_graph), *plain_inputs(lung_graph), 5)
    assert_close(Evidence(network, *pieced(lung_graph)).integrated_gradients(1, 5), theirs)


@pytest.mark.parametrize("readout", ["mean", "max"])
def test_the_kernels_agree_with_the_path_that_a_gpu_takes(lung, readout):
    graphs = list(build_graphs(lung).rois.values())[:2]
    network, found = network_for(graphs[0], readout), []
    for edge_list in (False, True):
        batch = GraphBatch(pieced(*graphs), edge_list=edge_list)
        weights = torch.linspace(0.1, 1, batch.n_edges, requires_grad=True)
        output = network(batch.weighted(weights))
        wanted = [weights, network.layers[0].lin.weight]
        found.append([output, *torch.autograd.grad(output[:, 1].sum(), wanted)])
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize(("readout", "kept_nodes"), [("labels", 10**6), ("neighbours", 0)])
def test_the_quick_kernels_agree_with_gcnconv(lung, readout, kept_nodes, monkeypatch):
    monkeypatch.setattr(batches, "_KEPT_NODES", kept_nodes)
    graphs = list(build_graphs(lung).rois.values())[:2]
    network, found = network_for(graphs[0], readout), []
    for own, batch in [
        (network, PieceBatch(pieced(*graphs))),
        (with_gcnconv(network, graphs[0]), GraphBatch(pieced(*graphs), edge_list=True)),
    ]:
        loss = own(batch)[:, 1].sum()
        found.append([*torch.autograd.grad(loss, own.layers.parameters()), own.readout(batch)])
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs)


def test_the_quick_attributions_equal_captums_through_gcnconv(lung_graph):
    network, graphs = network_for(lung_graph, "labels", n_classes=3), pieced(lung_graph)
    twin, batch = with_gcnconv(network, lung_graph), GraphBatch(graphs, edge_list=True)
    edge_type = torch.tensor(edge_type_codes(lung_graph.label, lung_graph.pairs()))

    def evidence(weights):
        own = batch.weighted(weights[0])
        own.contacts = torch.zeros_like(own.contacts).index_add(1, edge_type, weights) / own.sizes
        return twin(own) @ torch.tensor([-0.5, 1, -0.5])

    ones = torch.ones(1, len(edge_type))
    theirs = IntegratedGradients(evidence).attribute(ones, n_steps=5, internal_batch_size=1)[0]
    ours = Evidence(network, *graphs)
    assert_close(ours.integrated_gradients(1, 5), theirs)
    ones[0, ::3] = 0
    assert_close(ours.without(slice(None, None, 3))[1], evidence(ones))


def test_a_graph_scores_the_same_alone_and_in_a_batch(lung):
    graphs = list(build_graphs(lung).rois.values())[:3]
    for readout in ("labels", "max"):
        network = network_for(graphs[0], readout)
        together = network.log_probabilities(network.batches(pieced(*graphs))).exp()
        assert_close(together, np.array([network.probabilities(one) for one in pieced(*graphs)]))


def test_the_optimiser_is_torchs_adamw():
    ours, theirs = (torch.linspace(-1, 2, 7, requires_grad=True) for _ in range(2))
    own, other = AdamW([ours], decay=0.3), torch.optim.AdamW([theirs], 0.1, weight_decay=0.3)
    for _ in range(5):
        other.zero_grad()
        (ours.sin() + theirs.sin()).sum().backward()
        own.step(0.1)
        other.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("edge_list", [False, True])
def test_cell_ecm_edges_carry_messages_both_ways(lung_graph, edge_list):
    graph = graph_part(lung_graph, "cell-ecm")
    network = network_for(graph, "mean")
    cell, patch = graph.pairs()[0]

    def first_layer(changed=None):
        label = graph.label.copy()
        if changed is not None:
            label[changed] = (label[changed] + 1) % len(graph.labels)
        batch = GraphBatch(pieced(replace(graph, label=label)), edge_list=edge_list)
        ends = batch.pairs[batch.edges == 0][0]
        return batch.convolve(network.layers[0], None)[ends]

    assert not torch.allclose(first_layer()[0], first_layer(patch)[0])
    assert not torch.allclose(first_layer()[1], first_layer(cell)[1])


def test_the_closed_form_equals_refitting_without_each_subject(lung_graph):
    network = network_for(lung_graph, "labels")
    features = np.random.default_rng(0).normal(size=(9, len(network.centre)))
    subject, truth = np.array([0, 0, 1, 2, 2, 2, 3, 4, 5]), np.array([0, 0, 0, 1, 1, 0, 1, 1, 1])
    examples = Examples([], subject, truth, 2)
    errors = RidgeHead(examples).fit(torch.tensor(features), network).numpy()

    rows = (features - features.mean(0)) / (features.std(0) + SPREAD_FLOOR * features.std(0).mean())
    rows = np.column_stack([rows / np.sqrt(np.square(rows).sum(1).mean()), np.ones(9)])
    weights, wanted = 9 * examples.balancing_weights(), np.eye(2)[truth] - 0.5
    for one in set(subject):
        kept = subject != one
        weighted = rows[kept].T * weights[kept]
        normal = weighted @ rows[kept] + RIDGE * np.eye(rows.shape[1])
        fitted = rows[~kept] @ np.linalg.solve(normal, weighted @ wanted[kept])
        np.testing.assert_allclose(errors[~kept], wanted[~kept] - fitted, atol=1e-7)
