"""Survival on 20 slides beside the released commit, which takes minutes; and Classify on six."""

from benchmarks.cell_cohorts import SURVIVAL_FLAGS, write_cells
from benchmarks.harness import Row


def measure(bench):
    small = write_cells(bench.scratch / "few-cells", bench.seed, 20, 200)
    bench.command("survival", small, *SURVIVAL_FLAGS)  # These compile the kernels.
    bench.command("classify", small, "--target", "condition")
    slides = write_cells(bench.scratch / "cell-slides", bench.seed, 20, 400_000)
    with bench.cold():
        six = ["--leave-out", ",".join(f"roi{number:04}" for number in range(6, 20))]
        usage = bench.command("classify", slides, "--target", "condition", *six)
        yield Row("Classify and explain 6 slides of 400,000 cells, command", usage.seconds)
        yield Row("The same, peak memory", usage.peak_gb, unit="GB")
    with bench.cold():
        ours = bench.command("survival", slides, *SURVIVAL_FLAGS)
    old = bench.released("survival", slides, *SURVIVAL_FLAGS)
    work = "All survival models on 20 slides of 400,000 cells, command"
    yield Row(work, ours.seconds, "0.1.0", old.seconds, "4x")
    yield Row("The same, peak memory", ours.peak_gb, "0.1.0", old.peak_gb, unit="GB")
