"""Saved views: a study's settings and what was on screen, under a name."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from cellecm_core.analyses import registry
from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine.settings import Settings
from cellecm_core.study import Study
from cellecm_core.workspace.runs import COHORT_FILTERS, Run
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import (
    CODED,
    DISPLAY,
    LAST_SHOWN,
    SETTINGS,
    cohort_choices,
    following,
)

S = TypeVar("S", bound=Settings)

VIEWS = "views"
_BEFORE_RESTORING = "previous"


@dataclass(frozen=True)
class View:
    """`id` is opaque, because it appears in links. `page` is where the view was saved.

    looks: the zoom and hidden layers of each figure of that page, by its key.
    """

    id: str
    name: str
    page: str
    settings: dict[str, Any]
    display: dict[str, Any]
    analyses: dict[str, Any]
    looks: dict[str, Any] = field(default_factory=dict)

    def settings_of(self, model: type[S]) -> S:
        return model.from_ids(self.settings)

    def study_in(self, whole: Study) -> Study:
        """Under the view's own filter and comparison."""
        return whole.choosing(**cohort_choices(self.settings).changed())

    def analysis_settings(self) -> list[tuple[Analysis[Any, Any], Settings]]:
        """Of each analysis that had been shown, as this view's own settings would run it."""
        shown = [one for one in registry.analyses() if one.id in self.analyses]
        return [
            (one, following(one.settings_type.recorded(self.analyses[one.id]), self.settings))
            for one in shown
        ]


def current_view(saved: SavedStudy, name: str, page: str, view_id: str = "") -> View:
    documents = (saved.read(document) for document in (SETTINGS, DISPLAY, LAST_SHOWN))
    return View(view_id or uuid.uuid4().hex[:8], name, page, *documents)


def save_view(saved: SavedStudy, view: View) -> None:
    saved.update(VIEWS, {view.id: vars(view)})


def views_of(saved: SavedStudy) -> dict[str, View]:
    return {view_id: View(**entry) for view_id, entry in saved.read(VIEWS).items()}


def restore_view(saved: SavedStudy, view: View) -> None:
    """Settings that would be lost, say by following a link, are kept as a view of their own."""
    known = [other.settings | {CODED: None} for other in views_of(saved).values()]
    if saved.read(SETTINGS) | {CODED: None} not in known:
        save_view(
            saved, current_view(saved, "Before the last restore", view.page, _BEFORE_RESTORING)
        )
    settings = view.settings | {CODED: saved.read(SETTINGS).get(CODED)}
    for document, entries in ((SETTINGS, settings), (DISPLAY, view.display)):
        saved.replace(document, entries)


def remove_view(saved: SavedStudy, view: View) -> None:
    saved.update(VIEWS, {view.id: None})


def restore_run(saved: SavedStudy, run: Run, page: str) -> None:
    """Puts a run's settings and filter in use."""
    now = current_view(saved, "", page)
    filtered = {
        f"design.{name}": list(getattr(run.cohort_choices, name)) for name in COHORT_FILTERS
    }
    settings = now.settings | to_jsonable_python(run.settings.by_id()) | filtered
    restore_view(saved, replace(now, settings=settings))
