from dataclasses import replace

import pandas as pd
import pytest

from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.sensitivity.check import check_sensitivity
from cellecm_core.analyses.tuning.tune import tune_graph
from cellecm_core.engine.cluster import dask_cluster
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


def test_a_dask_cluster_gives_the_same_results(small_lung, scheduler, tmp_path, monkeypatch):
    def tables(home):
        monkeypatch.setenv("CELLECM_HOME", str(tmp_path / home))
        return (
            measure_interactions(small_lung, permutations=100).table,
            find_niches(small_lung, clustering="leiden").cells,
            tune_graph(small_lung, trials=4).scores,
        )

    with dask_cluster(scheduler):
        remote = tables("remote")
    for ours, theirs in zip(tables("local"), remote, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
