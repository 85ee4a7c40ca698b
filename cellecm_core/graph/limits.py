"""Refusing an ROI that is too large for a step, before any image is read."""

import math

from cellecm_core.engine.errors import InputError
from cellecm_core.graph.patches import Lattice
from cellecm_core.graph.settings import PatchSettings
from cellecm_core.study import Study


def possible_nodes(study: Study, roi: str, settings: PatchSettings | None) -> int:
    """Cells and, unless `settings` is None, patches: any of them may turn out to be matrix."""
    rows = study.cell_rows(roi)
    cells = rows.stop - rows.start
    if settings is None or not study.has_ecm or roi not in study.images:
        return cells
    return cells + math.prod(Lattice.of(study, roi, settings.patch_size_um).shape)


def check_roi_size(
    study: Study, settings: PatchSettings | None, most_nodes: int, work: str
) -> None:
    """`work` begins the message, as in "Spectral clustering". `settings=None` counts cells only."""
    for roi in study.rois:
        if (nodes := possible_nodes(study, roi, settings)) > most_nodes:
            patches = nodes > possible_nodes(study, roi, None)
            what, remedy = (" and patches", ", or choose a larger P_size") if patches else ("", "")
            raise InputError(
                f"{work} takes ROIs of up to {most_nodes:,} cells{what}, and ROI {roi} has "
                f"{nodes:,}. Cut it into smaller ROIs{remedy}."
            )
