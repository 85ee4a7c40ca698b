"""Reading cell tables, cohorts and masks."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from openpyxl.styles import PatternFill

from benchmarks.harness import Row, seconds
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import load_study, open_saved, save_study

ROWS, ROIS, MARKERS = 1_000_000, 100, 10


def million_cells(seed):
    rng = np.random.default_rng(seed)
    table = {
        "roi": np.repeat([f"ROI {n}" for n in range(ROIS)], ROWS // ROIS),
        "cell_id": np.tile(np.arange(1, ROWS // ROIS + 1), ROIS),
        "x_um": rng.uniform(0, 1000, ROWS).round(3),
        "y_um": rng.uniform(0, 1000, ROWS).round(3),
        "cell_type": rng.choice([f"Type {n}" for n in range(15)], ROWS),
    }
    markers = {f"CD{n}": rng.gamma(1, 5, ROWS).round(4) for n in range(MARKERS)}
    return pd.DataFrame(table | markers)


def write_tables(folder, seed):
    """By description: the file, and how pyarrow must be told to read it."""
    table = pa.Table.from_pandas(million_cells(seed))
    plain, european = folder / "plain" / "cells.csv", folder / "european" / "cells.csv"
    for path in (plain, european):
        path.parent.mkdir()
    pyarrow.csv.write_csv(table, plain)
    text = plain.read_bytes().replace(b",", b";").replace(b".", b",")
    european.write_bytes(text.replace(b"_um", " µm".encode("cp1252")))
    told = {
        "read_options": pyarrow.csv.ReadOptions(encoding="cp1252"),
        "parse_options": pyarrow.csv.ParseOptions(delimiter=";"),
        "convert_options": pyarrow.csv.ConvertOptions(decimal_point=","),
    }
    return {"CSV": (plain, {}), "semicolons, decimal commas, Windows-1252": (european, told)}


def write_workbook(folder):
    """A sheet of 300 patients and 475 columns, with one formatted cell in Excel's last row."""
    folder.mkdir()
    patients = [f"P{n}" for n in range(300)]
    pd.DataFrame({"roi": patients, "x_um": 1, "y_um": 1}).to_csv(folder / "cells.csv", index=False)
    book = openpyxl.Workbook()
    book.active.append(["patient", *(f"gene {n}" for n in range(474))])
    for number, patient in enumerate(patients):
        book.active.append([patient, *range(number, number + 474)])
    book.active.cell(1_048_576, 200).fill = PatternFill("solid", fgColor="FF0000")
    book.save(folder / "clinical.xlsx")
    return folder


def measure(bench):
    for form, (path, told) in write_tables(bench.scratch, bench.seed).items():
        bare = seconds(lambda: pyarrow.csv.read_csv(path, **told), 3)  # noqa: B023
        ours = seconds(lambda: load_study(path), 3)  # noqa: B023
        target = f"under {2 * bare + 1:.2f} s (2x + 1 s)"
        yield Row(
            f"A million cells to a checked study ({form})", ours, "bare pyarrow", bare, target
        )

    folder = write_workbook(bench.scratch / "workbook")
    took = seconds(lambda: load_study(folder), 1)
    yield Row("A workbook of 475 columns, formatted to its last row", took, target="under 3 s")

    folder = bench.paper_scale
    yield Row("Open the paper-scale cohort", seconds(lambda: load_study(folder)))
    with bench.cold():
        saved = save_study(Workspace.default(), folder, ImportOptions())
        open_saved(saved)
        yield Row(
            "Check it for changed files", 1000 * seconds(lambda: open_saved(saved), 21), unit="ms"
        )
        if (spleen := bench.real_data / "spleen_imc").exists():
            took = seconds(lambda: load_study(spleen, pixel_size_um=1))
            yield Row("Measure 12,778 cells in 12 channels from masks (spleen IMC)", took)
