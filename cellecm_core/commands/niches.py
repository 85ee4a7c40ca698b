"""`cellecm niches`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.analysis.settings import NicheSettings
from cellecm_core.errors import listing
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: NicheSettings, out: Path) -> str:
    from cellecm_core.analysis.niches import find_niches
    from cellecm_core.io.results import write_csv

    niches = find_niches(study, settings)
    write_csv(out / "niches.csv", niches.cells)
    write_csv(out / "proportions.csv", niches.proportions)
    write_csv(out / "niche_interactions.csv", niches.interactions)
    write_csv(out / "niche_composition.csv", niches.composition)
    write_csv(out / "niche_comparison.csv", niches.comparison.tests)
    return (
        f"{len(niches.cells):,} cells ({listing(niches.types, most=12)}) in "
        f"{len(niches.labels)} niches.\n{niches.comparison.summary()}"
    )


COMMAND = AnalysisCommand(
    "Find niches over the cohort: niches.csv and proportions.csv.", NicheSettings, write
)
