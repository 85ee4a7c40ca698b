from dataclasses import replace

import pytest

from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.sensitivity.check import check_sensitivity
from cellecm_core.analyses.tuning.tune import tune_graph
from cellecm_core.engine.errors import InputError
from cellecm_core.study import RoiImage


class UnreadSlide(RoiImage):
    def read(self, channels):
        raise AssertionError("The slide was read.")

    def digest(self, channels):
        return "slide"


@pytest.mark.parametrize("step", [measure_interactions, find_niches, tune_graph, check_sensitivity])
def test_an_roi_past_the_limit_is_refused_before_it_is_read(small_lung, step):
    slide = UnreadSlide(small_lung.ecm_markers, (40_000, 40_000))
    study = replace(small_lung, images=small_lung.images | {small_lung.rois[0]: slide})
    with pytest.raises(InputError, match="patches, and the limit is 50,000,000"):
        step(study)
