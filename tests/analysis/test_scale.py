import pandas as pd

from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.tuning.tune import tune_graph
from cellecm_core.engine.cluster import dask_cluster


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
