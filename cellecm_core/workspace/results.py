"""Where a page or a report gets an analysis's result without starting a job."""

from contextlib import suppress
from typing import Any

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine import cache
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import R
from cellecm_core.study import Study
from cellecm_core.workspace.runs import Run, matching_run
from cellecm_core.workspace.store import SavedStudy


def finished_result(
    saved: SavedStudy | None, analysis: Analysis[Any, R], study: Study, settings: Settings
) -> R | None:
    """That of a run with these settings and data, or else of the cache. Computes nothing."""
    found = saved and matching_run(saved, analysis, study, settings)
    if found and not found[1]:
        return found[0].result()
    cached = analysis.step.cached(study, settings)
    return found[0].result() if found and cached is None else cached


def waiting_for(
    saved: SavedStudy | None, analysis: Analysis[Any, Any], study: Study, settings: Settings
) -> Analysis[Any, Any] | None:
    """The analysis, or one under it, that has yet to run as a job; None where all else is quick."""
    study, own = study.bind(analysis.settings_type, settings, {})
    if not analysis.is_quick(study, own):
        return analysis if finished_result(saved, analysis, study, own) is None else None
    for need in analysis.needs(own):
        found = saved and matching_run(saved, need, study, own)
        if found and not found[1]:
            need.step.keep(study, own, found[0].result())
        elif not (
            need.is_quick(study, need.settings_type.of(own))
            or need.step.cached(study, own) is not None
        ):
            return need
    return None


def ready_result(
    saved: SavedStudy | None, analysis: Analysis[Any, R], study: Study, settings: Settings
) -> R | None:
    """Finished, or quick to compute; else None."""
    if not analysis.is_quick(study, analysis.settings_type.of(settings)):
        return finished_result(saved, analysis, study, settings)
    return None if waiting_for(saved, analysis, study, settings) else analysis.step(study, settings)


def delete_run(run: Run, whole: Study) -> None:
    """Also from the cache, whence its result would come straight back."""
    with suppress(InputError):
        cache.forget(run.analysis.step.key(run.cohort_in(whole), run.settings))
    run.delete()
