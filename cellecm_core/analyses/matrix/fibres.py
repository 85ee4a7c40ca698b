"""Fibres in each patch, and their direction, density, thickness and gaps in each ROI."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cellecm_core.analyses.matrix.settings import FibreSettings, MatrixSettings
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import Shelf, put_away
from cellecm_core.engine.steps import step
from cellecm_core.graph.extent import Extent, tissue_extents
from cellecm_core.graph.fibres import Channel, channels_of
from cellecm_core.graph.patches import Lattice, check_patch_values, map_images
from cellecm_core.stats.cross_sections import FARTHEST_GAP, cross_sections
from cellecm_core.stats.orientation import LEAST_SIGMA_PX, mean_direction
from cellecm_core.study import RoiImage, Study, reads
from cellecm_core.study.names import known_name, simple

NO_FIBRE = 255
NUMBERS = ("angle_deg", "alignment", "coherence", "thickness_um", "gap_um")
NO_CHANNEL = "The image has no such channel"
TOO_COARSE = "Pixels too coarse for this scale"
NO_SIGNAL = "No fibres above the noise"
SPECKS = "Specks or blobs, not fibres"
TOO_THIN = "Too thin for these pixels to measure"
_NO_FIBRES = re.compile(
    r"^col(lagen)?(type)?(iv|4)|laminin|nidogen|perlecan|heparan|chondroitin|hyaluron|versican"
)
_FEWEST_PATCHES = 20
_CUTS = 150
_FEWEST_CUTS = 10
_THINNEST_PX = 1.8


@dataclass(frozen=True, eq=False)
class Fibres:
    """fields: uint8 (marker, 2, row, column) for each ROI with an image: each patch's angle in
        degrees, or `NO_FIBRE`, and its coherence in per cent.
    table: roi, marker, `NUMBERS`, the `patches` with fibres, and a `note` that says why numbers
        are missing.
    """

    markers: tuple[str, ...]
    lattices: dict[str, Lattice]
    fields: Mapping[str, np.ndarray]
    table: pd.DataFrame

    def of(self, roi: str, marker: str) -> np.ndarray:
        """The angles and the coherences."""
        return self.fields[roi][self.markers.index(marker)]


def fibre_markers(study: Study, settings: FibreSettings) -> tuple[str, ...]:
    if not study.images:
        return ()
    named = (known_name(name, study.channels, "channel") for name in settings.fibre_markers)
    return tuple(dict.fromkeys(named)) or study.ecm_markers


def fibre_formers(study: Study) -> tuple[str, ...]:
    """The ECM markers, less those known to form sheets or gels. All, if none would be left."""
    formers = [name for name in study.ecm_markers if not _NO_FIBRES.search(simple(name))]
    return tuple(formers) or study.ecm_markers


def _image_reads(study: Study, settings: FibreSettings) -> reads.Digests:
    sizes = digest_of([study.pixel_size_um(roi) for roi in study.images])
    markers = fibre_markers(study, settings)
    return reads.channels(study, markers) | {"fibre markers": digest_of(markers, sizes)}


@step(version=1, reads=(_image_reads,))
def find_fibres(study: Study, settings: FibreSettings) -> Fibres:
    return fibres_in(study, settings, study.rois)


def shown_fibres(study: Study, settings: FibreSettings, rois: Sequence[str]) -> Fibres:
    """At least those of these ROIs, at the least cost."""
    if set(study.images) <= set(rois):
        return find_fibres(study, settings)
    return find_fibres.cached(study, settings) or fibres_in(study, settings, rois)


def fibres_in(study: Study, settings: FibreSettings, rois: Sequence[str]) -> Fibres:
    markers = fibre_markers(study, settings)
    rois = [roi for roi in rois if roi in study.images and markers]
    lattices = {roi: Lattice.of(study, roi, settings.patch_size_um) for roi in rois}
    check_patch_values(study, lattices, 2 * len(markers), "fibre markers")
    found = map_images(
        study,
        lattices,
        partial(_roi_fibres, markers=markers, scale_um=settings.fibre_scale_um),
        "Tracing fibres",
        then=lambda own: (put_away(own[0]), own[1]),
    )
    rows = [{"roi": roi, **row} for roi, (_, own) in zip(rois, found, strict=True) for row in own]
    table = pd.DataFrame(rows, columns=["roi", "marker", *NUMBERS, "patches", "note"])
    fields = Shelf({roi: field for roi, (field, _) in zip(rois, found, strict=True)})
    return Fibres(markers, lattices, fields, table.astype(dict.fromkeys(NUMBERS, float)))


def fibre_table(study: Study, settings: MatrixSettings) -> pd.DataFrame:
    """`Fibres.table` with `tissue_um2`, and `density`: the share of that in patches with fibres."""
    fibres = find_fibres(study, settings)
    table = fibres.table
    extents = tissue_extents(study, settings) if len(table) else {}
    area_um2 = table["patches"] * [fibres.lattices[roi].side_um ** 2 for roi in table["roi"]]
    traced_um2 = {roi: _traced_um2(extents[roi], own) for roi, own in fibres.lattices.items()}
    tissue_um2 = np.maximum([traced_um2[roi] for roi in table["roi"]], area_um2.astype(float))
    table = table.assign(density=area_um2 / tissue_um2.where(area_um2 > 0), tissue_um2=tissue_um2)
    return table[["roi", "marker", *NUMBERS, "density", "patches", "tissue_um2", "note"]]


def _traced_um2(tissue: Extent, lattice: Lattice) -> float:
    """Without the patches that a region's line cuts, which get no fibres. Small regions would
    otherwise seem to have fewer.
    """
    if not (kept := lattice.kept):
        return tissue.area_um2
    y, x = lattice.axes_um()
    half = (lattice.side_um - lattice.pixel_size_um) / 2
    is_tissue = tissue.grid(x, y)
    xs, ys = ((own - half, np.minimum(own + half, own[-1])) for own in (x, y))
    corners = [kept.grid(across, down) for across in xs for down in ys]
    is_whole = np.logical_and.reduce([is_tissue, *corners])
    return tissue.area_um2 * is_whole.sum() / max(is_tissue.sum(), 1)


def _roi_fibres(
    image: RoiImage, lattice: Lattice, markers: Sequence[str], scale_um: float
) -> tuple[np.ndarray, list[dict[str, object]]]:
    field = np.zeros((len(markers), 2, *lattice.shape), np.uint8)
    field[:, 0] = NO_FIBRE
    present = [name for name in markers if name in image.channels]
    rows: dict[str, dict[str, object]] = {name: {"note": TOO_COARSE} for name in present}
    if scale_um / lattice.pixel_size_um >= LEAST_SIGMA_PX:
        for channel in channels_of(image, present):
            own = field[markers.index(channel.name)]
            rows[channel.name] = _measure(channel, lattice, scale_um, own)
    absent = {"note": NO_CHANNEL}
    return field, [{"marker": name, "patches": 0, **rows.get(name, absent)} for name in markers]


def _measure(
    channel: Channel, lattice: Lattice, scale_um: float, field: np.ndarray
) -> dict[str, object]:
    """A row of the table. Fills `field` where there are fibres."""
    lines = channel.lines(lattice, scale_um)
    clear, counted = lines.clear, lines.counted
    n_clear = int(np.count_nonzero(clear))
    if min(n_clear, int(np.count_nonzero(counted))) < _FEWEST_PATCHES:
        return {"note": NO_SIGNAL}
    # Specks reach about 0.08, and more by chance where they are few.
    if lines.continuity() < 0.1 + 0.7 / math.sqrt(n_clear):
        return {"note": SPECKS}
    own = np.flatnonzero(counted)
    angles, coherence = lines.angle_deg.take(own), lines.coherence.take(own)
    field[0].put(own, np.rint(angles).astype(np.uint8) % 180)
    field[1].put(own, np.rint(100 * coherence).astype(np.uint8))
    angle, alignment = mean_direction(angles)

    chosen = np.flatnonzero(clear)[np.linspace(0, n_clear - 1, min(_CUTS, n_clear)).astype(int)]
    places = np.divmod(chosen, clear.shape[1])
    xy_px = lattice.centres_um(*places) / lattice.pixel_size_um
    cuts = _cuts(channel, xy_px, lines.angle_deg[places], lines.sigma_px)
    thickness, gap = (
        _median(one) * lattice.pixel_size_um for one in cuts[~np.isnan(cuts).any(axis=1)].T
    )
    too_thin = thickness < _THINNEST_PX * lattice.pixel_size_um
    return {
        "angle_deg": round(angle, 2) % 180,
        "alignment": alignment,
        "coherence": float(coherence.mean()),
        "thickness_um": np.nan if too_thin else thickness,
        "gap_um": min(gap, FARTHEST_GAP * scale_um),
        "patches": len(angles),
        "note": TOO_THIN * too_thin,
    }


def _cuts(channel: Channel, xy_px: np.ndarray, angles: np.ndarray, sigma_px: float) -> np.ndarray:
    if channel.pixels is not None:
        return cross_sections(channel.pixels, xy_px, angles, sigma_px)
    reach = math.ceil((FARTHEST_GAP + 12) * sigma_px)

    def cut(number: int) -> np.ndarray:
        corner = (xy_px[number].astype(int) - reach).clip(0)
        columns, rows = (slice(first, first + 2 * reach + 2) for first in corner.tolist())
        window = channel.image.read_window([channel.name], rows, columns)[0]
        return cross_sections(window, xy_px[[number]] - corner, angles[[number]], sigma_px, number)

    return np.vstack(map_tasks(cut, range(len(xy_px))))


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) >= _FEWEST_CUTS else math.nan
