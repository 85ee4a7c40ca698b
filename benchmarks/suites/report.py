"""The report of a cohort with very many cell types."""

import numpy as np
import pandas as pd

from benchmarks.harness import Row


def measure(bench):
    write_many_types(folder := bench.scratch / "types-to-report", bench.seed)
    with bench.cold():
        usage = bench.command("report", folder, "--permutations", "100")
    size_mb = (bench.scratch / "out" / "report.html").stat().st_size / 1e6
    yield Row("`report`, 150 types in 400 ROIs, 100 permutations", usage.seconds)
    yield Row("Its file", size_mb, target="under 15 MB", unit="MB")
    yield Row("Its memory", usage.peak_gb, unit="GB")


def write_many_types(folder, seed, types=150, rois=400, cells=1000):
    """Two ROIs a subject, in two conditions that differ in every tenth type's share."""
    random, tables = np.random.default_rng(seed), []
    names = np.array([f"Cell type {number + 1}" for number in range(types)])
    for roi in range(rois):
        shares = np.where(np.arange(types) % 10, 1, 1 + roi // 2 % 2) / np.arange(10, types + 10)
        x, y = random.uniform(0, 500, (2, cells)).round(1)
        labels = random.choice(names, cells, p=shares / shares.sum())
        tables.append(pd.DataFrame({"roi": f"roi{roi}", "x_um": x, "y_um": y, "cell_type": labels}))
    folder.mkdir()
    pd.concat(tables).to_csv(folder / "cells.csv", index=False)
    sheet = [(f"roi{n}", f"p{n // 2}", ("control", "treated")[n // 2 % 2]) for n in range(rois)]
    pd.DataFrame(sheet, columns=["roi", "subject", "condition"]).to_csv(
        folder / "samples.csv", index=False
    )
