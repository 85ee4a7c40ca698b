"""Edits as actions on the stored state, which can be undone and redone one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from cellecm_core.engine.errors import InputError
from cellecm_core.workspace.store import SavedStudy

HISTORY = "history"
_MOST_ACTIONS = 200


class Documents(dict[str, dict[str, Any]]):
    """A study's documents as they are stored now, each read on first use."""

    def __init__(self, saved: SavedStudy) -> None:
        self.saved = saved
        self.before: dict[str, dict[str, Any]] = {}

    def __missing__(self, name: str) -> dict[str, Any]:
        self.before[name] = self.saved.read(name)
        return self.setdefault(name, deepcopy(self.before[name]))


@contextmanager
def action(saved: SavedStudy, what: str) -> Iterator[Documents]:
    """What the block changes in the documents is stored as one action. `what` names it for Undo.

    The block holds the study's lock and sees its latest state, so no other tab's edit is lost.
    """
    with saved.locked():
        documents = Documents(saved)
        yield documents
        changes = [
            [name, key, before.get(key), documents[name].get(key)]
            for name, before in documents.before.items()
            for key in before | documents[name]
            if before.get(key) != documents[name].get(key)
        ]
        if changes:
            _apply(saved, changes, forward=True)
            done = [*saved.read(HISTORY).get("done", []), {"what": what, "changes": changes}]
            saved.replace(HISTORY, {"done": done[-_MOST_ACTIONS:]})


def next_steps(saved: SavedStudy) -> tuple[str, str]:
    """What Undo and what Redo would do; "" for nothing."""
    history = saved.read(HISTORY)
    undo, redo = (
        history[side][-1]["what"] if history.get(side) else "" for side in ("done", "undone")
    )
    return undo, redo


def undo(saved: SavedStudy, expected: str = "") -> None:
    """`expected` is what the user was told that it would undo."""
    _step(saved, "done", "undone", expected)


def redo(saved: SavedStudy, expected: str = "") -> None:
    _step(saved, "undone", "done", expected)


def _step(saved: SavedStudy, source: str, target: str, expected: str) -> None:
    with saved.locked():
        history = saved.read(HISTORY)
        if not history.get(source):
            return
        *rest, last = history[source]
        if expected and last["what"] != expected:
            raise InputError(f"Nothing was changed, as another tab has since {last['what']}.")
        _apply(saved, last["changes"], forward=target == "done")
        saved.update(HISTORY, {source: rest, target: [*history.get(target, []), last]})


def _apply(saved: SavedStudy, changes: list[list[Any]], *, forward: bool) -> None:
    for document in dict.fromkeys(change[0] for change in changes):
        own = (change for change in changes if change[0] == document)
        saved.update(document, {key: after if forward else before for _, key, before, after in own})
