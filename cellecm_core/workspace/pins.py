"""Figures that the user pinned for the report.

The `pins` document holds each pin's title, caption and place in the order. The figure itself is a
document of its own: a snapshot, with real names and with codes, that later settings do not change.
"""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from cellecm_core.plotting.portable import Portable
from cellecm_core.workspace.history import HISTORY, action
from cellecm_core.workspace.store import SavedStudy

PINS = "pins"
# Release 0.1.0 numbered the ROIs afresh for each pin.
_LASTING = "lasting_codes"
_LOST = {"kind": "table", "columns": [], "rows": [], "more_rows": 0, "csv": "", "synthetic": False}


@dataclass(frozen=True)
class Pin:
    """`methods` are the paragraphs for the settings with which the figure was made."""

    id: str
    title: str
    caption: str
    order: float
    methods: Sequence[str]


def add_pin(
    saved: SavedStudy, named: Portable, coded: Portable, caption: str, methods: Sequence[str]
) -> None:
    pin = Pin(uuid.uuid4().hex[:12], named["title"], caption, time.time(), methods)
    with action(saved, "pinned a figure") as documents:
        saved.update(f"pin-{pin.id}", {"named": named, "coded": coded, _LASTING: True})
        documents[PINS][pin.id] = {**vars(pin), "methods": list(methods)}


def pins_of(saved: SavedStudy) -> list[Pin]:
    return sorted((Pin(**entry) for entry in saved.read(PINS).values()), key=lambda pin: pin.order)


def pinned_figure(saved: SavedStudy, pin: Pin, *, coded: bool = False) -> Portable:
    """The snapshot, whose own caption is its key: the user's goes before it."""
    figure = saved.read(f"pin-{pin.id}").get("coded" if coded else "named")
    if figure is None:
        return _LOST | {"title": "A lost figure", "caption": "Its file is damaged. Pin it again."}
    return {**figure, "users_caption": pin.caption}


def has_lasting_codes(saved: SavedStudy, pin: Pin) -> bool:
    return _LASTING in saved.read(f"pin-{pin.id}")


def set_caption(saved: SavedStudy, pin_id: str, caption: str) -> None:
    with action(saved, "edited a pin's caption") as documents:
        documents[PINS].get(pin_id, {})["caption"] = caption


def move_pin(saved: SavedStudy, pin_id: str, places: int) -> None:
    """Swaps it with the pin that many places later."""
    with action(saved, "moved a pin") as documents:
        ordered = sorted(documents[PINS].values(), key=lambda pin: pin["order"])
        for position, pin in enumerate(ordered):
            if pin["id"] == pin_id and 0 <= position + places < len(ordered):
                other = ordered[position + places]
                pin["order"], other["order"] = other["order"], pin["order"]


def remove_pin(saved: SavedStudy, pin_id: str) -> None:
    """Its figure stays for as long as Undo can bring it back."""
    with action(saved, "unpinned a figure") as documents:
        in_use = f"{list(documents[PINS])}{saved.read(HISTORY)}"
        documents[PINS].pop(pin_id, None)
        for path in saved.folder.glob("pin-*.json"):
            if path.stem.removeprefix("pin-") not in in_use:
                saved.delete(path.stem)
