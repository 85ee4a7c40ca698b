"""Our kernels against PyTorch Geometric's own message passing."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.peers.plain_gcn import PlainGcn, plain_attributions, plain_inputs
from cellecm_core import build_graphs
from cellecm_core.analyses.classify.batch import GraphBatch
from cellecm_core.analyses.classify.explain import Evidence
from cellecm_core.analyses.classify.inputs import graph_part
from cellecm_core.analyses.classify.network import new_network
from cellecm_core.analyses.classify.quick_training import RIDGE, SPREAD_FLOOR, RidgeHead
from cellecm_core.analyses.classify.settings import Architecture
from cellecm_core.analyses.classify.training import Examples


def network_for(graph, readout):
    network = new_network(Architecture(readout=readout, width=8), len(graph.labels), 2, seed=1)
    for layer in network.layers:
        torch.nn.init.normal_(layer.bias, 0, 0.1, generator=network.generator)
    return network.eval()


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
    ours, theirs = network(GraphBatch([lung_graph])), plain(*plain_inputs(lung_graph))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)
    ours[0, 1].backward()
    theirs[0, 1].backward()
    for own, other in zip(network.parameters(), plain.parameters(), strict=True):
        assert_close(own.grad, other.grad)


def test_integrated_gradients_equal_plain_gcnconv_with_both_directions_summed(lung_graph):
    network = network_for(lung_graph, "mean")
    theirs = plain_attributions(plain_twin(network, lung_graph), *plain_inputs(lung_graph), 5)
    assert_close(Evidence(network, GraphBatch([lung_graph])).integrated_gradients(1, 5), theirs)


@pytest.mark.parametrize("readout", ["labels", "neighbours", "mean", "max"])
def test_the_kernels_agree_with_the_path_that_a_gpu_takes(lung, readout):
    graphs = list(build_graphs(lung).rois.values())[:2]
    network, found = network_for(graphs[0], readout), []
    for edge_list in (False, True):
        batch = GraphBatch(graphs, edge_list)
        weights = torch.linspace(0.1, 1, len(batch.pairs), requires_grad=True)
        output = network(batch.weighted(weights))
        wanted = [weights, network.layers[0].lin.weight]
        found.append([output, *torch.autograd.grad(output[:, 1].sum(), wanted)])
    for ours, theirs in zip(*found, strict=True):
        assert_close(ours, theirs)


def test_a_graph_scores_the_same_alone_and_in_a_batch(lung):
    graphs = list(build_graphs(lung).rois.values())[:3]
    network = network_for(graphs[0], "labels")
    alone = network.log_probabilities([GraphBatch([graph]) for graph in graphs])
    assert_close(network.log_probabilities([GraphBatch(graphs)]), alone)


@pytest.mark.parametrize("edge_list", [False, True])
def test_cell_ecm_edges_carry_messages_both_ways(lung_graph, edge_list):
    graph = graph_part(lung_graph, "cell-ecm")
    network = network_for(graph, "labels")
    cell, patch = graph.pairs()[0]

    def first_layer(changed=None):
        label = graph.label.copy()
        if changed is not None:
            label[changed] = (label[changed] + 1) % len(graph.labels)
        batch = GraphBatch([replace(graph, label=label)], edge_list)
        return batch.convolve(network.layers[0], None)

    assert not torch.allclose(first_layer()[cell], first_layer(patch)[cell])
    assert not torch.allclose(first_layer()[patch], first_layer(cell)[patch])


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
