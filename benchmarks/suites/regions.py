"""What regions cost on a million cells, and the shift null in tissue that is no rectangle."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter

from benchmarks.harness import Row, seconds
from benchmarks.slide import write_slide
from cellecm_core import Study, load_study
from cellecm_core.analyses.interactions.nulls import TypeMap
from cellecm_core.graph.extent import extent_of
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.study.outline import Outline
from tests.regions.shapes import with_regions

_SIDE_UM, _RUNS = 600, 400
_TISSUES = (
    shapely.Point(300, 300).buffer(300),
    shapely.Point(300, 300).buffer(300) - shapely.Point(300, 300).buffer(180),
    shapely.Point(120, 120).buffer(120) | shapely.Point(470, 450).buffer(130),
    shapely.LineString([(0, 0), (600, 600)]).buffer(60),
)


def measure(bench):
    rng = np.random.default_rng(bench.seed)
    cells = pd.DataFrame(rng.uniform(0, 10_000, (1_000_000, 2)), columns=["x_um", "y_um"])
    study = Study.assemble("slide", cells.assign(roi="slide"))
    turn = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    line = (3500 + 700 * np.sin(9 * turn) + 20 * np.sin(700 * turn)) * np.exp(1j * turn)
    lobed = shapely.Polygon(np.column_stack([line.real, line.imag]) + 5000)
    work = "Leaving out a region of 20,000 corners, a million cells"
    yield Row(work, seconds(lambda: with_regions(study, Fold=lobed), 3))

    write_slide(bench.scratch / "regions", bench.seed, 4096)
    whole = load_study(bench.scratch / "regions")
    left, top, right, bottom = whole.bounds_um("slide")
    folded = with_regions(whole, Fold=shapely.LineString([(left, top), (right, bottom)]).buffer(50))
    times = []
    for own in (folded, whole):
        for one in (replace(own, ecm_markers=own.ecm_markers[:1]), own):  # The first compiles.
            with bench.cold():
                took = seconds(lambda one=one: ecm_patches(one))
        times.append(took)
    yield Row("Patches of 4,096 px, with a fold left out", times[0], "Without", times[1])

    found = 100 * np.mean(
        [_calls(tissue, rng) for tissue in _TISSUES for _ in range(_RUNS)], axis=0
    )
    for name, (ours, box) in zip(("false calls", "power"), found, strict=True):
        yield Row(f"Shift null in the outline: {name}", ours, "In the box", box, unit="%")


def _calls(tissue, rng):
    """(unrelated and related matrix, in the outline and in its box): whether p <= 0.05."""
    xy = rng.uniform(0, _SIDE_UM, (2200, 2))
    xy, sigma = xy[Outline.of(tissue).holds(xy)], rng.choice([4, 10])
    rows, columns = (xy[:, ::-1] // 4).astype(int).T
    clumps, other = gaussian_filter(rng.normal(size=(2, 150, 150)), (0, sigma, sigma))[
        :, rows, columns
    ]
    labels = (clumps > np.quantile(clumps, 0.7)).astype(np.uint8)
    matrix = np.array([one > np.median(one) for one in (other, other + sigma / 12 * clumps)], float)
    seen, calls = matrix[:, labels == 1].mean(axis=1, keepdims=True), []
    for extent in (extent_of(xy, (0, 0, _SIDE_UM, _SIDE_UM)), None):
        draws = TypeMap.of(xy, labels, extent).shifted(rng)(slice(None))
        draws = draws[:, draws.any(axis=0)]
        shares = matrix @ draws / draws.sum(axis=0)
        beyond = np.minimum((shares >= seen).sum(1), (shares <= seen).sum(1))
        calls.append(2 * (beyond + 1) / (shares.shape[1] + 1) <= 0.05)
    return np.transpose(calls)
