"""Input around the limits, with the command's memory capped at 3 GB."""

import gzip
import time

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from tests.safety.test_limits import CAP, expanding, limited, overclaiming


def measure(bench):
    (folder := bench.scratch / "limits").mkdir()
    long_row = b"r,1," + b"1" * 1000 + b"\n"
    cases = [
        ("Refusing a .csv.gz of too many rows", expanding(folder / "a.csv.gz", b"r,1,1\n", 1), 2),
        ("Refusing a .csv.gz that expands past 8 GB", expanding(folder / "b.csv.gz", long_row), 2),
        ("Refusing a TIFF that claims 49,999² px", overclaiming(folder / "c.tiff"), 2),
        ("Reading a .csv.gz that expands to 1 GB", _wordy(folder / "d.csv.gz", bench.seed), 0),
    ]
    for work, path, status in cases:
        with bench.cold() as home:
            started = time.perf_counter()
            done = limited(CAP, "check", path, "--pixel-size", "1", "--out", home / "out")
            elapsed = time.perf_counter() - started
        assert done.returncode == status and "more memory" not in done.stderr, done.stderr
        yield Row(work, elapsed, target="under 10 s" if status else "read in parts")


def _wordy(path, seed):
    """A million cells, each with a long label, as pipelines that repeat a file's path write."""
    random = np.random.default_rng(seed)
    with gzip.open(path, "wb", compresslevel=1) as file:
        for roi in range(20):
            x, y = random.uniform(0, 3000, (2, 50_000)).round(2)
            rows = pd.DataFrame({"roi": f"r{roi}", "x_um": x, "y_um": y, "cell_type": "LABEL"})
            text = rows.to_csv(index=False, header=not roi).replace("LABEL", "T" * 1000)
            file.write(text.encode())
    return path
