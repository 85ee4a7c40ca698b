"""`cellecm interactions`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.analysis.settings import InteractionSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: InteractionSettings, out: Path) -> str:
    from cellecm_core.analysis.interactions import measure_interactions
    from cellecm_core.io.results import write_csv

    result = measure_interactions(study, settings)
    write_csv(out / "interactions.csv", result.table)
    write_csv(out / "comparison.csv", result.comparison.tests)
    sigval = result.table["sigval"]
    return (
        f"{sigval.count():,} tests in {len(study.rois)} ROIs: {(sigval > 0).sum():,} attractions "
        f"and {(sigval < 0).sum():,} avoidances.\n{result.comparison.summary()}"
    )


COMMAND = AnalysisCommand(
    "Test which labels attract or avoid each other: interactions.csv and comparison.csv.",
    InteractionSettings,
    write,
)
