"""The GCN beside plain GCNConv, and cross-validation from Python, the command and the page."""

import time

import torch
from torch.nn.functional import nll_loss

from benchmarks.harness import Row, seconds
from benchmarks.peers.plain_gcn import PlainGcn, plain_attributions, plain_inputs
from cellecm_core import build_graphs, classify, load_study
from cellecm_core.analyses.classify.batch import GraphBatch
from cellecm_core.analyses.classify.explain import PATH_POINTS, Evidence
from cellecm_core.analyses.classify.network import new_network, one_thread_per_task
from cellecm_core.analyses.classify.settings import Architecture
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard


def measure(bench):
    study = load_study(bench.paper_scale)
    with one_thread_per_task():
        yield from against_gcnconv(build_graphs(study).rois[study.rois[0]])
    with bench.cold():
        ours = seconds(lambda: classify(load_study(bench.paper_scale)))
        yield Row("Cross-validate and explain, paper scale, Python", ours, target="about 60 s")
    with bench.cold():
        usage = bench.command("classify", bench.paper_scale, "--save-model", "timed")
        yield Row("The same as a whole command", usage.seconds, target="about 60 s")
        yield Row("Its memory", usage.peak_gb, unit="GB")
        yield Row("The same command again", bench.command("classify", bench.paper_scale).seconds)
        usage = bench.command("predict", bench.paper_scale, "--model", "timed")
        yield Row("Predict, paper scale, whole command", usage.seconds)
    if (breast := bench.real_data / "breast_mibi").exists():
        with bench.cold():
            usage = bench.command("classify", breast, "--target", "diseased")
            yield Row("Classify breast MIBI, whole command", usage.seconds, target="under 120 s")
    yield from _page(bench)


def against_gcnconv(graph, timer=seconds):
    """Three layers of 64 on one ROI, with one thread each."""
    n_labels, truth = len(graph.labels), torch.tensor([1])
    ours = new_network(Architecture(readout="mean", width=64), n_labels, 2, seed=0)
    plain = PlainGcn(n_labels, 64, 3, 2)
    plain.load_state_dict(ours.state_dict())
    batch, inputs = GraphBatch([graph]), plain_inputs(graph)

    def step_seconds(network, *arguments):
        optimiser = torch.optim.Adam(network.parameters())

        def step():
            optimiser.zero_grad()
            nll_loss(network(*arguments), truth).backward()
            optimiser.step()

        step()
        return timer(step, repeats=7)

    own, theirs = step_seconds(ours, batch), step_seconds(plain, *inputs)
    yield Row(f"Training step, {graph.n_nodes:,} nodes", own, "GCNConv", theirs, "10x")
    ours.eval().requires_grad_(False)
    plain.requires_grad_(False)
    own = timer(lambda: Evidence(ours, GraphBatch([graph])).integrated_gradients(1), repeats=3)
    theirs = timer(lambda: plain_attributions(plain, *inputs, PATH_POINTS[0]))
    yield Row("Integrated Gradients, same ROI", own, "GCNConv", theirs, "5x")


def _page(bench):
    with bench.cold() as home, dashboard.chromium() as browser, dashboard.serving(home) as address:
        saved = save_study(Workspace.default(), bench.paper_scale, ImportOptions())
        tab = dashboard.new_tab(browser)
        tab.goto(f"{address}/classify?study={saved.id}")
        tab.wait_for_selector("canvas[data-paints]")
        dashboard.settle(tab)
        explained = tab.get_by_text("red ones speak")
        started = time.perf_counter()
        tab.get_by_test_id("stBaseButton-primary").filter(has_text="Train").click()
        explained.wait_for()
        yield Row("Train to explanation, page", time.perf_counter() - started, target="about 60 s")
        dashboard.settle(tab)
        dashboard.go_to(tab, "Graph")
        started = time.perf_counter()
        tab.get_by_test_id("stTopNavLink").filter(has_text="Classify").first.click()
        explained.wait_for()
        yield Row("Revisit the Classify page", time.perf_counter() - started, target="under 1 s")
