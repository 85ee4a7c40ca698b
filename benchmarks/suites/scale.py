"""Ten times the ROIs, and very many cell types. This needs about 5 GB of scratch space."""

import shutil

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.writer import write_simulation


def measure(bench):
    yield from _ten_times(bench)
    yield from _many_types(bench)


def _ten_times(bench):
    folders = {rois: bench.scratch / f"{rois}-rois" for rois in (36, 360)}
    for rois, folder in folders.items():
        cohort = lung_cohort(bench.seed, mice=(rois // 6,) * 2, shape=(790, 760), wall_um=12.8)
        write_simulation(cohort, folder)
    for command in ("graph", "niches", "interactions"):
        usage = {}
        for rois, folder in folders.items():
            with bench.cold():
                usage[rois] = bench.command(command, folder)
        work = f"`{command}`, 36 ROIs"
        few, many = usage.values()
        yield Row(f"{work}: time", few.seconds, "360 ROIs", many.seconds, "at most 11x")
        yield Row(f"{work}: memory", few.peak_gb, "360 ROIs", many.peak_gb, "at most 2.5x", "GB")
    shutil.rmtree(folders[360])


def _many_types(bench):
    rng, rois, cells = np.random.default_rng(bench.seed), 400, 1000
    x, y = rng.uniform(0, 500, (2, rois * cells)).round(2)
    table = pd.DataFrame(
        {"roi": np.repeat([f"r{n}" for n in range(rois)], cells), "x_um": x, "y_um": y}
    )
    table["cell_type"] = rng.choice([f"Type {n}" for n in range(150)], len(table))
    (folder := bench.scratch / "many-types").mkdir()
    table.to_parquet(folder / "cells.parquet")
    samples = [(f"r{n}", f"p{n}", ("control", "treated")[n % 2]) for n in range(rois)]
    pd.DataFrame(samples, columns=["roi", "subject", "condition"]).to_csv(
        folder / "samples.csv", index=False
    )
    with bench.cold():
        usage = bench.command("interactions", folder)
    yield Row("`interactions`, 150 types in 400 ROIs of 1,000 cells", usage.seconds)
    yield Row("Its memory", usage.peak_gb, target="under 1.5 GB", unit="GB")
