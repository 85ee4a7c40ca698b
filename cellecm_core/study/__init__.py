"""The data model, the sample design, and name matching."""

from cellecm_core.study.images import ArrayImage, RoiImage
from cellecm_core.study.model import CELL_COLUMNS, ECM_LABEL, UNTYPED, Study

__all__ = ["CELL_COLUMNS", "ECM_LABEL", "UNTYPED", "ArrayImage", "RoiImage", "Study"]
