"""The separate pieces of tissue in each ROI, named by row and column as a TMA's cores are."""

from string import ascii_uppercase

import numpy as np
import shapely

from cellecm_core.graph.extent import HOLE_RADIUS_UM, tissue_extents
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.study import Study
from cellecm_core.study.outline import Outline

# The tissue's outline runs through its outermost cells, and a piece's this far around them.
_MARGIN_UM = HOLE_RADIUS_UM / 3
# A piece below this share of the largest is debris.
_SMALLEST_SHARE = 0.05


def tissue_pieces(study: Study, settings: ClusterSettings) -> dict[str, dict[str, Outline]]:
    """By ROI and name. A piece includes its holes."""
    extents = tissue_extents(study, settings)
    return {roi: pieces_of(extent.outline()) for roi, extent in extents.items()}


def pieces_of(tissue: Outline) -> dict[str, Outline]:
    grown = shapely.get_parts(tissue.shape.buffer(_MARGIN_UM, quad_segs=2))
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(grown)))
    if filled.is_empty:
        return {}
    pieces = shapely.simplify(shapely.get_parts(filled), _MARGIN_UM / 3)
    areas = shapely.area(pieces)
    pieces = pieces[areas > _SMALLEST_SHARE * areas.max()]
    gap_um = np.sqrt(np.median(shapely.area(pieces))) / 2
    x, y = shapely.get_coordinates(shapely.centroid(pieces)).T
    rows, columns = _lines(y, gap_um), _lines(x, gap_um)
    named: dict[str, list[Outline]] = {}
    for place in np.lexsort((x, columns, rows)):
        letters = ascii_uppercase[rows[place] % 26] * (1 + rows[place] // 26)
        # Two pieces in one place of the grid are a core that broke.
        named.setdefault(f"{letters}-{columns[place] + 1}", []).append(Outline.of(pieces[place]))
    return {name: Outline.union(own) for name, own in named.items()}


def _lines(centres: np.ndarray, gap_um: float) -> np.ndarray:
    """Each one's row or column, from 0. A new one starts after a gap."""
    order = np.argsort(centres)
    return np.cumsum(np.diff(centres[order], prepend=centres.min()) > gap_um)[np.argsort(order)]
