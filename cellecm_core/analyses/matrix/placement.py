"""Where each cell type lies, against what the same tissue gives by chance: the family `distance`.

Cells are on average nearer to whatever is abundant, so no feature here is a plain distance.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.matrix.targets import Target
from cellecm_core.graph.tiles import map_rois
from cellecm_core.stats.nearest_label import nearest_of_each
from cellecm_core.study import Study

# Inside, within the margin, within three margins, and farther.
ZONES = 4
# Each compares the cells of some zones with those of others. The margin is left out of the first:
# how much of the outside it takes up depends on the amount of the target.
CONTRASTS = {"in": ([0], [2, 3]), "near": ([1], [2, 3]), "towards": ([2], [3])}
MOST_PAIRED_TYPES = 30
_FEWEST_EXPECTED = 3
_FEWEST_CELLS = 5


def zone_of(distance_um: np.ndarray, margin_um: float) -> np.ndarray:
    """`ZONES` itself where there is no distance."""
    zone = np.searchsorted([0, margin_um, 3 * margin_um], distance_um)
    return np.where(np.isfinite(distance_um), zone, ZONES).astype(np.uint8)


def preferences(
    study: Study, target: Target, zone: np.ndarray, stratum: np.ndarray
) -> list[Features]:
    """Yule's Q of each cell type against the other cells, for each of the `CONTRASTS`.

    Q = (odds ratio - 1) / (odds ratio + 1) runs from -1 to 1, and does not change with the size
    of the zones. Nor should it change with what else lies in them: each ROI's odds ratio is
    divided by the one that its own mix of strata would give at the cohort's rates, and multiplied
    by the cohort's. zone, stratum: (cell,).
    """
    counted = (zone < ZONES) & (True if target.side is None else target.side != 1)
    roi, code = (study.cells[name].cat.codes.to_numpy()[counted] for name in ("roi", "cell_type"))
    zone, stratum = zone[counted], stratum[counted]
    n_rois, n_types, n_strata = len(study.rois), len(study.cell_types), stratum.max(initial=0) + 1
    labels = np.array([*study.cell_types, *study.type_groups], object)
    members = np.array([np.isin(study.cell_types, study.types_named(one)) for one in labels]).T
    sizes = _counts((zone, roi, stratum), (ZONES, n_rois, n_strata))
    observed = _counts((zone, roi, code), (ZONES, n_rois, n_types)) @ members
    cohort = _counts((zone, stratum, code), (ZONES, n_strata, n_types)) @ members
    expected = sizes @ ((cohort + 0.01) / (sizes.sum(axis=1)[..., None] + 0.02))
    totals = sizes.sum(axis=2, keepdims=True)
    subject = pd.factorize(study.design.subject)[0]

    parts = []
    for measure, sides in CONTRASTS.items():
        (a, c), (e, f), (m, n) = (
            [one[own].sum(axis=0) for own in sides] for one in (observed, expected, totals)
        )
        usual = _odds_ratio(*(one.sum(axis=0) for one in (e, f, m, n)))
        along, against = a * (n - c), c * (m - a) * _odds_ratio(e, f, m, n) / usual
        cells = np.maximum(m + n, 1)
        # Q of a handful of cells is biased, by more the smaller their zone is.
        rarest = np.minimum(a + c, m + n - a - c) * np.minimum(m, n) / cells
        enough = pd.DataFrame(rarest).groupby(subject).transform("sum") >= _FEWEST_EXPECTED
        weight = (along + against) / cells * enough.to_numpy()
        names = [f"{label} {measure} {target.label}" for label in labels]
        keys = feature_keys("distance", names, label=labels, target=target.label, measure=measure)
        own = Features.of_counts(keys, study.rois, ((along - against) / cells).T, weight.T)
        parts.append(own.only(weight.any(axis=0)))
    return parts


def _odds_ratio(a: np.ndarray, c: np.ndarray, m: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Of a out of m against c out of n; 1 where either has none."""
    return (a * (n - c) + 1e-12) / (c * (m - a) + 1e-12)


def _counts(indices: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    slots = np.ravel_multi_index(tuple(indices), shape)
    return np.bincount(slots, minlength=np.prod(shape)).reshape(shape).astype(float)


def nearest_ratios(study: Study, stratum: np.ndarray) -> Features:
    """For each pair of the commonest types, the geometric mean distance from the one to the
    nearest of the other, in log2 of that from all other cells of the same strata.
    """
    counts = study.cells["cell_type"].value_counts(sort=False).to_numpy()
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_PAIRED_TYPES])
    size = len(kept)
    place = np.full(len(counts), -1)
    place[kept] = np.arange(size)

    def sums(roi: str) -> np.ndarray:
        """(2, from, to): the summed excess of log2 distance, and the cells that it rests on."""
        code, own = (
            place[study.cell_type_codes(roi)],
            pd.factorize(stratum[study.cell_rows(roi)])[0],
        )
        logs = np.log2(np.fmax(nearest_of_each(study.cell_xy_um(roi), code, size), 1))
        # The last kind is all the rarer types.
        kind, shape = code % (size + 1), (int(own.max(initial=0)) + 1, size + 1)
        slot = np.ravel_multi_index((own, kind), shape)
        cells = _counts((own, kind), shape)
        totals = np.array([np.bincount(slot, one, cells.size).reshape(shape) for one in logs])
        to = np.arange(size)
        others = cells.sum(axis=1) - cells[:, to].T
        chance = (totals.sum(axis=2) - totals[to, :, to]) / np.maximum(others, 1)
        excess = totals.sum(axis=1) - chance @ cells
        present = cells.sum(axis=0)[:size]
        usable = (present[:, None] > 0) & (present >= _FEWEST_CELLS) & (others.sum(1) > 0)
        return np.array([excess[:, :size].T, np.tile(present[:, None], size)]) * usable

    excess, cells = np.stack(map_rois(study, sums), axis=-1).reshape(2, size**2, -1)
    source, target = np.array(study.cell_types, object)[kept][np.indices((size, size))].reshape(
        2, -1
    )
    names = source + " to nearest " + target
    keys = feature_keys("distance", names, label=source, target=target, measure="nearest")
    ratios = Features.of_counts(keys.assign(unit="log2"), study.rois, excess, cells)
    # With two types, all cells but the one kind are the other: there is nothing to compare.
    return ratios.only((source != target) & cells.any(axis=1) & (len(counts) > 2))
