"""The paper's two whole-graph simulations, and a harder form of the second.

ECM 1 is a mesh, ECM 2 a ring and ECM 3 a smaller ring inside it. A pixel is 1 µm, and each ROI is
its own subject.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.spatial import Delaunay

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.study import RoiImage, Study

SIDE_PX = 500
BRIGHTEST = {"ECM marker 1": 500, "ECM marker 2": 1000, "ECM marker 3": 1500}
RING_RADII_PX = (50, 25)
# Thinner rings hold so few patches that k-means splits the mesh instead of finding them.
RING_WIDTHS_PX = (12, 20)
# The mesh is cut this far from the middle of the outer ring, so that no default edge joins them.
GAP_PX = 17

# By simulation and condition, the two labels of the edge type that was planted there.
Planted = dict[str, tuple[str, str]]
PLANTED: dict[str, Planted] = {
    "ecm-ecm": {"linked": ("ECM-1", "ECM-2")},
    "cell-ecm": {"E on ECM 1": ("E", "ECM-1")},
    "cell-ecm-equal": {"E on ECM 1": ("E", "ECM-1"), "E on ECM 2": ("E", "ECM-2")},
}
_RESIDENTS = {"A": (4000, [1]), "B": (200, [2]), "C": (50, [3]), "D": (50, [3])}


@dataclass(frozen=True)
class _Condition:
    """`cells` gives each type's number, and the ECMs that it lies on."""

    cells: dict[str, tuple[int, list[int]]]
    linked: bool = True
    cells_on_links: bool = True


@dataclass(frozen=True, eq=False)
class MeshImage(RoiImage):
    """Drawn anew from its seed at each read. `linked` says whether the mesh meets the ring."""

    seed: int
    linked: bool

    def true_matrix(self) -> np.ndarray:
        """(row, column): 0 for background, else the number of the ECM."""
        rng = np.random.default_rng([self.seed, 0])
        points, centre = rng.uniform(0, SIDE_PX, (100, 2)), rng.uniform(125, 375, 2)
        canvas = Image.new("L", (SIDE_PX, SIDE_PX))
        pen = ImageDraw.Draw(canvas)
        sides = np.sort(Delaunay(points).simplices[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2))
        for side in np.unique(sides, axis=0):
            pen.line(points[side].ravel().tolist(), fill=1, width=2)
        matrix = np.array(canvas)
        y, x = np.ogrid[:SIDE_PX, :SIDE_PX]
        radius = np.sqrt(np.square(x - centre[0]) + np.square(y - centre[1]))
        if not self.linked:
            matrix[np.abs(radius - RING_RADII_PX[0]) < GAP_PX] = 0
        for number, middle, width in zip((2, 3), RING_RADII_PX, RING_WIDTHS_PX, strict=True):
            matrix[np.abs(radius - middle) < width / 2] = number
        return matrix

    def read(self, channels: Sequence[str]) -> np.ndarray:
        matrix = self.true_matrix()
        rows, columns = np.nonzero(matrix)
        marker = matrix[rows, columns] - 1
        shares = np.random.default_rng([self.seed, 1]).random(len(rows))
        pixels = np.zeros((len(BRIGHTEST), *self.shape), np.uint16)
        pixels[marker, rows, columns] = shares * np.array([*BRIGHTEST.values()])[marker]
        return pixels[[self.channels.index(name) for name in channels]]

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of("mesh", self.seed, self.linked, RING_WIDTHS_PX, GAP_PX)


def ecm_ecm_cohort(seed: int = 0, rois_per_condition: int = 20) -> Study:
    """ECM 1 touches ECM 2 in one condition, and stops short of it in the other.

    No cell lies on the links, so that the cells alone cannot tell the conditions apart.
    """
    conditions = {
        "disconnected": _Condition(_RESIDENTS, linked=False),
        "linked": _Condition(_RESIDENTS, cells_on_links=False),
    }
    return _cohort("ECM-ECM simulation", conditions, seed, rois_per_condition)


def cell_ecm_cohort(seed: int = 0, rois_per_condition: int = 20) -> Study:
    """One condition adds 50 E cells on ECM 1, which composition alone gives away."""
    conditions = {
        "control": _Condition(_RESIDENTS),
        "E on ECM 1": _Condition(_RESIDENTS | {"E": (50, [1])}),
    }
    return _cohort("Cell-ECM simulation", conditions, seed, rois_per_condition)


def equal_composition_cohort(seed: int = 0, rois_per_condition: int = 20) -> Study:
    """Both conditions have 50 E cells among A cells, and only the matrix under them differs."""
    residents = _RESIDENTS | {"A": (4000, [1, 2]), "B": (200, [3])}
    conditions = {f"E on ECM {ecm}": _Condition(residents | {"E": (50, [ecm])}) for ecm in (1, 2)}
    return _cohort("Equal-composition simulation", conditions, seed, rois_per_condition)


def _cohort(
    name: str, conditions: dict[str, _Condition], seed: int, rois_per_condition: int
) -> Study:
    rng = np.random.default_rng(seed)
    names = np.repeat(list(conditions), rois_per_condition).tolist()
    samples = pd.DataFrame({"roi": [f"ROI-{n + 1}" for n in range(len(names))], "condition": names})
    condition = {roi: conditions[name] for roi, name in zip(samples["roi"], names, strict=True)}
    images = {
        roi: MeshImage(tuple(BRIGHTEST), (SIDE_PX, SIDE_PX), int(rng.integers(2**62)), one.linked)
        for roi, one in condition.items()
    }
    cells = map_tasks(
        lambda roi: _place_cells(images[roi], condition[roi]).assign(roi=roi),
        images,
        "Placing cells",
    )
    return Study.assemble(
        name,
        pd.concat(cells, ignore_index=True),
        samples.assign(pixel_size_um=1.0),
        images=images,
        ecm_markers=tuple(BRIGHTEST),
        synthetic=True,
    )


def _place_cells(image: MeshImage, condition: _Condition) -> pd.DataFrame:
    rng = np.random.default_rng([image.seed, 2])
    matrix = (image if condition.cells_on_links else replace(image, linked=False)).true_matrix()
    pixels = [
        rng.choice(np.flatnonzero(np.isin(matrix, ecms)), count, replace=False)
        for count, ecms in condition.cells.values()
    ]
    y, x = np.divmod(np.concatenate(pixels), SIDE_PX)
    cell_type = np.repeat(list(condition.cells), [len(chosen) for chosen in pixels])
    return pd.DataFrame({"x_um": x, "y_um": y, "cell_type": cell_type})
