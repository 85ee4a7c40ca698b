import numpy as np
import pandas as pd

from cellecm_core import load_study
from tests.io.cohorts import refusal, write


def test_numbered_regions_are_zones_unless_they_lie_on_top_of_each_other(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 200, (2, 600))
    cells = pd.DataFrame({"roi": "a", "x_um": x, "y_um": y, "cell_type": "T"})
    zones = write(tmp_path / "zones" / "cells.csv", cells.assign(region=1 + (x > 100)))
    assert load_study(zones).rois == ("a",)
    pieces = write(tmp_path / "pieces" / "cells.csv", cells.assign(region=np.repeat([1, 2], 300)))
    assert "roi=region+roi" in refusal(pieces)
