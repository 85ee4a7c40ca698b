"""Discover as an analysis, and the check of one finding."""

from pathlib import Path

from cellecm_core.analyses.declaration import Analysis, Command, always_quick
from cellecm_core.analyses.discover.figures import (
    discovery_figures,
    discovery_methods,
    robustness_verdict,
)
from cellecm_core.analyses.discover.find import Discovery, discover
from cellecm_core.analyses.discover.robustness import check_finding
from cellecm_core.analyses.discover.sentences import sentence, verdict
from cellecm_core.analyses.discover.settings import DiscoverSettings
from cellecm_core.analyses.discover.tables import discovery_tables
from cellecm_core.analyses.niches.declaration import NICHES
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.engine.errors import InputError
from cellecm_core.io.results import write_tables
from cellecm_core.study import Study

_PRINTED = 10


def _summary(result: Discovery) -> str:
    numbers = result.leading.index[:_PRINTED]
    lines = [f"{place + 1}. {sentence(result, number)}" for place, number in enumerate(numbers)]
    return "\n".join([verdict(result), *lines, *result.comparison.notes])


def _write(study: Study, settings: DiscoverSettings, out: Path) -> str:
    if settings.by and settings.is_outcome:
        raise InputError(
            "Give --by, or else --time and --event. To adjust an outcome for a column, name it "
            "under --covariates."
        )
    result = discover(study, settings)
    write_tables(out, discovery_tables(result))
    outcome = [read_outcomes(study, settings).summary()] if settings.is_outcome else []
    return "\n".join([*outcome, _summary(result)])


DISCOVER = Analysis(
    id="discover",
    title="Discover",
    page="discover",
    step=discover,
    is_quick=always_quick,
    needs=lambda settings: NICHES.needs(NICHES.settings_type.of(settings)),
    tables=discovery_tables,
    summary=_summary,
    figures=discovery_figures,
    methods=discovery_methods,
    in_report="is quick",
    command=Command(DiscoverSettings, _write),
)

ROBUSTNESS = Analysis(
    id="robustness",
    title="Robustness of a finding",
    page="discover",
    step=check_finding,
    tables=lambda result: {"robustness": result.checks},
    summary=lambda result: f"Of {result.phrase}: {robustness_verdict(result)}",
    on_graph=False,
)
