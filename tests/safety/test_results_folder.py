"""Commands never replace or hide a file that they did not write."""

import errno
import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from cellecm_core import InputError, load_study
from cellecm_core.cli import main
from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.results_folder import filling

pytestmark = pytest.mark.usefixtures("workspace")
RECORD = dict.fromkeys(["format", "settings", "versions", "input_digests"], 1)
_KILLED = f"""
import json, os, pathlib, sys
from cellecm_core.engine.results_folder import filling
left, rename = int(sys.argv[2]), pathlib.Path.rename
def dying(path, target):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    return rename(path, target)
pathlib.Path.rename = dying
with filling(pathlib.Path(sys.argv[1]), "test") as out:
    for name in ("a.csv", "c.csv"):
        (out / name).write_text("new")
    (out / "run.json").write_text(json.dumps({RECORD}))
"""


def cells(path, roi="r"):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame({"roi": roi, "x_um": range(0, 90, 10), "y_um": 0, "cell_type": "T"})
    table.to_csv(path, index=False)
    return path


def run(command, data, out):
    return main([command, str(data), "--out", str(out)])


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def names_in(folder):
    return [path.name for path in folder.iterdir() if path.name != "home"]


def write_run(folder, text, names=("a.csv", "b.csv"), command="test"):
    with filling(folder, command) as out:
        for name in names:
            (out / name).write_text(text)
        write_json(out / "run.json", RECORD)


@pytest.mark.parametrize("name", ["nodes.csv", "run.json"])
def test_an_unrelated_file_is_never_replaced(name, tmp_path, capsys):
    before = contents(cells(tmp_path / "out" / name).parent)
    assert run("graph", cells(tmp_path / "data" / "cells.csv"), tmp_path / "out") == 2
    assert f"{name} in {tmp_path / 'out'} would be replaced" in capsys.readouterr().err
    assert contents(tmp_path / "out") == before and len(names_in(tmp_path / "out")) == 1


def test_neither_is_the_input_nor_an_edited_result(tmp_path):
    data, out = cells(tmp_path / "n" / "nodes.csv"), tmp_path / "out"
    before = data.read_text()
    assert run("graph", data, data.parent) == 2 and data.read_text() == before
    assert run("check", data, out) == run("check", data, out) == 0
    assert run("check", out / "as_read_cells.csv", out) == 2
    (out / "as_read_rois.csv").write_text("my notes")
    assert run("check", data, out) == 2
    assert contents(out)["as_read_rois.csv"] == "my notes"


def test_results_hide_nothing_that_lies_beside_them(tmp_path):
    for batch in "12":
        cells(tmp_path / "d" / f"batch{batch}" / "table.csv", f"r{batch}")
    assert run("check", tmp_path / "d" / "batch2", tmp_path / "d" / "batch2") == 0
    assert run("check", tmp_path / "d", tmp_path / "d") == 0
    (tmp_path / "d" / "batch1" / "run.json").write_text('{"instrument": "Hyperion"}')
    study = load_study(tmp_path / "d")
    assert study.rois == ("r1", "r2") and len(study.cells) == 18


def test_a_run_replaces_the_whole_of_its_last_and_spares_other_commands(tmp_path):
    write_run(tmp_path, "old")
    write_run(tmp_path, "other", ["x.csv"], "other")
    write_run(tmp_path, "new", ["a.csv"])
    files = contents(tmp_path)
    record = json.loads(files.pop("run.json"))
    assert files == {"a.csv": "new", "x.csv": "other"}
    assert [list(one["files"]) for one in (record, *record["other_runs"])] == [["a.csv"], ["x.csv"]]
    with pytest.raises(InputError, match="cellecm other"):
        write_run(tmp_path, "new", ["x.csv"])


def test_a_folder_of_the_first_release_can_be_written_again(tmp_path):
    (tmp_path / "nodes.csv").write_text("old")
    write_json(tmp_path / "run.json", RECORD)
    write_run(tmp_path, "new", ["nodes.csv"])
    assert contents(tmp_path)["nodes.csv"] == "new"


def test_a_kill_at_any_move_mixes_no_runs_and_the_next_command_mends_it(tmp_path):
    for moves in count():
        write_run(out := tmp_path / str(moves), "old")
        before = contents(out)
        if not subprocess.run([sys.executable, "-c", _KILLED, out, str(moves)]).returncode:
            break
        left = contents(out)
        assert left == before or ("run.json" not in left and len(set(left.values())) <= 1)
        with pytest.raises(ZeroDivisionError), filling(out, "test"):
            _ = 1 / 0
        assert contents(out) == before and len(names_in(out)) == 3
    assert moves == 6 and sorted(names_in(out)) == ["a.csv", "c.csv", "run.json"]


def test_a_locked_file_leaves_the_earlier_run_whole(tmp_path, monkeypatch):
    write_run(tmp_path, "old")
    before, rename = contents(tmp_path), Path.rename

    def as_on_windows(path, target):
        if path == tmp_path / "b.csv":
            raise PermissionError(errno.EACCES, "used by another process")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    with pytest.raises(InputError, match=r"b\.csv cannot be replaced"):
        write_run(tmp_path, "new")
    assert contents(tmp_path) == before


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    script = (
        "import os, pathlib, sys; from cellecm_core.engine.atomic import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as part: part.write_text('half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.json"])
    assert len(names_in(tmp_path)) == 1
    write_json(tmp_path / "b.json", 1)
    assert names_in(tmp_path) == ["b.json"]
