"""A mouse cohort of control and allergic lungs, with known matrix, niches and contacts.

Planted in allergic mice: B-cell aggregates beside vessels; monocytes that move from the alveolar
to the airway matrix; and eosinophils that move from the alveolar to the vascular matrix.
The demo's also have denser cells, and threefold Ki67 in fibroblasts on the airway matrix.
Staining differs from slide to slide, but not between the conditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.simulate.lung_anatomy import Anatomy, Zone, smooth_noise
from cellecm_core.simulate.lung_markers import cell_marker_values
from cellecm_core.study import RoiImage, Study

# Mean counts per pixel in the airway, alveolar and vascular matrix.
MARKER_COUNTS = {
    "Collagen VI": (60, 7, 12),
    "Fibronectin": (48, 9, 10),
    "Hyaluronan": (30, 3, 11),
    "Collagen IV": (10, 55, 8),
    "Heparan sulfate": (6, 42, 5),
    "Fibrinogen": (4, 28, 3),
    "Laminin": (16, 34, 6),
    "Collagen I": (14, 5, 70),
    "Collagen III": (10, 4, 52),
    "Elastin": (6, 8, 36),
}
FIBROUS_MARKERS = ("Collagen I", "Collagen III", "Elastin", "Fibronectin")
MATRIX_OF_ZONE = {
    Zone.AIRWAY_WALL: 1,
    Zone.ALVEOLAR_WALL: 2,
    Zone.ENDOTHELIUM: 3,
    Zone.VESSEL_CUFF: 3,
    Zone.LYMPHOID: 3,
}
IMMUNE_TYPES = (
    "Alveolar macrophage",
    "B cell",
    "Dendritic cell",
    "Eosinophil",
    "Interstitial macrophage",
    "Monocyte",
    "Neutrophil",
    "T cell",
)

_RARE = dict.fromkeys(IMMUNE_TYPES[1:], 1.0)
_CONTROL: dict[Zone, dict[str, float]] = {
    Zone.ALVEOLAR_WALL: _RARE
    | {"AT1": 30, "AT2": 20, "Endothelial": 22, "Pericyte": 5, "Fibroblast": 4}
    | {"Alveolar macrophage": 10, "Monocyte": 4, "Eosinophil": 3, "Neutrophil": 2, "T cell": 2},
    Zone.EPITHELIUM: {"Airway epithelium": 97, "Dendritic cell": 3},
    Zone.AIRWAY_WALL: _RARE
    | {"Smooth muscle": 45, "Fibroblast": 32, "Interstitial macrophage": 7, "Dendritic cell": 5},
    Zone.ENDOTHELIUM: {"Endothelial": 92, "Pericyte": 8},
    Zone.VESSEL_CUFF: _RARE
    | {"Fibroblast": 50, "Smooth muscle": 16, "Pericyte": 10, "Interstitial macrophage": 8}
    | {"T cell": 4, "B cell": 3},
    Zone.LYMPHOID: {"B cell": 80, "T cell": 15, "Dendritic cell": 5},
}
_ALLERGIC_CHANGES: dict[Zone, dict[str, float]] = {
    Zone.ALVEOLAR_WALL: {"Monocyte": 1.5, "Eosinophil": 1.5},
    Zone.AIRWAY_WALL: {"Monocyte": 42},
    Zone.VESSEL_CUFF: {"Eosinophil": 50},
}
# The share of lattice sites that hold a cell, by zone.
_OCCUPANCY = np.array([0, 0.44, 1, 0.66, 1, 0.58, 1])
_SITE_SPACING_UM = 7.4
# The gain and offset of each slide. A slide holds a mouse of each condition.
_SLIDES = ((1.0, 0.0), (0.55, 4.0), (1.25, 2.0), (0.7, 8.0), (0.9, 0.0), (0.6, 3.0))
_PIXELS_PER_HOT = 20_000


@dataclass(frozen=True, eq=False)
class LungImage(RoiImage):
    """Drawn anew from its seed at each read, so that a large cohort never sits in memory."""

    anatomy: Anatomy
    dtype: str
    slide: int | None = None
    fibrous: bool = False

    def true_matrix(self) -> np.ndarray:
        """(row, column): 0 for background, then airway, alveolar and vascular matrix."""
        return np.array([MATRIX_OF_ZONE.get(zone, 0) for zone in Zone])[self.anatomy.zones()]

    def read(self, channels: Sequence[str]) -> np.ndarray:
        rng = np.random.default_rng([self.anatomy.seed, 1])
        matrix = self.true_matrix()
        mottle = np.exp(0.13 * smooth_noise(rng, self.shape, 2.5))
        mottle *= np.exp(0.05 * smooth_noise(rng, self.shape, 50))
        fibres = mottle * self.anatomy.fibres() if self.fibrous else mottle
        # One bank of speckle, read at a different offset for each marker, is several times
        # quicker than fresh random numbers.
        speckle = rng.standard_gamma(9, 2 * matrix.size, dtype=np.float32) / 9
        pixels = np.empty((len(channels), *self.shape), self.dtype)
        for plane, name in zip(pixels, channels, strict=True):
            own = np.random.default_rng([self.anatomy.seed, 2, self.channels.index(name)])
            counts = np.array([0.8, *MARKER_COUNTS[name]]) * own.lognormal(0, 0.05)
            noise = speckle[own.integers(matrix.size) :][: matrix.size].reshape(self.shape)
            gain, offset = self.staining(name)
            counts = (gain * counts).astype(np.float32)
            texture = fibres if name in FIBROUS_MARKERS else mottle
            plane[:] = np.minimum(counts[matrix] * texture * noise + offset, 255)
            if self.slide is not None:
                plane.flat[own.integers(matrix.size, size=matrix.size // _PIXELS_PER_HOT)] = 255
        return pixels

    def staining(self, marker: str) -> tuple[float, float]:
        """The gain and the offset of a marker on this image's slide."""
        if self.slide is None:
            return 1.0, 0.0
        rng = np.random.default_rng([self.slide, 4, self.channels.index(marker)])
        gain, offset = _SLIDES[self.slide % len(_SLIDES)]
        return gain * rng.lognormal(0, 0.12), offset

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of("lung", repr(self.anatomy), self.dtype, self.slide, self.fibrous)


def lung_cohort(
    seed: int = 0,
    *,
    mice: tuple[int, int] = (5, 5),
    rois_per_mouse: int = 3,
    shape: tuple[int, int] = (420, 520),
    dtype: str = "uint8",
    wall_um: float = 10.5,
    even_staining: bool = False,
    markers: bool = False,
    allergic_density: float = 1.0,
    fibres: bool = False,
) -> Study:
    """`mice` counts the control and the allergic animals; `shape` is in µm and in pixels.

    markers: whether the cells have marker values. allergic_density: as a multiple of the controls'.
    fibres: whether the `FIBROUS_MARKERS` circle the airways and vessels as fibres.
    """
    rng = np.random.default_rng(seed)
    rows, images, tendencies, mouse_seeds = [], {}, {}, {}
    for condition, count in zip(("control", "allergic"), mice, strict=True):
        for number in range(1, count + 1):
            mouse = f"{condition[0].upper()}{number}"
            cell_types = sorted({name for weights in _CONTROL.values() for name in weights})
            tendency = pd.Series(rng.lognormal(0, 0.15, len(cell_types)), cell_types)
            first_roi = f"{mouse}-1"
            for field in range(1, rois_per_mouse + 1):
                roi = f"{mouse}-{field}"
                anatomy = Anatomy(shape, condition == "allergic", wall_um, int(rng.integers(2**62)))
                slide = None if even_staining else number - 1
                images[roi] = LungImage(tuple(MARKER_COUNTS), shape, anatomy, dtype, slide, fibres)
                tendencies[roi], mouse_seeds[roi] = tendency, images[first_roi].anatomy.seed
                rows.append((roi, mouse, condition, 1.0))

    def cells_of(roi: str) -> pd.DataFrame:
        anatomy, slide = images[roi].anatomy, images[roi].slide
        density = allergic_density if anatomy.allergic else 1.0
        cells, zones = _place_cells(anatomy, tendencies[roi], density)
        if markers:
            gain = 1 if slide is None else _SLIDES[slide % len(_SLIDES)][0]
            values = cell_marker_values(anatomy, cells, zones, mouse_seeds[roi])
            cells = cells.join((gain * values).round(2))
        return cells.assign(roi=roi)

    cells = map_tasks(cells_of, images, "Placing cells")
    return Study.assemble(
        "Allergic lung",
        pd.concat(cells, ignore_index=True),
        pd.DataFrame(rows, columns=["roi", "subject", "condition", "pixel_size_um"]),
        images=images,
        ecm_markers=tuple(MARKER_COUNTS),
        immune_types=IMMUNE_TYPES,
        synthetic=True,
    )


def demo_cohort(seed: int = 0) -> Study:
    return lung_cohort(seed, markers=True, allergic_density=1.3, fibres=True)


def paper_scale_cohort(seed: int = 0) -> Study:
    """The size of the paper's cohort, as float32 like a steinbock export."""
    return lung_cohort(seed, mice=(6, 6), shape=(790, 760), dtype="float32", wall_um=12.8)


def _place_cells(
    anatomy: Anatomy, tendency: pd.Series, density: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Cells on a jittered hexagonal lattice, and their zones.

    tendency: the mouse's own lean to each type.
    """
    rng = np.random.default_rng([anatomy.seed, 3])
    rows, columns = anatomy.shape
    spacing_um = _SITE_SPACING_UM / np.sqrt(density)
    y, x = np.mgrid[0 : rows : spacing_um * 0.866, 0:columns:spacing_um]
    x[1::2] += spacing_um / 2
    x, y = (axis.ravel() + rng.normal(0, 1.1, axis.size) for axis in (x, y))
    inside = (x >= 0) & (x <= columns - 1) & (y >= 0) & (y <= rows - 1)
    x, y = x[inside].round(2), y[inside].round(2)
    zones = anatomy.zones()[y.round().astype(int), x.round().astype(int)]
    occupied = rng.random(len(x)) < _OCCUPANCY[zones]
    x, y, zones = x[occupied], y[occupied], zones[occupied]
    cell_type = np.empty(len(x), object)
    for zone, usual in _CONTROL.items():
        weights = pd.Series(usual | (_ALLERGIC_CHANGES.get(zone, {}) if anatomy.allergic else {}))
        weights *= tendency[weights.index]
        here = zones == zone
        cell_type[here] = rng.choice(weights.index, here.sum(), p=weights / weights.sum())
    return pd.DataFrame({"x_um": x, "y_um": y, "cell_type": cell_type}), zones
