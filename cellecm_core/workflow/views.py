"""Saved views: a study's settings and what was on screen, under a name."""

import uuid
from dataclasses import dataclass
from typing import Any, TypeVar

from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.stored_settings import DISPLAY, LAST_SHOWN, SETTINGS, settings_from
from cellecm_core.workflow.workspace import SavedStudy

S = TypeVar("S", bound=Settings)

VIEWS = "views"
_BEFORE_RESTORING = "previous"


@dataclass(frozen=True)
class View:
    """`id` is opaque, because it appears in links. `page` is where the view was saved."""

    id: str
    name: str
    page: str
    settings: dict[str, Any]
    display: dict[str, Any]
    analyses: dict[str, Any]

    def settings_of(self, model: type[S]) -> S:
        return settings_from(self.settings, model)


def current_view(saved: SavedStudy, name: str, page: str, view_id: str = "") -> View:
    documents = (saved.read(document) for document in (SETTINGS, DISPLAY, LAST_SHOWN))
    return View(view_id or uuid.uuid4().hex[:8], name, page, *documents)


def save_view(saved: SavedStudy, view: View) -> None:
    saved.update(VIEWS, {view.id: vars(view)})


def views_of(saved: SavedStudy) -> dict[str, View]:
    return {view_id: View(**entry) for view_id, entry in saved.read(VIEWS).items()}


def restore_view(saved: SavedStudy, view: View) -> None:
    """Settings that would be lost, say by following a link, are kept as a view of their own."""
    known = [other.settings for other in views_of(saved).values()]
    if saved.read(SETTINGS) not in known:
        save_view(
            saved, current_view(saved, "Before the last restore", view.page, _BEFORE_RESTORING)
        )
    for document, entries in ((SETTINGS, view.settings), (DISPLAY, view.display)):
        saved.update(document, dict.fromkeys(saved.read(document)) | entries)


def remove_view(saved: SavedStudy, view: View) -> None:
    saved.update(VIEWS, {view.id: None})
