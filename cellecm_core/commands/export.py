"""`cellecm export`."""

from pathlib import Path

from cellecm_core.commands.analysis import AnalysisCommand
from cellecm_core.engine.errors import listing
from cellecm_core.export.graphs import export_graphs
from cellecm_core.export.settings import ExportSettings
from cellecm_core.study import Study


def write(study: Study, settings: ExportSettings, out: Path) -> str:
    return f"Wrote {listing(path.name for path in export_graphs(study, settings, out))}."


COMMAND = AnalysisCommand(ExportSettings, write)
