"""Background, gain and illumination of the ECM channels, fitted together with the clusters.

A gain is measured within clusters, against their centres. More or less of a matrix therefore does
not change it, as it would a mean or a percentile.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import are_large
from cellecm_core.graph.patches import (
    FITTED_PATCHES,
    Patches,
    ceiling_of,
    even_steps,
    projection_order,
)
from cellecm_core.stats import levels
from cellecm_core.stats.kmeans import fit_centres, nearest_centre

_ROUNDS = 8
_LIGHT_ROUNDS = (1, 3, 5)
# Patches of each unit: at least, while the clusters are sought; and for its final gains.
_FEWEST_PATCHES, _ALIGNED_PATCHES = 400, 1500
_SURVEYED_PATCHES = 4000
_SCOUTED_PATCHES = 3000
# How far one marker's gain may lie from that of its unit, and a unit's from its first estimate.
_WIDEST = math.log(3)
# A marker's own gain counts for half once this share of the patches is rich in it.
_PRIOR_SHARE = 0.002
_FEWEST_LIT_ROIS = 3
_LEAST_SHADING = 0.1


@dataclass(frozen=True, eq=False)
class Staining:
    """backgrounds, gains: (marker,) for each ROI. A gain of 1 is that of the model's typical ROI.
    light: the log of the illumination in every field, as coefficients of x, y and x² + y², which
        run from -1 to 1 across it. All zero where it is even.
    """

    backgrounds: dict[str, np.ndarray]
    gains: dict[str, np.ndarray]
    light: np.ndarray

    def corrected(self, roi: str, means: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Those rows of an ROI's (marker, row, column) values, whether patches or pixels."""
        values = np.subtract(means[:, rows], self.backgrounds[roi][:, None, None], dtype=np.float32)
        np.maximum(values, 0, out=values)
        values /= self.gains[roi][:, None, None]
        if self.light.any():
            y, x = np.meshgrid(*map(np.arange, means.shape[1:]), indexing="ij", sparse=True)
            values /= np.exp(_light_terms(means.shape[1:], y[rows], x) @ self.light)
        return values

    @property
    def corner_light(self) -> float:
        """The light in the dimmest corner, as a share of that in the middle."""
        return float(np.exp(2 * self.light[2] - np.abs(self.light[:2]).sum()))


@dataclass(frozen=True, eq=False)
class _Sample:
    """Patches less their background: (patch, marker) rows, with their place and their ROI."""

    rows: np.ndarray
    terms: np.ndarray
    unit: np.ndarray
    field: np.ndarray


class Survey:
    """Each unit's backgrounds, and samples of its patches. A unit is a batch, or else an ROI."""

    def __init__(self, patches: Patches, units: Mapping[str, str], seed: int) -> None:
        self.rois, self.seed = list(patches.means), seed
        planes, is_large = patches.means, are_large(patches.means)
        self.members = levels.members_of([units.get(roi, roi) for roi in self.rois])
        is_kept = [patches.lattices[roi].is_kept for roi in self.rois]
        marks = np.array([_landmarks(patches, [self.rois[n] for n in own]) for own in self.members])
        self.backgrounds = levels.backgrounds(marks).astype(np.float32)
        rises = levels.rises_from_floor(marks)
        self.bright, self.is_even = _stain(marks, self.backgrounds, rises), ~rises.any(axis=1)

        rng = np.random.default_rng(seed)
        weights, phase = rng.uniform(0.5, 1.5, marks.shape[2]), rng.uniform()
        sizes = np.array([patches.lattices[roi].n_kept for roi in self.rois])
        stride = math.ceil(sizes.sum() / FITTED_PATCHES)

        def draw(task: tuple[int, int]) -> tuple[_Sample, _Sample, np.ndarray]:
            unit, roi = task
            means, tops = planes[self.rois[roi]], marks[unit, -1]
            size = sizes[self.members[unit]].sum()
            own = weights / np.maximum(tops, tops.max() / 10 if tops.max() > 0 else 1)
            order = projection_order(means, own)
            if (kept := is_kept[roi]) is not None:
                order = order[kept.ravel()[order]]

            def sample(step: int) -> _Sample:
                places = even_steps(order, step, phase)
                rows = means.reshape(len(means), -1).take(places, axis=1).T
                return _Sample(
                    np.maximum(rows - self.backgrounds[unit], 0, order="C"),
                    _light_terms(means.shape[1:], *np.divmod(places, means.shape[2])),
                    np.full(len(places), unit),
                    np.full(len(places), roi),
                )

            step = max(1, min(stride, size // _FEWEST_PATCHES))
            first = sample(step)
            # The clusters are fitted on an equal share of every ROI.
            is_fitted = np.diff((np.arange(len(first.rows) + 1) * step + stride - 1) // stride) > 0
            return first, sample(max(1, size // _ALIGNED_PATCHES)), is_fitted

        tasks = [(unit, roi) for unit, own in enumerate(self.members) for roi in own]
        drawn = map_tasks(draw, tasks, alone=[is_large[roi] for _, roi in tasks])
        first, final, is_fitted = zip(*drawn, strict=True)
        self.first, self.final = _joined(first), _joined(final)
        self.is_fitted = np.concatenate(is_fitted)

    def evened(self, k: int) -> np.ndarray:
        """(patch, marker) values to fit clusters on, after gains were fitted with `k` clusters."""
        fit = _Fit(self, self.first, levels.usual_levels(self.bright))
        ceilings = ceilings_of(fit.values()[self.is_fitted])
        scaled = fit.scaled(ceilings)[self.is_fitted]
        centres = fit_centres(scaled[:: math.ceil(len(scaled) / _SCOUTED_PATCHES)], k, self.seed)
        for number in range(_ROUNDS):
            centres = fit.improve(ceilings, centres, number)
            # Gains and centres could drift together; the mean gain anchors them.
            fit.log_gains -= fit.log_gains.mean(axis=0) - fit.first.mean()
        return fit.values(np.exp(-fit.first.mean()))[self.is_fitted]

    def aligned(self, ceilings: np.ndarray, centres: np.ndarray) -> Staining:
        """The correction under which this cohort best fits the given clusters."""
        fit = _Fit(self, self.final, ceilings)
        for number in range(_ROUNDS):
            fit.improve(ceilings, centres, number)
        unit_of = {self.rois[n]: unit for unit, own in enumerate(self.members) for n in own}
        gains = np.exp(fit.log_gains).astype(np.float32)
        return Staining(
            {roi: self.backgrounds[unit_of[roi]] for roi in self.rois},
            {roi: gains[unit_of[roi]] for roi in self.rois},
            fit.light,
        )


def _joined(samples: Sequence[_Sample]) -> _Sample:
    return _Sample(*map(np.concatenate, zip(*(vars(one).values() for one in samples), strict=True)))


def _stain(marks: np.ndarray, backgrounds: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """(unit, marker) bright levels. An even marker counts as far as it is more than noise."""
    lowest, low, high, top = marks.transpose(1, 0, 2)
    # The span of a bell-shaped population, as judged from each of its tails.
    above, noise = top - backgrounds, np.minimum(5.7 * (low - lowest), 4.2 * (top - high))
    even = np.minimum(np.maximum(above - noise, 3 * (lowest - backgrounds)), above)
    return np.maximum(np.where(rises, above, even), 0)


def ceilings_of(rows: np.ndarray) -> np.ndarray:
    return np.array([ceiling_of(values) for values in rows.T.copy()], np.float32)


class _Fit:
    """The gains and the illumination, as they are improved round by round."""

    def __init__(self, survey: Survey, sample: _Sample, usual: np.ndarray) -> None:
        self.sample, self.light = sample, np.zeros(3, np.float32)
        ratios = survey.bright / usual
        shared = levels.brightness(ratios)
        lit = levels.is_lit(shared)
        shared = np.where(lit, shared, np.median(shared[lit]) if lit.any() else 1)[:, None]
        own = np.log(np.clip(ratios / shared, 0.5, 2)) * (lit & ~survey.is_even)[:, None]
        self.first = self.log_shared = np.log(shared)
        self.log_gains = self.first + own

    def values(self, ceilings: np.ndarray | float = 1) -> np.ndarray:
        sample, factors = self.sample, (np.exp(-self.log_gains) / ceilings).astype(np.float32)
        values = sample.rows * factors.take(sample.unit, axis=0)
        return values / np.exp(sample.terms @ self.light)[:, None] if self.light.any() else values

    def scaled(self, ceilings: np.ndarray) -> np.ndarray:
        return np.minimum(self.values(ceilings), 1)

    def improve(self, ceilings: np.ndarray, centres: np.ndarray, number: int) -> np.ndarray:
        """Assigns the patches, moves the gains, and returns the mean of each cluster."""
        scaled, shape = self.scaled(ceilings), (len(self.first), len(centres))
        labels = nearest_centre(scaled, centres)
        cell, each = self.sample.unit * len(centres) + labels, np.arange(len(labels) + 1)
        members = csc_array(
            (np.ones(len(cell), np.float32), cell, each), (math.prod(shape), len(cell))
        )
        sums = (members @ scaled).reshape(*shape, -1)
        counts = np.bincount(cell, minlength=math.prod(shape)).reshape(*shape, 1)

        # Only the clusters that are rich in a marker say how strongly it stained.
        weights = (centres / max(centres.max(), 1e-9)) ** 4
        evidence = (counts * weights).sum(axis=1)
        ratios = (sums * weights / np.maximum(centres, 1e-9)).sum(axis=1)
        ratios = np.clip(ratios / np.maximum(evidence, 1e-30), 0.5, 2)
        votes = evidence * (self.log_gains + np.log(ratios))
        prior = np.maximum(_PRIOR_SHARE * counts.sum(axis=1), 0.5)
        shared = votes.sum(axis=1, keepdims=True) + prior * self.log_shared
        shared /= evidence.sum(axis=1, keepdims=True) + prior
        self.log_shared = np.clip(shared, self.first - _WIDEST, self.first + _WIDEST)
        own = (votes + prior * self.log_shared) / (evidence + prior)
        self.log_gains = np.clip(own, self.log_shared - _WIDEST, self.log_shared + _WIDEST)
        if number in _LIGHT_ROUNDS:
            self._improve_light(scaled, centres, labels)
        sizes = counts.sum(axis=0)
        return np.where(sizes, sums.sum(axis=0) / np.maximum(sizes, 1), centres)

    def _improve_light(self, scaled: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> None:
        """Only shading that the fields share is the microscope's. The rest may be the tissue's."""
        strength = np.square(centres).sum(axis=1)
        rich = np.flatnonzero((strength > strength.max() / 9)[labels])
        own = labels[rich]
        ratios = (scaled @ centres.T.astype(np.float32))[rich, own] / strength[own]
        table = np.column_stack(
            [np.ones(len(rich)), self.sample.terms[rich], np.log(np.maximum(ratios, 0.1))]
        )
        fields = np.split(table, np.flatnonzero(np.diff(self.sample.field[rich])) + 1)
        moments = np.array([rows.T @ rows for rows in fields if len(rows) >= 40])
        if len(moments) < _FEWEST_LIT_ROIS:
            return
        ridge = np.diag([0, 1, 1, 1]) * 1e-3 * moments[:, :1, :1]
        slopes = (
            self.light + np.linalg.solve(moments[:, :4, :4] + ridge, moments[:, :4, 4:])[:, 1:, 0]
        )
        middle = np.median(slopes, axis=0)
        is_shared = np.abs(middle) > 2 * slopes.std(axis=0, ddof=1)
        self.light = (middle * (is_shared & (2 * np.abs(middle) > _LEAST_SHADING))).astype(
            np.float32
        )


def _landmarks(patches: Patches, rois: list[str]) -> np.ndarray:
    size = sum(patches.lattices[roi].n_kept for roi in rois)
    step = math.ceil(math.sqrt(size / _SURVEYED_PATCHES / 2))
    if not step:  # Its regions hold no patch.
        return levels.landmarks(np.zeros((len(patches.markers), 1), np.float32))
    planes = (own for own in map(patches.kept_means, rois) if own.size)
    values = np.hstack([own[:, ::step, ::step].reshape(len(own), -1).copy() for own in planes])
    marks, is_scanned = levels.landmarks(values), values.any(axis=0)
    if len(values) > 1 and is_scanned.any() and not is_scanned.all():
        # A stitched image is zero where nothing was scanned, and has its offset everywhere else.
        scanned = levels.landmarks(values[:, is_scanned])
        if levels.rises_from_floor(scanned).any() and (scanned[0] > scanned[3] / 5).all():
            return scanned
    return marks


def _light_terms(shape: tuple[int, ...], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    y, x = (2 * rows + 1) / shape[0] - 1, (2 * columns + 1) / shape[1] - 1
    # x² + y² averages 2/3, so that the light leaves a field's gain as it is.
    return np.stack(np.broadcast_arrays(x, y, x * x + y * y - 2 / 3), axis=-1, dtype=np.float32)
