"""`cellecm report`."""

from pathlib import Path

from cellecm_core.commands.analysis import AnalysisCommand
from cellecm_core.engine.atomic import replacing
from cellecm_core.report.contents import build_report
from cellecm_core.report.settings import FullReportSettings, ReportSettings
from cellecm_core.study import Study
from cellecm_core.workspace.store import SavedStudy


def write(
    study: Study, settings: ReportSettings, out: Path, saved: SavedStudy | None = None
) -> str:
    report = build_report(study, saved, **settings.given())
    with replacing(out / "report.html") as scratch:
        scratch.write_text(report.html(), encoding="utf-8")
    megabytes = (out / "report.html").stat().st_size / 1e6
    return f"report.html has {len(report.items)} figures and is {megabytes:.1f} MB."


class ReportCommand(AnalysisCommand[ReportSettings]):
    def run(
        self, study: Study, settings: ReportSettings, out: Path, saved: SavedStudy | None
    ) -> str:
        return write(study, settings, out, saved)


COMMAND = ReportCommand(FullReportSettings, write)
