"""`cellecm report`."""

from pathlib import Path

from cellecm_core.commands.analysis import AnalysisCommand
from cellecm_core.engine.atomic import replacing
from cellecm_core.io.results import write_csv
from cellecm_core.report.contents import build_report
from cellecm_core.report.settings import FullReportSettings, ReportSettings
from cellecm_core.study import Study
from cellecm_core.workspace.code_book import keeper_of, key_table
from cellecm_core.workspace.store import SavedStudy


def write(
    study: Study, settings: ReportSettings, out: Path, saved: SavedStudy | None = None
) -> str:
    report = build_report(study, saved, **settings.given())
    # A coded one is also report.html, where scripts expect it.
    text, names = report.html(), ["report.html", *["report-coded.html"] * report.coded]
    for name in names:
        with replacing(out / name) as scratch:
            scratch.write_text(text, encoding="utf-8")
    megabytes = (out / "report.html").stat().st_size / 1e6
    lines = [f"{names[-1]} has {len(report.items)} figures and is {megabytes:.1f} MB."]
    if report.coded:
        keeper = keeper_of(saved, study)
        write_csv(key := keeper.folder / "key.csv", key_table(keeper))
        lines.append("Before you send it, check that these words of yours identify nobody:")
        lines += [f"  {place}: {' | '.join(own)}" for place, own in report.to_review.items()]
        lines.append(f"Send only that file: run.json has real names, as has the key, {key}.")
    return "\n".join(lines)


class ReportCommand(AnalysisCommand[ReportSettings]):
    def run(
        self, study: Study, settings: ReportSettings, out: Path, saved: SavedStudy | None
    ) -> str:
        return write(study, settings, out, saved)


COMMAND = ReportCommand(FullReportSettings, write)
