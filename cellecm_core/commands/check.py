"""`cellecm check`."""

from pathlib import Path

from cellecm_core.commands.analysis import AnalysisCommand
from cellecm_core.engine.settings import Settings
from cellecm_core.io.results import write_csv
from cellecm_core.study import Study


def write(study: Study, settings: Settings, out: Path) -> str:
    # Not cells.csv and samples.csv: in the data's own folder those are the user's files.
    write_csv(out / "as_read_cells.csv", study.cells)
    write_csv(out / "as_read_rois.csv", study.samples.reset_index())
    return (
        f"{len(study.rois):,} ROIs of {study.design.subject.nunique():,} subjects; "
        f"{len(study.cells):,} cells of {len(study.cell_types)} types; "
        f"{len(study.channels)} channels, {len(study.ecm_markers)} of them ECM."
    )


COMMAND = AnalysisCommand(Settings, write)
