"""Small cohorts in which one known thing differs between the conditions, for calibration."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellecm_core.graph.neighbours import nearest
from cellecm_core.study import ArrayImage, Study

TYPES = np.array(["A", "B", "C", "D", "E", "Nest"])
SUBJECT_SPREAD = 0.2  # Of the log of each share and each planted effect.


@dataclass(frozen=True)
class Tissue:
    """shares: of A to E outside the nests. nests: their share of the cells, in `n_nests` discs.
    paired: the share of B cells that sit beside an A. on_matrix: how many times more often than
    by chance an A lies on the first matrix; 0 for no images.
    """

    side_um: float = 450
    per_mm2: float = 4500
    shares: tuple[float, ...] = (0.1, 0.1, 0.2, 0.3, 0.3)
    nests: float = 0
    n_nests: int = 4
    holes: float = 0
    paired: float = 0
    on_matrix: float = 0


PLAIN = Tissue()
NESTED = Tissue(nests=0.3)
# With 37% of its B cells put beside an A, the two touch four times as often as by chance.
SPARSE = Tissue(side_um=1000, shares=(0.03, 0.03, 0.3, 0.3, 0.34))
RARE = Tissue(side_um=700, shares=(0.009, 0.009, 0.3, 0.3, 0.382))
WITH_MATRIX = Tissue(side_um=700, on_matrix=1)

NULLS = {
    "nothing": (NESTED, NESTED),
    "abundance": (PLAIN, Tissue(shares=(0.01, 0.4, 0.04, 0.3, 0.25))),
    "nests": (NESTED, Tissue(nests=0.55)),
    "follicles": (Tissue(nests=0.03, n_nests=1), Tissue(nests=0.25, n_nests=2)),
    "density": (Tissue(per_mm2=3000), PLAIN),
    "holes": (PLAIN, Tissue(holes=0.4)),
    "ROI size": (Tissue(side_um=250), Tissue(side_um=600)),
}
PLANTED = {
    "fourfold cell-ECM contact": (WITH_MATRIX, replace(WITH_MATRIX, on_matrix=4)),
    "fourfold cell-cell contact": (SPARSE, replace(SPARSE, paired=0.37)),
    "fourfold cell-ECM contact, 0.1 mm²": tuple(Tissue(side_um=300, on_matrix=n) for n in (1, 4)),
    "rare pair": (RARE, replace(RARE, paired=1)),
    "contact and larger nests": (NESTED, Tissue(nests=0.55, paired=0.6)),
}


def cohort(sides, seed, size=10):
    """`size` subjects of one ROI on each of two sides."""
    tissues = [sides[0]] * size + [sides[1]] * size
    return _study(tissues, seed, condition=["control"] * size + ["treated"] * size)


def batched_cohort(seed):
    """Only the batch makes A and B pair up, and it holds 2 of 10 controls and 8 of 10 treated."""
    second = [False] * 8 + [True] * 2 + [False] * 2 + [True] * 8
    tissues = [replace(PLAIN, paired=0.5 * one) for one in second]
    runs = [f"run {1 + one}" for one in second]
    return _study(tissues, seed, condition=["control"] * 10 + ["treated"] * 10, run=runs)


def _study(tissues, seed, **columns):
    rng, rois = np.random.default_rng(seed), [f"roi{n}" for n in range(len(tissues))]
    cells, images = [], {}
    for roi, tissue in zip(rois, tissues, strict=True):
        xy, types = _cells(tissue, rng)
        if tissue.on_matrix:
            images[roi] = _lay_on_matrix(tissue, xy, types, rng)
        cells.append(pd.DataFrame({"roi": roi, "x_um": xy[:, 0], "y_um": xy[:, 1], "type": types}))
    table = pd.concat(cells, ignore_index=True)
    table["cell_type"] = TYPES[table.pop("type")]
    samples = pd.DataFrame({"roi": rois, "subject": [f"s-{roi}" for roi in rois], **columns})
    markers = ("M1", "M2") if images else ()
    samples = samples.assign(pixel_size_um=2.5) if images else samples
    return Study.assemble("Designed", table, samples, images=images, ecm_markers=markers)


def _varied(value, rng):
    return value * rng.lognormal(0, SUBJECT_SPREAD, np.shape(value))


def _cells(tissue, rng):
    xy = rng.uniform(0, tissue.side_um, (rng.poisson(tissue.per_mm2 * tissue.side_um**2 / 1e6), 2))

    def in_discs(count, share):
        centres = rng.uniform(0, tissue.side_um, (count, 2))
        distance = np.linalg.norm(xy[:, None] - centres, axis=2).min(axis=1)
        return distance < np.quantile(distance, min(_varied(share, rng), 0.9))

    xy = xy[~in_discs(12, tissue.holes)]
    shares = _varied(np.array(tissue.shares), rng)
    types = rng.choice(len(shares), len(xy), p=shares / shares.sum())
    types[in_discs(tissue.n_nests, tissue.nests)] = len(TYPES) - 1
    if tissue.paired:
        beside = nearest(xy, None, 3)[types == 0].ravel()
        places = rng.permutation(np.unique(beside[(types[beside] > 1) & (types[beside] < 5)]))
        movers = rng.permutation(np.flatnonzero(types == 1))
        count = min(round(min(_varied(tissue.paired, rng), 1) * len(movers)), len(places))
        types[movers[:count]], types[places[:count]] = types[places[:count]], 1
    return xy, types


def _lay_on_matrix(tissue, xy, types, rng):
    """Stripes: an eighth is the first matrix, half the second. A cells move onto the first."""
    side_px, offset_um = round(tissue.side_um / 2.5), 5 * rng.integers(30)

    def phase(x_um):
        return (x_um + offset_um) % 160

    stripes = phase(2.5 * np.arange(side_px) + 1.25)
    planes = np.array([stripes < 20, stripes > 80])[:, None] * rng.uniform(
        600, 1000, (2, side_px, side_px)
    )
    first, own = phase(xy[:, 0]) < 20, np.flatnonzero(types == 0)
    count = min(rng.binomial(len(own), min(_varied(tissue.on_matrix / 8, rng), 1)), first.sum())
    types[own] = rng.choice(types[types > 0], len(own))
    types[rng.choice(np.flatnonzero(first), count, replace=False)] = 0
    types[rng.choice(np.flatnonzero(~first), len(own) - count, replace=False)] = 0
    return ArrayImage(("M1", "M2"), (side_px, side_px), planes.astype(np.uint16))
