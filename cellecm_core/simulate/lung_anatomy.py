"""The layout of a lung section at 1 µm per pixel: alveoli, airways and their vessels."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

_ALVEOLUS_UM = 46
_COARSE_PX = 4
_FIBRE_SPACING_UM = 6.5
_FIBRE_CONTRAST = 0.6
_AREA_PER_AIRWAY_UM2 = 150_000


class Zone(IntEnum):
    LUMEN = 0
    ALVEOLAR_WALL = 1
    EPITHELIUM = 2
    AIRWAY_WALL = 3
    ENDOTHELIUM = 4
    VESSEL_CUFF = 5
    LYMPHOID = 6


@dataclass(frozen=True)
class Anatomy:
    """Allergic airways have thicker walls, and a lymphoid aggregate beside their vessel."""

    shape: tuple[int, int]
    allergic: bool
    alveolar_wall_um: float
    seed: int

    def zones(self) -> np.ndarray:
        """(row, column) of `Zone` values."""
        return self._layout()[0]

    def fibres(self) -> np.ndarray:
        """(row, column) brightness about 1: wavy fibres that circle each airway and vessel."""
        radius_um, rng = self._layout()[1], np.random.default_rng([self.seed, 5])
        phase = 2 * np.pi * radius_um / _FIBRE_SPACING_UM + 1.5 * smooth_noise(rng, self.shape, 22)
        return np.where(radius_um > 0, 1 + np.float32(_FIBRE_CONTRAST) * np.sin(phase), 1)

    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        """The zones, and the distance from the middle of their airway or vessel; else 0."""
        rng = np.random.default_rng(self.seed)
        zones, radii_um = self._alveoli(rng), np.zeros(self.shape, np.float32)
        rows, columns = self.shape
        count = max(1, round(rows * columns / _AREA_PER_AIRWAY_UM2))
        rings = []
        for centre in _spread_points(rng, self.shape, count):
            airway_um, vessel_um = rng.uniform(42, 66), rng.uniform(17, 28)
            wall_um = rng.uniform(19, 25) + 8 * self.allergic
            towards_middle = np.arctan2(*(np.array(self.shape) / 2 - centre))
            angle = towards_middle + rng.uniform(-0.9, 0.9)
            vessel = centre + (airway_um + wall_um + vessel_um + 34) * _direction(angle)
            airway = _Outline(rng, self.shape, centre, folds_um=4)
            tube = _Outline(rng, self.shape, vessel, folds_um=0.5)
            rings += [
                (0, tube, vessel_um + rng.uniform(28, 36), Zone.VESSEL_CUFF),
                (2, airway, airway_um + 13 + wall_um, Zone.AIRWAY_WALL),
                (3, airway, airway_um + 13, Zone.EPITHELIUM),
                (3, tube, vessel_um + 6, Zone.ENDOTHELIUM),
                (4, airway, airway_um, Zone.LUMEN),
                (4, tube, vessel_um, Zone.LUMEN),
            ]
            if self.allergic:
                beside = vessel + (vessel_um + 48) * _direction(angle + rng.choice([-1.3, 1.3]))
                aggregate = _Outline(rng, self.shape, beside, folds_um=1)
                rings.append((1, aggregate, rng.uniform(32, 42), Zone.LYMPHOID))
        for _, outline, radius_um, zone in sorted(rings, key=lambda ring: ring[0]):
            outline.fill(zones, radii_um, radius_um, zone)
        return zones, radii_um

    def _alveoli(self, rng: np.random.Generator) -> np.ndarray:
        """Walls follow the borders of a warped Voronoi tiling, with rounded air spaces."""
        rows, columns = self.shape
        grid = np.mgrid[-1 : rows / _ALVEOLUS_UM + 1, -1 : columns / _ALVEOLUS_UM + 1]
        sites = (grid + rng.uniform(-0.38, 0.38, grid.shape)).reshape(2, -1).T * _ALVEOLUS_UM
        coarse = np.mgrid[0:rows:_COARSE_PX, 0:columns:_COARSE_PX].astype(np.float32)
        coarse += [3.5 * smooth_noise(rng, coarse.shape[1:], 7) for _ in range(2)]
        distances, _ = KDTree(sites).query(np.moveaxis(coarse, 0, -1), k=3)
        gaps = distances[..., 1:] - distances[..., :1]
        rounded_gap = -5 * np.log(np.exp(-gaps / 5).sum(axis=-1))
        thickness = self.alveolar_wall_um + 1.2 * smooth_noise(rng, self.shape, 70)
        return (_resize(rounded_gap, self.shape) < thickness).astype(np.uint8)


class _Outline:
    """A slightly oval, wavy closed curve that can be filled at any radius."""

    _REACH_PX = 145

    def __init__(
        self, rng: np.random.Generator, shape: tuple[int, int], centre: np.ndarray, folds_um: float
    ) -> None:
        first = np.clip(centre.astype(int) - self._REACH_PX, 0, shape)
        last = np.clip(centre.astype(int) + self._REACH_PX, 0, shape)
        self.window = slice(first[0], last[0]), slice(first[1], last[1])
        y, x = (
            (axis - at).astype(np.float32)
            for axis, at in zip(np.ogrid[self.window], centre, strict=True)
        )
        angle, phases = np.arctan2(y, x), rng.uniform(0, 2 * np.pi, 3).tolist()
        oval = 1 + 0.12 * np.cos(2 * angle + phases[0]) + 0.04 * np.cos(3 * angle + phases[1])
        self.distance_um = np.sqrt(x * x + y * y) / oval
        fading = np.clip((95 - self.distance_um) / 45, 0, 1)
        self.distance_um += folds_um * fading * np.cos(11 * angle + 2 * np.sin(angle + phases[2]))

    def fill(self, zones: np.ndarray, radii_um: np.ndarray, radius_um: float, zone: Zone) -> None:
        inside = self.distance_um < radius_um
        zones[self.window][inside], radii_um[self.window][inside] = zone, self.distance_um[inside]


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale_px: float) -> np.ndarray:
    """Roughly standard normal values that change over `scale_px`."""
    return _resize(rng.standard_normal([int(side / scale_px) + 2 for side in shape]), shape)


def _resize(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _direction(angle: float) -> np.ndarray:
    return np.array([np.sin(angle), np.cos(angle)])


def _spread_points(rng: np.random.Generator, shape: tuple[int, int], count: int) -> np.ndarray:
    points = rng.uniform(0.22, 0.78, (1, 2)) * shape
    while len(points) < count:
        candidates = rng.uniform(0.12, 0.88, (30, 2)) * shape
        points = np.vstack([points, candidates[KDTree(points).query(candidates)[0].argmax()]])
    return points
