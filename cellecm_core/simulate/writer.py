"""Writing a synthetic study in the plain folder layout."""

from pathlib import Path

import pandas as pd
import tifffile

from cellecm_core.engine.atomic import scratch_folder
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.io.results import write_csv
from cellecm_core.io.sources import SYNTHETIC_MARK
from cellecm_core.study import Study


def write_simulation(study: Study, folder: Path) -> None:
    """The folder appears whole or not at all, and never replaces anything."""
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder, so that nothing is lost.")
    with scratch_folder(folder.parent) as scratch:
        _write_files(study, scratch)
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)


def _write_files(study: Study, scratch: Path) -> None:
    (scratch / SYNTHETIC_MARK).write_text("CellECM generated these data. No tissue was measured.\n")
    write_csv(scratch / "cells.csv", study.cells)
    write_csv(scratch / "samples.csv", study.samples.reset_index().dropna(axis=1, how="all"))
    if study.images:
        flags = [int(name in study.ecm_markers) for name in study.channels]
        write_csv(scratch / "panel.csv", pd.DataFrame({"name": study.channels, "ecm": flags}))
        (scratch / "images").mkdir()

        def write_image(roi: str) -> None:
            pixels = study.images[roi].read(study.channels)
            tifffile.imwrite(scratch / "images" / f"{roi}.tiff", pixels, photometric="minisblack")

        map_tasks(write_image, study.images, "Drawing tissue")
