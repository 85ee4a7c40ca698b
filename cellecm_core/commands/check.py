"""`cellecm check`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.workflow.analysis_command import AnalysisCommand
from cellecm_core.workflow.settings import Settings

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: Settings, out: Path) -> str:
    from cellecm_core.io.results import write_csv

    # Not cells.csv and samples.csv: in the data's own folder those are the user's files.
    write_csv(out / "as_read_cells.csv", study.cells)
    write_csv(out / "as_read_rois.csv", study.samples.reset_index())
    return (
        f"{len(study.rois):,} ROIs of {study.samples['subject'].nunique():,} subjects; "
        f"{len(study.cells):,} cells of {len(study.cell_types)} types; "
        f"{len(study.channels)} channels, {len(study.ecm_markers)} of them ECM."
    )


COMMAND = AnalysisCommand("Read and check the data, and write them as read.", Settings, write)
