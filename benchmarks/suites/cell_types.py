"""Typing a million cells, and the Staining view. The `graph` suite times the ECM correction."""

import numpy as np
import pandas as pd

from benchmarks.harness import Row, seconds
from cellecm_core import Study, check_staining, load_study, type_cells

_MARKERS = "CD45 CD3 CD4 CD8 FOXP3 CD20 CD68 CD11c CD56 MPO Tryptase PanCK CK5 CD31 SMA VIM".split()  # noqa: SIM905
_OTHERS = [f"Marker {n}" for n in range(14)]
_CELLS, _ROIS = 1_000_000, 200


def measure(bench):
    rng = np.random.default_rng(bench.seed)
    roi, kind = np.arange(_CELLS) % _ROIS, rng.integers(len(_MARKERS), size=_CELLS)
    cells = {"roi": roi, "x_um": rng.random(_CELLS), "y_um": rng.random(_CELLS)}
    gain = rng.lognormal(0, 0.3, _ROIS)[roi]
    for number, name in enumerate([*_MARKERS, *_OTHERS]):
        cells[name] = np.where(kind == number, 20, 1) * gain * rng.uniform(0.5, 1.5, _CELLS)
    study = Study.assemble("million", pd.DataFrame(cells))
    with bench.cold():
        ours = seconds(lambda: type_cells(study))
        yield Row("A million cells of 30 markers, corrected and typed", ours, target="under 5 s")
    study = load_study(bench.paper_scale)
    with bench.cold():
        yield Row("Staining view, paper scale", seconds(lambda: check_staining(study)))
