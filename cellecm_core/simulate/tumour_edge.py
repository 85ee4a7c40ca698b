"""Tumours with equal collagen, whose fibres run along their edge in the contained group, and
across it in the invasive one. Nothing else differs between the groups.
"""

import numpy as np
import pandas as pd

from cellecm_core.simulate.fibres import draw_fibres, photographed
from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.study import ArrayImage, Study

MARKERS = ("Collagen I", "Laminin")
TURNS_DEG = {"contained": 0, "invasive": 90}
_STROMAL_TYPES = {"Fibroblast": 0.45, "T cell": 0.25, "Macrophage": 0.2, "Endothelial": 0.1}
_ORDERED_UM = 45
_TUMOUR_PER_UM2, _STROMA_PER_UM2 = 0.011, 0.004


def tumour_edge_cohort(
    seed: int = 0, *, patients: int = 6, rois_per_patient: int = 2, side_px: int = 400
) -> Study:
    """`patients` in each group, at 1 µm per pixel."""
    rng = np.random.default_rng(seed)
    rows, images, cells = [], {}, []
    for group, (condition, turn_deg) in enumerate(TURNS_DEG.items()):
        for number in range(1, patients + 1):
            patient = f"P{group * patients + number}"
            scatter_deg, cover = rng.uniform(12, 24), rng.uniform(0.3, 0.4)
            for field in range(1, rois_per_patient + 1):
                roi, depth_um = f"{patient}-{field}", _outside_um(rng, side_px)
                pixels = _matrix(rng, depth_um, turn_deg, scatter_deg, cover)
                images[roi] = ArrayImage(MARKERS, depth_um.shape, pixels)
                cells.append(_cells(rng, depth_um).assign(roi=roi))
                rows.append((roi, patient, condition, 1.0))
    return Study.assemble(
        "Fibres at the tumour edge",
        pd.concat(cells, ignore_index=True),
        pd.DataFrame(rows, columns=["roi", "subject", "condition", "pixel_size_um"]),
        images=images,
        ecm_markers=MARKERS,
        immune_types=("Macrophage", "T cell"),
        synthetic=True,
    )


def _outside_um(rng: np.random.Generator, side_px: int) -> np.ndarray:
    """(row, column) about the signed distance to the edge of a lobed nest."""
    shape = side_px, side_px
    y, x = (
        axis - rng.uniform(0.4, 0.6) * side_px + 9 * smooth_noise(rng, shape, 130)
        for axis in np.indices(shape)
    )
    return np.hypot(x, y) - rng.uniform(0.22, 0.28) * side_px


def _matrix(
    rng: np.random.Generator, outside_um: np.ndarray, turn: float, scatter: float, cover: float
) -> np.ndarray:
    down, right = np.gradient(outside_um)
    tangent = np.degrees(np.arctan2(-down, right)) + 90

    def direction(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        place = tuple(axis.clip(0, len(outside_um) - 1).astype(int) for axis in (y, x))
        ordered = tangent[place] + turn + rng.normal(0, scatter, len(x))
        return np.where(outside_um[place] < _ORDERED_UM, ordered, rng.uniform(0, 180, len(x)))

    shape = len(outside_um), len(outside_um)
    collagen = draw_fibres(rng, shape, direction, cover=cover) * (outside_um > 3)
    membrane = (np.abs(outside_um) < 3) & (smooth_noise(rng, shape, 50) > -0.5)
    return np.array([photographed(rng, collagen), photographed(rng, membrane, 30)])


def _cells(rng: np.random.Generator, outside_um: np.ndarray) -> pd.DataFrame:
    x, y = rng.uniform(0, len(outside_um) - 1, (2, rng.poisson(_TUMOUR_PER_UM2 * outside_um.size)))
    in_nest = outside_um[y.round().astype(int), x.round().astype(int)] < -3
    stromal = rng.choice(list(_STROMAL_TYPES), len(x), p=list(_STROMAL_TYPES.values()))
    types = np.where(in_nest & (rng.random(len(x)) < 0.96), "Tumour", stromal)
    cells = pd.DataFrame({"x_um": x.round(2), "y_um": y.round(2), "cell_type": types})
    return cells[in_nest | (rng.random(len(x)) < _STROMA_PER_UM2 / _TUMOUR_PER_UM2)]
