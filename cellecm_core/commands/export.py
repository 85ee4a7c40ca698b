"""`cellecm export`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.errors import listing
from cellecm_core.io.export_settings import ExportSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: ExportSettings, out: Path) -> str:
    from cellecm_core.io.export import export_graphs

    return f"Wrote {listing(path.name for path in export_graphs(study, settings, out))}."


COMMAND = AnalysisCommand("Export the graphs as h5ad, GraphML or PyG data.", ExportSettings, write)
