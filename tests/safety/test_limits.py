"""Limits under a memory cap, a full disk, and an installation that cannot be written to."""

import gzip
import os
import shutil
import struct
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile

from cellecm_core import InputError
from cellecm_core.io import delimited, large_text
from cellecm_core.io.tables import read_table
from tests.safety.test_results_folder import cells
from tests.support.dashboard import ROOT

pytestmark = pytest.mark.usefixtures("workspace")
CAP = "resource.setrlimit(resource.RLIMIT_AS, (3_000_000_000,) * 2)"


def limited(limit, *words):
    script = f"import resource, sys; {limit}; from cellecm_core.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def expanding(path, row, gigabytes=9):
    """gzip members can be strung together, so only one is compressed."""
    block = gzip.compress(row * (10**7 // len(row)), 9)
    path.write_bytes(gzip.compress(b"roi,x_um,y_um\n") + block * (100 * gigabytes))
    return path


def overclaiming(path, side=49_999):
    tifffile.imwrite(path, np.zeros((8, 8), np.uint16), compression="zlib", metadata=None)
    with tifffile.TiffFile(path) as tiff:
        places = [tiff.pages[0].tags[tag].valueoffset for tag in (256, 257, 278)]
    with path.open("r+b") as file:
        for place in places:
            file.seek(place)
            file.write(struct.pack("<H", side))
    return path


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda folder: expanding(folder / "cells.csv.gz", b"r,1,1\n"), "limit is 8,000,000,000"),
        (lambda folder: expanding(folder / "cells.csv.gz", b"r,1,1\n", 1), "limit is 20,000,000"),
        (lambda folder: overclaiming(folder / "r.tiff"), "claims 49,999 x 49,999 pixels"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap(make, reason, tmp_path):
    (tmp_path / "d").mkdir()
    make(tmp_path / "d")
    done = limited(CAP, "check", tmp_path / "d", "--pixel-size", "1", "--out", tmp_path / "out")
    assert done.returncode == 2 and reason in done.stderr


def test_a_workbook_with_one_far_formatted_cell_is_read_under_a_cap(tmp_path):
    book = openpyxl.Workbook()
    for row in (["roi", "x_um", "y_um"], ["r", 1, 2], ["r", 30, 4]):
        book.active.append(row)
    book.active.cell(1_048_576, 200).number_format = "0.00"
    book.save(tmp_path / "cells.xlsx")
    done = limited(CAP, "check", tmp_path / "cells.xlsx", "--out", tmp_path / "out")
    assert "2 cells" in done.stdout


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_a_table_read_in_parts_equals_it_read_whole(name, tmp_path, monkeypatch):
    rows = np.arange(400)
    table = {
        "roi": [f'côté\n"{row // 50}"' for row in rows],
        "whole then not": [str(row if row < 300 else row + 0.5) for row in rows],
        "blank then not": np.where(rows < 200, "", "7"),
        "number then word": np.where(rows < 390, "1", "high"),
    }
    pd.DataFrame(table).to_csv(tmp_path / name, index=False, encoding="utf-8-sig")
    whole = read_table(tmp_path / name, "roi".__eq__)
    monkeypatch.setattr(delimited, "WHOLE_BYTES", 100)
    monkeypatch.setattr(large_text, "PART_BYTES", 333)
    pd.testing.assert_frame_equal(read_table(tmp_path / name, "roi".__eq__), whole)
    (tmp_path / "ragged.csv").write_text("x,y\n" + "1,2\n" * 300 + "1,2,3\n")
    with pytest.raises(InputError, match="Line 302 "):
        read_table(tmp_path / "ragged.csv")


def test_a_disk_without_room_is_named(tmp_path):
    no_room = "resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))"
    done = limited(no_room, "check", cells(tmp_path / "cells.csv"), "--out", tmp_path / "out")
    assert done.returncode == 2 and f"no room left for {tmp_path / 'out'}." in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_read_only_installation_works_without_a_writable_home(tmp_path):
    (place := tmp_path / "read-only").mkdir()
    shutil.copytree(
        ROOT / "cellecm_core", place / "cellecm_core", ignore=lambda *_: ["__pycache__"]
    )
    for folder in (place, *place.glob("**/")):
        folder.chmod(0o555)
    # Root gives up its right to write everywhere.
    humble = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    own = {"HOME": str(place), "PATH": os.environ["PATH"]}

    def run(*words):
        command = [*humble, sys.executable, "-m", "cellecm_core", *words]
        return subprocess.run(
            command, cwd=place, env=own, capture_output=True, text=True, timeout=120
        )

    done = run("graph", cells(tmp_path / "cells.csv"), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert len(pd.read_csv(tmp_path / "out" / "edges.csv")) == 8
    assert [path.name for path in place.iterdir()] == ["cellecm_core"]
    assert "Set CELLECM_HOME" in run().stderr
