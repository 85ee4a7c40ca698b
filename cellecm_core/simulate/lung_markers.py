"""Marker values of the lung's cells: their lineage, and a planted rise of Ki67."""

import numpy as np
import pandas as pd

from cellecm_core.simulate.lung_anatomy import Anatomy, Zone

_MACROPHAGES = ("Alveolar macrophage", "Interstitial macrophage")
_OTHER_IMMUNE = ("B cell", "Dendritic cell", "Eosinophil", "Monocyte", "Neutrophil", "T cell")
LINEAGES = {
    "CD45": (*_MACROPHAGES, *_OTHER_IMMUNE),
    "CD3": ("T cell",),
    "CD19": ("B cell",),
    "CD68": _MACROPHAGES,
    "CD11c": ("Dendritic cell", "Alveolar macrophage"),
    "Ly6C": ("Monocyte",),
    "Ly6G": ("Neutrophil",),
    "SiglecF": ("Eosinophil", "Alveolar macrophage"),
    "CD31": ("Endothelial",),
    "EpCAM": ("Airway epithelium", "AT1", "AT2"),
    "SMA": ("Smooth muscle", "Pericyte"),
    "PDGFRa": ("Fibroblast",),
}
KI67_FOLD = 3
_NEGATIVE, _POSITIVE, _KI67 = 1.5, 30.0, 5.0
_CELL_SPREAD, _MOUSE_SPREAD = 0.4, 0.1


def cell_marker_values(
    anatomy: Anatomy, cells: pd.DataFrame, zones: np.ndarray, mouse_seed: int
) -> pd.DataFrame:
    """Before staining. Allergic fibroblasts have threefold Ki67, but only in the airway wall."""
    types = cells["cell_type"]
    means = {
        name: np.where(types.isin(own), _POSITIVE, _NEGATIVE) for name, own in LINEAGES.items()
    }
    dividing = anatomy.allergic & (types == "Fibroblast") & (zones == Zone.AIRWAY_WALL)
    table = pd.DataFrame(means | {"Ki67": np.where(dividing, KI67_FOLD * _KI67, _KI67)})
    table *= np.random.default_rng(mouse_seed).lognormal(0, _MOUSE_SPREAD, table.shape[1])
    return table * np.random.default_rng([anatomy.seed, 5]).lognormal(0, _CELL_SPREAD, table.shape)
