import numpy as np
import pytest
from colorspacious import cspace_convert
from PIL import ImageColor
from scipy.spatial.distance import pdist

from cellecm_core.analyses.classify.explanation_figures import AGAINST_COLOUR, FOR_COLOUR
from cellecm_core.analyses.classify.score_figures import MODEL_COLOURS
from cellecm_core.analyses.features.figures import FALL, RISE
from cellecm_core.analyses.matrix.views import ANGLE_COLOURS, TURN_COLOURS
from cellecm_core.analyses.niches.figures import NICHE_COLOURS
from cellecm_core.plotting.highlights import GRADE_COLOURS
from cellecm_core.plotting.style import CELL_COLOURS, ECM_COLOURS, EDGE_COLOURS, GREY, GROUP_COLOURS


def closest(colours):
    """The least CAM02-UCS distance, in normal sight or any dichromacy (Machado et al. 2009)."""
    sights = [np.array([ImageColor.getrgb(colour) for colour in colours]) / 255]
    for kind in ("protanomaly", "deuteranomaly", "tritanomaly"):
        space = {"name": "sRGB1+CVD", "cvd_type": kind, "severity": 100}
        sights.append(cspace_convert(sights[0], space, "sRGB1").clip(0, 1))
    return min(pdist(cspace_convert(seen, "sRGB1", "CAM02-UCS")).min() for seen in sights)


def test_the_simulation_confuses_red_and_green():
    assert closest(["#d62728", "#2ca02c"]) < 10 < closest(["#d62728", "#1f77b4"])


@pytest.mark.parametrize(
    ("colours", "least"),
    [
        (GROUP_COLOURS, 10),
        (CELL_COLOURS[:12], 10),
        (NICHE_COLOURS[:12], 10),
        (CELL_COLOURS, 5),
        (ECM_COLOURS[:6], 10),
        (ECM_COLOURS, 5),
        (list(EDGE_COLOURS.values()), 10),
        (list(MODEL_COLOURS.values()), 10),
        (list(TURN_COLOURS.values()), 10),
        (ANGLE_COLOURS, 10),
        (GRADE_COLOURS, 10),
        ((RISE, FALL, GREY), 10),
        ((FOR_COLOUR, AGAINST_COLOUR), 10),
    ],
)
def test_colour_blind_readers_can_tell_the_colours_apart(colours, least):
    assert closest(colours) >= least


def test_cell_ecm_edges_show_on_the_matrix_and_on_both_backdrops():
    for under in (*ECM_COLOURS[:8], "#ffffff", "#0f141b"):
        assert closest([EDGE_COLOURS["cell-ecm"], under]) > 15
