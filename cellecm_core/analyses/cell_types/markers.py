"""Each cell's marker values, from the table or the masks, corrected for staining."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import counted
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.io.labels import rows_of
from cellecm_core.io.masks import GEOMETRY, measure_masks
from cellecm_core.stats import levels
from cellecm_core.study import CELL_COLUMNS, Study, reads
from cellecm_core.study.batches import read_batches, staining_units
from cellecm_core.study.names import simple
from cellecm_core.study.suggestions import suggest_ecm_markers, suggest_nuclear_markers

_NOT_STAIN = re.compile(
    r"area|axis|eccentr|solidity|extent|orientation|perimeter|circular|compact|caliper|diameter"
    r"|size|distance|confidence|centroid|convex|concav|positive|number|id$|^z+$|^image|^tma|^cell$"
    r"|^bg\d|blank|empty|autofluor|^chan\d"
)
_SAMPLED_CELLS = 100_000
_CELLS_PER_UNIT = 2000
_FEWEST_CELLS = 50
_FEWEST_MARKERS = 3
# A marker this much dimmer than the rest of its unit is taken to be absent, not weakly stained.
_ABSENT = 3


@dataclass(frozen=True, eq=False)
class CellMarkers:
    """values: float32 (cell, marker), in the order of `study.cells` and in the units of a typical
        ROI. NaN where a cell has no value.
    thresholds: (marker,) the value above which a cell is positive.
    zero, dim, full: (marker,) the values of no stain, of a negative cell and of a bright one.
    gains, backgrounds: (ROI, marker), in the order of `study.rois`; what was divided and taken off.
    before: (ROI, marker) the level of positive cells over background as measured; NaN for none.
    """

    markers: tuple[str, ...]
    values: np.ndarray
    thresholds: np.ndarray
    zero: np.ndarray
    dim: np.ndarray
    full: np.ndarray
    gains: np.ndarray
    backgrounds: np.ndarray
    before: np.ndarray

    @property
    def positive(self) -> np.ndarray:
        """(cell, marker); False where there is no value."""
        return self.values > self.thresholds

    def of(self, marker: str) -> np.ndarray:
        return self.values[:, self.markers.index(marker)]


def measurements(study: Study) -> list[str]:
    """The numeric columns of the cells."""
    kinds = study.cells.dtypes.drop(list(CELL_COLUMNS))
    return [name for name, dtype in kinds.items() if dtype.kind in "iuf"]


def stains(study: Study) -> list[str]:
    """The markers that the cells have values for, or can be given from the masks."""
    names = [*measurements(study), *(study.channels if _needs_masks(study) else ())]
    return [name for name in names if not _NOT_STAIN.search(simple(name))]


def all_measures(study: Study) -> list[str]:
    """The stains, and then the other numeric columns, such as area."""
    return list(dict.fromkeys([*stains(study), *measurements(study)]))


def values_of(study: Study, name: str) -> np.ndarray:
    """Each cell's value of one of `all_measures`; corrected, if it is a stain."""
    if name in stains(study) and name in (markers := cell_markers(study)).markers:
        return markers.of(name)
    if name not in study.cells:
        return np.full(len(study.cells), np.nan, np.float32)
    values = study.cells[name].to_numpy(np.float32, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values)


def missing_notes(known: np.ndarray, markers: int) -> list[str]:
    """`known` counts each cell's values."""
    none, some = int((known == 0).sum()), int(((known > 0) & (known < markers)).sum())
    return [
        *[f"Without any marker values, and so unassigned: {counted(none, 'cell')}."] * bool(none),
        *[f"Typed by only some of the markers: {counted(some, 'cell')}."] * bool(some),
    ]


def lineage_markers(study: Study) -> list[str]:
    """Without DNA and matrix, which say little about a cell's type."""
    names = stains(study)
    others = {*suggest_ecm_markers(names), *suggest_nuclear_markers(names)}
    return [name for name in names if name not in others] or names or measurements(study)


def with_marker_values(study: Study) -> Study:
    """Where the cell table has no markers, the study with their means measured in the masks."""
    if not _needs_masks(study):
        return study
    return replace(study, cells=study.cells.join(marker_values(study)))


def _needs_masks(study: Study) -> bool:
    is_known = set(study.channels) & set(study.cells) or not (study.masks and study.images)
    return not is_known and study.cells["cell_id"].dtype.kind == "i"


def _mask_reads(study: Study, settings: Settings) -> reads.Digests:
    return reads.channels(study, study.channels) | reads.cell_columns(study, ["cell_id"])


@step(version=1, reads=(reads.cells, reads.masks, _mask_reads), on_disk=False)
def marker_values(study: Study, settings: Settings) -> pd.DataFrame:
    """Each cell's mean of each channel, over its object in the mask."""
    objects = measure_masks(study.masks, study.images)
    rows = rows_of(study.cells, objects).to_numpy()
    found = objects.reindex(rows).set_index(study.cells.index)
    sizes = study.samples["pixel_size_um"].to_numpy()[study.cells["roi"].cat.codes]
    offsets = (
        found[["x", "y"]].to_numpy() - study.cells[["x_um", "y_um"]].to_numpy() / sizes[:, None]
    )
    # An id alone proves nothing: the object must lie where the cell does.
    own = np.hypot(*offsets.T) <= np.sqrt(found["area"] / np.pi) + 1
    return found.drop(columns=GEOMETRY).where(own, axis=0)


def _stain_reads(study: Study, settings: Settings) -> reads.Digests:
    names = [name for name in stains(study) if name in study.cells]
    digests = map_tasks(lambda name: reads.cell_columns(study, [name]), names)
    return {name: digest for one in digests for name, digest in one.items()}


@step(
    version=1,
    reads=(reads.cells, _stain_reads, read_batches),
    needs=lambda study, _: [marker_values] * _needs_masks(study),
    on_disk=False,
)
def cell_markers(study: Study, settings: Settings) -> CellMarkers:
    """A batch gets a gain for each marker. Without batches an ROI gets one gain for all markers,
    so that a single marker that is brighter in some ROIs stays so.
    """
    names, cells = stains(study), with_marker_values(study).cells
    names = [name for name in names if name in cells and np.isfinite(cells[name]).any()]
    planes = np.empty((len(names), len(cells)), np.float32)
    for plane, name in zip(planes, names, strict=True):
        plane[:] = cells[name].to_numpy(np.float32, na_value=np.nan)
        plane[np.isinf(plane)] = np.nan
    if not names:
        nothing = np.empty((len(study.rois), 0))
        return CellMarkers((), planes.T, *[nothing[0]] * 4, *[nothing] * 3)

    rows = [study.cell_rows(roi) for roi in study.rois]
    units = levels.members_of(list(staining_units(study).values()))
    by_roi = [_thinned(planes[:, own], _CELLS_PER_UNIT) for own in rows]
    by_unit = [_thinned(np.hstack([by_roi[n] for n in own]), 10 * _CELLS_PER_UNIT) for own in units]
    marks = np.array([levels.landmarks(values) for values in by_unit])
    floors = levels.backgrounds(marks)
    sizes = np.array([np.isfinite(values).sum(axis=1) for values in by_unit])
    enough = sizes >= _FEWEST_CELLS
    zero = levels.masked_median(floors, enough, axis=0)
    zero = np.where(np.isnan(zero), floors.min(axis=0), zero)
    floors = np.where(enough, floors, zero)
    bright = np.array([_positive_level(*pair) for pair in zip(by_unit, floors, strict=True)])
    rises = levels.rises_from_floor(marks)
    unit_gains = _gains(np.where(enough, bright, 0), rises, by_marker=bool(study.choices.batch))

    gains, backgrounds = np.empty((2, len(rows), len(names)), np.float32)
    for own, gain, floor in zip(units, unit_gains, floors, strict=True):
        gains[own], backgrounds[own] = gain, floor
    before = np.array([_positive_level(*pair) for pair in zip(by_roi, backgrounds, strict=True)])
    before[np.array([np.isnan(values).all(axis=1) for values in by_roi])] = np.nan
    for span, gain, floor in zip(rows, gains, backgrounds, strict=True):
        planes[:, span] /= gain[:, None]
        planes[:, span] += (zero - floor / gain).astype(np.float32)[:, None]
    calls = map_tasks(lambda n: _calls(planes[n], zero[n]), range(len(names)))
    thresholds, dim, full = np.array(calls).T
    return CellMarkers(
        tuple(names), planes.T, thresholds, zero, dim, full, gains, backgrounds, before
    )


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values[..., :: max(1, -(-values.shape[-1] // most))].copy()


def _positive_level(values: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(marker,) the mean of the cells above half of that mean, however many those are."""
    above = np.nan_to_num(values - floor[:, None].astype(np.float32))
    if not above.size:
        return np.zeros(len(above))
    # The few brightest cells are often specks of dust.
    level = np.sort(above, axis=1)[:, -min(above.shape[1], max(3, above.shape[1] // 200))]
    above = np.minimum(above, level[:, None])
    for _ in range(6):
        positive = above > level[:, None] / 2
        level = (above * positive).sum(axis=1) / np.maximum(positive.sum(axis=1), 1)
        level = level.astype(np.float32)
    return level.astype(float)


def _gains(bright: np.ndarray, rises: np.ndarray, *, by_marker: bool) -> np.ndarray:
    """(unit, marker) from the levels of positive cells."""
    # Where a marker that stands out elsewhere does not, its brightest cells are only noise.
    bright = np.where(rises | (rises.mean(axis=0) < 0.25), bright, 0)
    ratios = bright / levels.usual_levels(bright)
    present = ratios > levels.brightness(ratios)[:, None] / _ABSENT
    ratios = ratios / np.nan_to_num(levels.masked_median(ratios, present, axis=0), nan=1)
    shared = levels.masked_median(ratios, present, axis=1)
    is_told = present.sum(axis=1) >= (1 if by_marker else _FEWEST_MARKERS)
    shared = np.where(is_told, shared, 1)[:, None]
    return np.where(present & by_marker, ratios, shared)


def _calls(values: np.ndarray, zero: float) -> tuple[float, float, float]:
    """The threshold of a positive cell, and the values of a negative and of a bright one."""
    known = _thinned(values[np.isfinite(values)], _SAMPLED_CELLS)
    threshold = zero + levels.positive_threshold(np.maximum(known - zero, 0))
    positive, negative = known[known > threshold], known[known <= threshold]
    full = np.percentile(positive, 90) if len(positive) else 2 * threshold - zero
    return threshold, float(np.median(negative)) if len(negative) else zero, float(full)
