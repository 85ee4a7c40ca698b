"""`cellecm report`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.report.settings import FullReportSettings, ReportSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand
from cellecm_core.workflow.atomic import replacing
from cellecm_core.workflow.workspace import SavedStudy

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(
    study: "Study", settings: ReportSettings, out: Path, saved: SavedStudy | None = None
) -> str:
    from cellecm_core.report.contents import build_report

    report = build_report(study, saved, **settings.model_dump(exclude_unset=True))
    with replacing(out / "report.html") as scratch:
        scratch.write_text(report.html(), encoding="utf-8")
    megabytes = (out / "report.html").stat().st_size / 1e6
    return f"report.html has {len(report.items)} figures and is {megabytes:.1f} MB."


class ReportCommand(AnalysisCommand[ReportSettings]):
    def run(self, study: "Study", settings: ReportSettings, out: Path, data: Path) -> str:
        saved = SavedStudy(data.expanduser().absolute())
        return write(study, settings, out, saved if saved.exists else None)


COMMAND = ReportCommand(
    "Write report.html. --target adds classification, and --time with --event adds survival.",
    FullReportSettings,
    write,
)
