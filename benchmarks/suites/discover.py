"""From files to findings, a new comparison, ten times the ROIs, and the Cox screen."""

import numpy as np
import pandas as pd

from benchmarks.discover_calibration import healthy_mice, in_two_arms
from benchmarks.harness import Row, seconds
from cellecm_core.analyses.discover.find import discover
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.stats.cox_screen import cox_screen
from cellecm_core.workspace.studies import load_study

FEATURES, PATIENTS, LOOPED = 5000, 153, 100


def measure(bench):
    crc = bench.real_data / "crc_codex"
    bench.command("discover", bench.simulated("demo"))  # Compiles the kernels.
    for name, words in (
        ("paper scale", [bench.paper_scale]),
        ("crc_codex", [crc, "--by", "immune_pattern"]),
    ):
        with bench.cold():
            usage = bench.command("discover", *words)
        yield Row(f"`cellecm discover`, from files: {name}", usage.seconds, target="under 5 s")

    study = load_study(crc)
    discover(study, by="immune_pattern")
    for name, question in (
        ("other groups", {"by": "Sex"}),
        ("a number, with a covariate", {"by": "Age", "covariates": ["Sex"]}),
        ("an outcome", {"time": "OS", "event": "OS_Censor=1"}),
    ):
        ours = seconds(lambda question=question: discover(study, **question))
        yield Row(f"A new question on crc_codex: {name}", ours, target="under 0.5 s")

    few, many = (_cold_seconds(bench, rois) for rois in (2, 20))
    yield Row("160 ROIs against 16, from files", many / few, target="at most 11", unit="x")
    yield _screen(bench.seed)


def _cold_seconds(bench, rois_per_mouse):
    """In this process, so that starting Python does not flatter the ratio."""
    study, folder = healthy_mice(bench.seed, 8, rois_per_mouse), bench.scratch / f"{rois_per_mouse}"
    write_simulation(in_two_arms(study, study.design.subject.unique()), folder)
    with bench.cold():
        return seconds(lambda: discover(load_study(folder), by="arm"))


def _screen(seed):
    from lifelines import CoxPHFitter

    rng = np.random.default_rng(seed)
    features, covariates = rng.normal(size=(FEATURES, PATIENTS)), rng.normal(size=(PATIENTS, 2))
    time, event = rng.integers(1, 3000, PATIENTS).astype(float), rng.random(PATIENTS) < 0.6
    table = pd.DataFrame(covariates, columns=["age", "size"]).assign(time=time, event=event)

    def loop():
        for values in features[:LOOPED]:
            CoxPHFitter().fit(table.assign(x=values), "time", "event")

    return Row(
        f"{FEATURES:,} features against survival, {PATIENTS} patients, 2 covariates",
        seconds(lambda: cox_screen(features, time, event, covariates), repeats=3),
        f"lifelines in a loop, from {LOOPED} fits",
        seconds(loop) * FEATURES / LOOPED,
        "100x",
    )
