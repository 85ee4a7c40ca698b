import os
import time

import psutil
import pytest

from cellecm_core import InputError, dask_cluster
from cellecm_core.cli import main
from cellecm_core.engine.parallel import map_tasks
from tests.support.cluster import local_cluster


def test_only_remote_tasks_leave_this_process_and_errors_come_back(scheduler):
    def refuse(_):
        raise InputError("from afar")

    with dask_cluster(scheduler):
        assert os.getpid() not in map_tasks(lambda _: os.getpid(), range(4), remote=True)
        assert set(map_tasks(lambda _: os.getpid(), range(4))) == {os.getpid()}
        with pytest.raises(InputError, match="from afar"):
            map_tasks(refuse, [1], remote=True)


def test_graphs_are_identical_on_a_cluster(scheduler, small_lung_folder, tmp_path, monkeypatch):
    for name, words in (("here", []), ("there", ["--scheduler", scheduler])):
        monkeypatch.setenv("CELLECM_HOME", str(tmp_path / f"home-{name}"))
        assert main(["graph", str(small_lung_folder), "--out", str(tmp_path / name), *words]) == 0
    for table in ("nodes.csv", "edges.csv"):
        assert (tmp_path / "here" / table).read_bytes() == (tmp_path / "there" / table).read_bytes()


def test_a_worker_killed_in_mid_run_loses_nothing(tmp_path):
    killed = tmp_path / "killed"

    def square(number):
        time.sleep(0.05)
        if number == 7 and not killed.exists():
            killed.touch()
            psutil.Process().kill()
        return number**2

    with local_cluster() as cluster, dask_cluster(cluster.scheduler_address):
        assert map_tasks(square, range(20), remote=True) == [n**2 for n in range(20)]
    assert killed.exists()


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1:1", "127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="No Dask scheduler"), dask_cluster(address):
        pass
