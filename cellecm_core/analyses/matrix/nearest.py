"""Each cell's distance to the nearest cell of each type, and the types that keep together."""

import numpy as np
import pandas as pd

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.neighbours import nearest
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.nearest_label import nearest_of_each
from cellecm_core.study import Study, reads
from cellecm_core.study.names import simple

MOST_TERRITORIES = 3
_NEIGHBOURS = 4
_SAMPLED_CELLS = 1500
_LEAST_SHARE = 0.03
_LEAST_COHESION = 0.4
_TUMOUR_WORDS = ("tumor", "tumour", "cancer", "carcinoma", "malignant", "neoplas", "epitheli")


def nearest_distances(study: Study) -> pd.DataFrame:
    """µm from each cell, in the order of `study.cells`, to the nearest other cell of each type in
    its ROI. NaN where the ROI has none.
    """
    n_types = len(study.cell_types)
    found = np.empty((n_types, len(study.cells)), np.float32)

    def fill(roi: str) -> None:
        own = nearest_of_each(study.cell_xy_um(roi), study.cell_type_codes(roi), n_types)
        found[:, study.cell_rows(roi)] = own

    map_tasks(fill, study.rois)
    return pd.DataFrame(found.T, columns=study.cell_types, copy=False)


@step(version=1, reads=(reads.cells, reads.type_groups), on_disk=False)
def territorial_labels(study: Study, settings: Settings) -> tuple[str, ...]:
    """The few cell types or groups whose cells keep together, as a tumour's do.

    Cohesion is 0 where a cell's nearest neighbours are of its kind only as often as others' are,
    and 1 where always and only they are. Tumour and epithelium come first, then the most cohesive.
    """
    size = len(study.cell_types)

    def neighbours(roi: str) -> np.ndarray:
        xy, codes = study.cell_xy_um(roi), study.cell_type_codes(roi)
        own = np.arange(0, len(xy), 1 + len(xy) // _SAMPLED_CELLS)
        found = nearest(xy[own], xy, 1 + _NEIGHBOURS)[:, 1:]
        cell, rank = np.nonzero(found >= 0)
        return contingency(codes[own[cell]], codes[found[cell, rank]], (size, size))

    by_roi = np.array(map_tasks(neighbours, study.rois), float)
    cohesion = {}
    for label in [*study.type_groups, *study.cell_types]:
        own = np.isin(study.cell_types, study.types_named(label))
        total, chosen = by_roi.sum(axis=(1, 2)), by_roi[:, own].sum(axis=(1, 2))
        if chosen.sum() > _LEAST_SHARE * total.sum():
            chance = (chosen**2 / np.maximum(total, 1)).sum()
            alike = by_roi[:, own][:, :, own].sum()
            cohesion[label] = (alike - chance) / max(chosen.sum() - chance, 1)
    labels = [label for label, value in cohesion.items() if value >= _LEAST_COHESION]
    labels.sort(key=lambda label: (not _is_tumour(label), -cohesion[label]))
    return tuple(labels[:MOST_TERRITORIES])


def _is_tumour(label: str) -> bool:
    return any(word in simple(label) for word in _TUMOUR_WORDS)
