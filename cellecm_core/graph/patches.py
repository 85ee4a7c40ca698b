"""Mean ECM marker intensities on a lattice of square patches."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import Shelf, put_away
from cellecm_core.engine.steps import step
from cellecm_core.graph.fibres import local_alignments
from cellecm_core.graph.pixels import block_sums, hot_pixels, mend_block_sums
from cellecm_core.graph.settings import PatchSettings
from cellecm_core.graph.tiles import check_size, is_slide
from cellecm_core.study import RoiImage, Study, reads
from cellecm_core.study.image_parts import analysed_image
from cellecm_core.study.names import known_name
from cellecm_core.study.outline import Outline

MOST_PATCH_VALUES = 1_000_000_000
BAND_PIXELS = 60_000_000
FITTED_PATCHES = 30_000
_PERCENTILE = 99.5
# Hot pixels are judged within stripes of this height, so reading in bands changes no result.
_STRIPE_PX = 2100


@dataclass(frozen=True)
class Lattice:
    """How patches tile one image, from its top-left corner. `kept` is what regions leave of it."""

    image_shape: tuple[int, int]
    patch_px: int
    pixel_size_um: float
    kept: Outline | None = None

    @classmethod
    def of(cls, study: Study, roi: str, patch_size_um: float) -> "Lattice":
        pixel_size_um = study.pixel_size_um(roi)
        if not pixel_size_um > 0:
            raise InputError(f"The pixel size of ROI {roi} is unknown. Give it with --pixel-size.")
        patch_px = max(1, math.floor(patch_size_um / pixel_size_um + 0.5))
        lattice = cls(study.images[roi].shape, patch_px, pixel_size_um, study.kept.get(roi))
        check_size(roi, lattice.shape)
        return lattice

    @property
    def side_um(self) -> float:
        return self.patch_px * self.pixel_size_um

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.image_shape
        return math.ceil(rows / self.patch_px), math.ceil(columns / self.patch_px)

    def centres_um(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(x, y) of the given patches. A border patch sits at the centre of the pixels it has."""
        y, x = self.axes_um()
        return np.column_stack([x[columns], y[rows]])

    @cached_property
    def is_kept(self) -> np.ndarray | None:
        """(row, column) whether each patch's centre is; None where all of the image is."""
        y, x = self.axes_um()
        return self.kept.grid(x, y) if self.kept else None

    @property
    def n_kept(self) -> int:
        return math.prod(self.shape) if self.is_kept is None else int(self.is_kept.sum())

    def only_kept(self, values: np.ndarray) -> np.ndarray:
        """(marker, row, column) values, or those of the kept patches as a single row."""
        return values if self.is_kept is None else values[:, self.is_kept][:, None]

    def axes_um(self) -> list[np.ndarray]:
        """The y of each row of patches, and the x of each column."""
        return [self._axis_centres_um(length) for length in self.image_shape]

    def _axis_centres_um(self, length_px: int) -> np.ndarray:
        first = np.arange(0, length_px, self.patch_px)
        last = np.minimum(first + self.patch_px, length_px) - 1
        return (first + last) / 2 * self.pixel_size_um


@dataclass(frozen=True, eq=False)
class Patches:
    """`means` holds float32 (marker, row, column) for each ROI that has an image, and
    `alignments` the same for any `fibre_markers`. A patch that is not kept has means of 0.
    """

    markers: tuple[str, ...]
    lattices: dict[str, Lattice]
    means: Mapping[str, np.ndarray]
    fibre_markers: tuple[str, ...] = ()
    alignments: Mapping[str, np.ndarray] = field(default_factory=dict)

    def kept_means(self, roi: str) -> np.ndarray:
        """What may be fitted on."""
        return self.lattices[roi].only_kept(self.means[roi])


def block_means(plane: np.ndarray, side_px: int, *, clean: bool = False) -> np.ndarray:
    """Mean of each square block of a 2-D image, over those of its pixels that are finite.

    clean: each hot pixel counts as its brightest neighbour.
    """
    sums, counts = block_sums(plane, side_px), _block_pixels(plane.shape, side_px)
    if not np.isfinite(sums).all():
        counts = np.maximum(mend_block_sums(plane, side_px, sums), 1)
    if clean:  # Mending the sums spares a copy of the image.
        places, levels = hot_pixels(plane)
        rows, columns = np.divmod(np.array(places, int), plane.shape[1])
        changes = np.nan_to_num(np.array(levels) - plane[rows, columns], neginf=0)
        np.add.at(sums, (rows // side_px, columns // side_px), changes)
    return (sums / counts).astype(np.float32)


@lru_cache(maxsize=2)
def _block_pixels(shape: tuple[int, int], side_px: int) -> np.ndarray:
    heights, widths = (np.bincount(np.arange(length) // side_px) for length in shape)
    return np.outer(heights, widths).astype(np.float32)


def channel_block_means(
    image: RoiImage, channels: Sequence[str], side_px: int, *, clean: bool = False
) -> np.ndarray:
    """(channel, row, column) block means. A large image is read in bands of whole blocks.

    clean: hot pixels are removed first.
    """

    stripe_px = max(1, _STRIPE_PX // side_px) * side_px if clean else side_px

    def averaged(plane: np.ndarray) -> np.ndarray:
        if not clean:
            return block_means(plane, side_px)
        stripes = (plane[top : top + stripe_px] for top in range(0, len(plane), stripe_px))
        return np.vstack([block_means(stripe, side_px, clean=True) for stripe in stripes])

    rows, columns = image.shape
    if len(channels) * rows * columns <= BAND_PIXELS:
        return np.stack([averaged(plane) for plane in image.read(channels)])
    band_px = max(1, BAND_PIXELS // columns // stripe_px) * stripe_px
    shape = len(channels), math.ceil(rows / side_px), math.ceil(columns / side_px)
    means = np.empty(shape, np.float32)

    def fill(task: tuple[int, int]) -> None:
        channel, start = task
        band = averaged(image.read_rows([channels[channel]], start, start + band_px)[0])
        means[channel, start // side_px :][: len(band)] = band

    map_tasks(fill, itertools.product(range(len(channels)), range(0, rows, band_px)))
    return means


def ceiling_of(values: np.ndarray) -> float:
    """The intensity that scaling maps to 1. It reorders `values`."""
    ceiling = np.percentile(values, _PERCENTILE, overwrite_input=True)
    if ceiling <= 0 < values.max():  # A sparse channel: take the percentile of its signal.
        ceiling = np.percentile(values[values > 0], _PERCENTILE)
    return float(ceiling) if ceiling > 0 else 1.0


def projection_order(means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Flat indices of an ROI's patches, sorted by a weighted sum of their markers."""
    return np.argsort(
        sum(weight * plane.ravel() for weight, plane in zip(weights, means, strict=True))
    )


def even_steps(order: np.ndarray, stride: int, phase: float) -> np.ndarray:
    """A stratified sample, and one that does not depend on where in the image a patch lies."""
    return order[int(phase * min(stride, len(order))) :: stride]


def check_patch_values(
    study: Study, lattices: Mapping[str, Lattice], per_patch: int, markers: str
) -> None:
    """Those of slides are kept on disk, and do not count. `markers` says of which kind they are."""
    held = [math.prod(one.shape) for roi, one in lattices.items() if not is_slide(study, roi)]
    if (values := per_patch * sum(held)) > MOST_PATCH_VALUES:
        raise InputError(
            f"This P_size gives {values:,} patch values, and the limit is {MOST_PATCH_VALUES:,}. "
            f"Choose a larger P_size or fewer {markers}."
        )


def map_images(
    study: Study,
    lattices: Mapping[str, Lattice],
    work: Callable[[RoiImage, Lattice], Any],
    stage_name: str,
    then: Callable[[Any], Any],
) -> list[Any]:
    """`map_tasks` over the images of these ROIs. No more of the study travels to a cluster."""
    tasks = [(analysed_image(study, roi), lattice) for roi, lattice in lattices.items()]
    alone = [is_slide(study, roi) for roi in lattices]
    return map_tasks(
        lambda task: work(*task), tasks, stage_name, remote=True, alone=alone, then=then
    )


@step(version=1, reads=(reads.ecm_images,))
def ecm_patches(study: Study, settings: PatchSettings) -> Patches:
    """The only step of the graph that reads images."""
    markers, what = study.ecm_markers, "ECM marker to cluster by fibres called"
    fibrous = tuple(
        dict.fromkeys(known_name(one, markers, what) for one in settings.cluster_fibres)
    )
    rois = [roi for roi in study.rois if roi in study.images]
    lattices = {roi: Lattice.of(study, roi, settings.patch_size_um) for roi in rois}
    for roi in rois:
        if missing := [name for name in markers if name not in study.images[roi].channels]:
            raise InputError(
                f"The image of ROI {roi} has no channel {listing(missing)}. Add it, or choose ECM "
                "markers (--ecm) that every ROI has."
            )
    check_patch_values(study, lattices, len(markers), "ECM markers")
    if lattices and not any(lattice.n_kept for lattice in lattices.values()):
        raise InputError("The regions are too small to hold a patch. Choose a smaller P_size.")
    clean = settings.scaling == "fitted"

    def averaged(image: RoiImage, lattice: Lattice) -> np.ndarray:
        means = channel_block_means(image, markers, lattice.patch_px, clean=clean)
        if lattice.is_kept is not None:
            means *= lattice.is_kept
        return means

    def shelved(work: Callable[[RoiImage, Lattice], np.ndarray], stage_name: str) -> Shelf:
        found = map_images(study, lattices, work, stage_name, then=put_away)
        return Shelf(dict(zip(rois, found, strict=True)))

    patches = Patches(markers, lattices, shelved(averaged, "Averaging patches"))
    if not fibrous:
        return patches
    scale_um = settings.cluster_fibre_scale_um
    alignments = shelved(
        lambda image, lattice: local_alignments(image, lattice, fibrous, scale_um), "Tracing fibres"
    )
    return replace(patches, fibre_markers=fibrous, alignments=alignments)
