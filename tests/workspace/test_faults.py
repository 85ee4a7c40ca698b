import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from cellecm_core import InputError, build_graphs, load_study
from cellecm_core.cli import main
from cellecm_core.engine import archive, cache
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.workspace.store import SavedStudy
from tests.support.pages import labelled, open_page, text_of


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)])


@contextmanager
def disk_full_after(size_bytes):
    """Writes past this size fail in the kernel, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_kill_during_a_write_leaves_the_old_document(tmp_path):
    saved = SavedStudy(tmp_path / "study")
    saved.create({})
    saved.update("names", {"ECM-1": "Airway"})
    killed = python(
        "import os, sys, pathlib\n"
        "from cellecm_core.workspace.store import SavedStudy\n"
        "def half(path, text, **_):\n"
        "    path.write_bytes(text[: len(text) // 2].encode())\n"
        "    os.kill(os.getpid(), 9)\n"
        "pathlib.Path.write_text = half\n"
        "SavedStudy(pathlib.Path(sys.argv[1])).update('names', {'ECM-2': 'Vessel'})",
        saved.folder,
    )
    assert killed.wait() == -signal.SIGKILL
    saved.update("names", {"ECM-3": "Alveoli"})
    assert saved.read("names") == {"ECM-1": "Airway", "ECM-3": "Alveoli"}


def test_two_writers_at_once_lose_nothing(workspace, small_lung_folder, tmp_path):
    code = (
        "import sys, pathlib, cellecm_core as c\n"
        "from cellecm_core.workspace.store import SavedStudy\n"
        "c.ecm_clusters(c.load_study(sys.argv[3]))\n"
        "for n in range(150):\n"
        "    SavedStudy(pathlib.Path(sys.argv[1])).update('counts', {f'{sys.argv[2]}{n}': n})"
    )
    SavedStudy(tmp_path / "study").create({})
    writers = [python(code, tmp_path / "study", name, small_lung_folder) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(SavedStudy(tmp_path / "study").read("counts")) == 300
    study = load_study(small_lung_folder)
    stored = archive.load(cache.entry_path(ecm_patches.key(study)))
    fresh = ecm_patches.function(study, ecm_patches.settings_type())
    assert np.array_equal(stored.means["A1-1"], fresh.means["A1-1"])


def test_a_full_disk_spoils_neither_results_nor_earlier_files(
    save, small_lung_folder, tmp_path, capsys
):
    saved, out = save(small_lung_folder), tmp_path / "out"
    words = ["graph", str(saved.folder), "--out", str(out)]
    assert main(words) == 0
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with disk_full_after(600_000):
        assert build_graphs(load_study(saved.folder), patch_size_um=3).ecm_labels
        # Room for the new nodes.csv but not for edges.csv: the folder must not mix two runs.
        assert main([*words, "--patch-size", "8"]) == 2
        with pytest.raises(OSError):
            saved.update("study", {"name": "x" * 700_000})
    assert "Traceback" not in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    assert saved.name == "small_lung"


def test_an_open_page_follows_a_changed_input_file(save, tmp_path):
    (tmp_path / "data").mkdir()
    table = tmp_path / "data" / "cells.csv"
    table.write_text("roi,x_um,y_um,cell_type\nr,0,0,T\nr,10,0,T\n")
    page = open_page("graph", save(table.parent))
    assert labelled(page.metric, "Edges").value == "1"
    times = table.stat().st_atime_ns, table.stat().st_mtime_ns
    table.write_text("roi,x_um,y_um,cell_type\nr,0,0,T\nr,90,0,T\n")
    os.utime(table, ns=times)
    assert labelled(page.run().metric, "Edges").value == "0"
    table.unlink()
    assert not page.run().exception
    assert str(table.parent) in text_of(page)


def test_a_damaged_or_newer_document_is_named_and_never_overwritten(tmp_path):
    (saved := SavedStudy(tmp_path)).create({})
    for content, message in (('{"form', "damaged"), ('{"format": 99, "entries": {}}', "newer")):
        (tmp_path / "names.json").write_text(content)
        with pytest.raises(InputError, match=message):
            saved.update("names", {"a": "b"})
        assert (tmp_path / "names.json").read_text() == content
