"""The GCN beside plain GCNConv, and cross-validation by the command and on the page."""

import time

import torch
from torch.nn.functional import nll_loss

from benchmarks.cell_cohorts import write_cells
from benchmarks.harness import Row, seconds
from benchmarks.peers.plain_gcn import PlainGcn, plain_attributions, plain_inputs
from cellecm_core import build_graphs, load_study
from cellecm_core.analyses.classify.batch import GraphBatch
from cellecm_core.analyses.classify.evidence import Evidence
from cellecm_core.analyses.classify.explain import PATH_POINTS
from cellecm_core.analyses.classify.network import new_network
from cellecm_core.analyses.classify.pieces import in_pieces
from cellecm_core.analyses.classify.settings import Architecture
from cellecm_core.engine.torch_training import one_thread_per_task
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard


def measure(bench):
    study = load_study(bench.paper_scale)
    with one_thread_per_task():
        yield from against_gcnconv(build_graphs(study).rois[study.rois[0]])
    small = write_cells(bench.scratch / "compiling", bench.seed, 6, 200)
    for run in (bench.command, bench.released):
        run("classify", small, "--target", "condition", "--epochs", "1")
    with bench.cold():
        ours = bench.command("classify", bench.paper_scale, "--repeats", "1")
    old = bench.released("classify", bench.paper_scale)
    yield Row("Classify and explain, paper scale, one split", ours.seconds, "0.1.0", old.seconds)
    with bench.cold():
        words = ["classify", bench.paper_scale, "--repeats", "5"]
        usage = bench.command(*words, "--save-model", "timed")
        yield Row("The same with five repeats of the split", usage.seconds, target="under 25 s")
        yield Row("Its memory", usage.peak_gb, unit="GB")
        yield Row("The same command again", bench.command(*words).seconds)
        usage = bench.command("predict", bench.paper_scale, "--model", "timed")
        yield Row("Predict, paper scale, whole command", usage.seconds)
    yield from _many_rois(bench)
    if (breast := bench.real_data / "breast_mibi").exists():
        with bench.cold():
            usage = bench.command("classify", breast, "--target", "diseased")
            yield Row("Classify breast MIBI, whole command", usage.seconds, target="under 120 s")
    yield from _page(bench)


def _many_rois(bench):
    """The released commit takes minutes for 400, so it runs beside a fifth of them."""
    for n_rois in (400, 80):
        folder = write_cells(bench.scratch / f"rois-{n_rois}", bench.seed, n_rois, 1000, 4)
        words, work = ["classify", folder, "--target", "condition"], f"{n_rois} ROIs of 1,000 cells"
        with bench.cold():
            ours = bench.command(*words).seconds
        if n_rois == 400:
            yield Row(f"{work} in 4 classes, explained, three repeats", ours, target="under 60 s")
        else:
            yield Row(f"{work}, the same", ours, "0.1.0, one split", bench.released(*words).seconds)


def against_gcnconv(graph, timer=seconds):
    """The paper preset's three layers of 64 on one ROI, with one thread each."""
    n_labels, truth = len(graph.labels), torch.tensor([1])
    ours = new_network(Architecture(readout="mean", width=64), n_labels, 2, seed=0)
    plain = PlainGcn(n_labels, 64, 3, 2)
    plain.load_state_dict(ours.state_dict())
    batch, inputs = GraphBatch([in_pieces(graph, 3)]), plain_inputs(graph)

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
    own = timer(
        lambda: Evidence(ours, in_pieces(graph, 3)).integrated_gradients(1, PATH_POINTS[0]),
        repeats=3,
    )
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
