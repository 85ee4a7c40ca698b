from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.peers.higine_pyg import PlainNetwork, pyg_inputs
from cellecm_core.analyses.survival import kernels, layers
from cellecm_core.analyses.survival.network import Network
from cellecm_core.analyses.survival.recipes import DEFAULT, PAPER_IMC
from cellecm_core.analyses.survival.subgraphs import Edges, Subgraphs
from cellecm_core.analyses.survival.training import cox_loss
from cellecm_core.stats.cox import fit_cox


@pytest.mark.parametrize("kernels_used", [True, False])
@pytest.mark.parametrize("edge_weights", [True, False])
@pytest.mark.parametrize("recipe", [PAPER_IMC.window, PAPER_IMC.core])
def test_outputs_and_gradients_equal_pyg(recipe, edge_weights, kernels_used, monkeypatch):
    monkeypatch.setattr(layers, "has_kernels", lambda x: kernels_used)
    rng = np.random.default_rng(0)
    rois = [rng.uniform(0, 90, (size, 2)) for size in (1, 40, 121)]
    parts = [(Edges.within(xy[xy[:, 1].argsort()], 20), [np.arange(len(xy))]) for xy in rois]
    batch, features = Subgraphs.join(parts).batch([2, 0, 1]), rng.normal(size=(162, 4))
    ours = Network(replace(recipe.architecture, edge_weights=edge_weights), 4, rng)
    theirs = PlainNetwork(ours)
    x, *structure = pyg_inputs(features, batch)
    x.requires_grad_()
    own, plain = ours(x, batch)[0], theirs(x, *structure, dropout=False)
    torch.testing.assert_close(own, plain)

    def gradients(score, *modules):
        parameters = [p for module in modules if module for p in module.parameters()]
        return torch.autograd.grad(score.square().sum(), [x, *parameters])

    block, convolution = ours.blocks[0], theirs.convolutions[0]
    expected = gradients(plain, convolution.lin, convolution.nn)
    assert expected[0].abs().max() > 1e-6
    found = gradients(own, block.edge, block.first, block.norm, block.second)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4 * expected[-1].abs().max())
    torch.testing.assert_close(block.norm.running_mean, convolution.nn[1].running_mean)
    torch.testing.assert_close(block.norm.running_var, convolution.nn[1].running_var)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("recipe", [DEFAULT.window, DEFAULT.flat])
def test_the_default_networks_kernels_equal_plain_torch(recipe, training, monkeypatch):
    rng, found = np.random.default_rng(0), []
    xy = rng.uniform(0, 150, (301, 2))
    graphs = Subgraphs.join(
        [(Edges.within(xy[xy[:, 1].argsort()], 20), np.split(np.arange(301), [90]))]
    )
    x = torch.tensor(rng.normal(size=(301, 19)), dtype=torch.float32)
    network = Network(recipe.architecture, 19, rng).train(training)
    for kernels_used in (True, False):
        monkeypatch.setattr(layers, "has_kernels", lambda x, used=kernels_used: used)
        score = network(x, graphs.batch([0, 1]))[0]
        found.append([score, *torch.autograd.grad(score[0], [*network.parameters()])])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-6)


def test_pooling_keeps_the_best_share_of_each_graph_and_breaks_ties_by_order():
    score = np.array([1, 1, 1, 5, 0, 3, 9], np.float32)
    kept = kernels.top_share(score, np.array([0, 3, 4, 7]), 0.5)
    assert np.flatnonzero(kept).tolist() == [0, 1, 3, 5, 6]


def test_the_cox_loss_by_hand():
    # Hazards 2, 1 and 1. The first dies among all three, the last alone; the second is censored.
    loss = cox_loss(torch.tensor([2.0, 1, 1]).log(), np.array([1, 1, 3]), np.array([1, 0, 1], bool))
    assert loss.item() == pytest.approx(-np.log(2 / 4) / 2)


def test_the_cox_loss_and_the_cox_model_agree_under_ties():
    rng = np.random.default_rng(1)
    x, time, event = rng.normal(size=(60, 2)), rng.integers(1, 9, 60), rng.random(60) < 0.7
    model = fit_cox(x, time, event, ridge=0)
    loss = cox_loss(torch.as_tensor(model.risk(x)), time, event)
    assert -loss.item() * event.sum() == pytest.approx(model.log_likelihood)
