"""HiGINE on the lung_mif cohort: its graphs, one training step, and the whole command."""

import numpy as np
import torch

from benchmarks.cell_cohorts import SURVIVAL_FLAGS, write_cells
from benchmarks.harness import Row, seconds
from benchmarks.peers.higine_pyg import PlainNetwork, pyg_inputs
from cellecm_core import load_study, survival_curves
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.node_features import cell_features
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.recipes import PAPER_IMC
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.analyses.survival.training import Examples
from cellecm_core.analyses.survival.windows import build_windows
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.plotting.style import Style

PAPER = WindowSettings(preset="paper")
LUNG = ["--time", "time_days", "--event", "event=1", "--threshold", "1825", "--stage", "stage=1"]
LUNG += ["--covariates", "age,sex", "--folds", "fold"]
# Measured once on two cores. The authors' code is not run here.
AUTHORS = "HiGINE's own code, recorded earlier"
AUTHORS_GRAPHS_S = 228


def measure(bench):
    folder = bench.real_data / "lung_mif"
    study = load_study(folder)
    yield graphs_row(study)
    yield step_row(study, bench.seed)
    yield covariate_row(study)
    small = write_cells(bench.scratch / "compiling-survival", bench.seed, 20, 200)
    for run in (bench.command, bench.released):
        run("survival", small, *SURVIVAL_FLAGS, "--folds", "2")
    old = bench.released("survival", folder, *LUNG)
    with bench.cold():
        curves = bench.command("survival", folder, *LUNG, "--no-train")
        first, again = (bench.command("survival", folder, *LUNG) for _ in range(2))
    yield Row("Kaplan-Meier curves of lung_mif, command", curves.seconds)
    work = "All survival models on lung_mif, default preset, command"
    yield Row(work, first.seconds, "0.1.0", old.seconds, "2x")
    yield Row("The same, peak memory", first.peak_gb, "0.1.0", old.peak_gb, "under 2 GB", "GB")
    yield Row("The same, cached", again.seconds)
    many = write_cells(bench.scratch / "patients", bench.seed, 1000, 1000)
    with bench.cold():
        usage = bench.command("survival", many, *SURVIVAL_FLAGS)
    yield Row("All survival models on 1,000 patients of 1,000 cells, command", usage.seconds)


def graphs_row(study):
    def every_graph():
        graphs = build_windows(study, PAPER, list(study.rois)).graphs
        map_tasks(
            lambda chunk: len(graphs.batch(chunk).pairs), graphs.chunks(np.arange(len(graphs)))
        )

    work = "Windows and graphs of lung_mif, paper preset"
    return Row(work, seconds(every_graph, 3), AUTHORS, AUTHORS_GRAPHS_S, "under 2.3 s")


def covariate_row(study):
    choices = iter([(), ("age",), ("sex",), ("age", "sex")])

    def redraw():
        grouped = survival_curves(study, stage="stage=1", covariates=next(choices))
        grouped_chart(grouped, Style(study))

    redraw()
    work = "Curves of lung_mif and their chart, after a change of covariates"
    return Row(work, seconds(redraw, 3), target="under 0.5 s")


def step_row(study, seed):
    """Ours includes cutting out the batch; PyG is handed it ready."""
    subjects, recipe = read_outcomes(study).patients.index, PAPER_IMC.window
    source = Tissue(study, subjects, PAPER, cell_features(study, ()), None).window_graphs
    examples, rng = Examples(source), np.random.default_rng(seed)
    graphs = rng.choice(len(source.graphs), recipe.batch, replace=False)
    labels = torch.as_tensor(rng.random(recipe.batch) < 0.5).float()
    ours = examples.network(recipe, rng)
    theirs = PlainNetwork(ours)
    x, *structure = pyg_inputs(source.features, source.graphs.batch(graphs))

    def timed(network, forward):
        optimiser = torch.optim.AdamW(network.parameters(), recipe.rate, weight_decay=recipe.decay)

        def step():
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(forward(), labels).backward()
            optimiser.step()

        step()
        return seconds(step, 7)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    own = timed(ours, lambda: examples.run(ours, graphs, rng, recipe.noise)[0])
    plain = timed(theirs, lambda: theirs(x + recipe.noise * torch.randn_like(x), *structure))
    torch.set_num_threads(threads)
    return Row("A paper training step of 128 windows, one thread", own, "plain PyG", plain, "2x")
