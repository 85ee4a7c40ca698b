"""Every quick command on cohorts of awkward shapes, beside release 0.1.0 where it has one."""

import shutil

from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.writer import write_simulation

HEADER = "| Cohort | Command | Seconds | in 0.1.0 | GB | in 0.1.0 |"
SHAPES = {
    "1,000 subjects of 150 px": {"mice": (500, 500), "rois_per_mouse": 1, "shape": (150, 150)},
    "6 subjects of 2,000 px": {"mice": (3, 3), "rois_per_mouse": 1, "shape": (2000, 2000)},
}
RELEASED = ("graph", "niches", "interactions", "report")
NEW = ("staining", "matrix", "discover")


def measure(bench):
    bench.released("report", bench.simulated("demo"))  # Compiles its kernels.
    for name, shape in SHAPES.items():
        write_simulation(lung_cohort(bench.seed, **shape), folder := bench.scratch / "shape")
        for command in (*RELEASED, *NEW):
            with bench.cold():
                now = bench.command(command, folder)
            then = bench.released(command, folder) if command in RELEASED else None
            figures = (now.seconds, then and then.seconds, now.peak_gb, then and then.peak_gb)
            cells = " | ".join(f"{one:.3g}" if one else "" for one in figures)
            yield f"| {name} | `{command}` | {cells} |"
        shutil.rmtree(folder)
