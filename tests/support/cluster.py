"""A real Dask cluster on this machine, with worker processes."""

from distributed import LocalCluster


def local_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
