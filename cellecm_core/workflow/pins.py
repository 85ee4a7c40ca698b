"""Figures that the user pinned for the report.

The `pins` document holds each pin's title, caption and place in the order. The figure itself is a
document of its own: a snapshot, with real names and with codes, that later settings do not change.
"""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from cellecm_core.figures.portable import Portable
from cellecm_core.workflow.workspace import SavedStudy

PINS = "pins"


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
    saved.update(f"pin-{pin.id}", {"named": named, "coded": coded})
    saved.update(PINS, {pin.id: vars(pin)})


def pins_of(saved: SavedStudy) -> list[Pin]:
    return sorted((Pin(**entry) for entry in saved.read(PINS).values()), key=lambda pin: pin.order)


def pinned_figure(saved: SavedStudy, pin: Pin, *, coded: bool = False) -> Portable:
    """The snapshot, under the user's caption where they wrote one."""
    figure = saved.read(f"pin-{pin.id}")["coded" if coded else "named"]
    return {**figure, "caption": pin.caption or figure["caption"]}


def set_caption(saved: SavedStudy, pin: Pin, caption: str) -> None:
    saved.update(PINS, {pin.id: {**vars(pin), "caption": caption}})


def swap_pins(saved: SavedStudy, first: Pin, second: Pin) -> None:
    pairs = (first, second), (second, first)
    saved.update(PINS, {pin.id: {**vars(pin), "order": other.order} for pin, other in pairs})


def remove_pin(saved: SavedStudy, pin: Pin) -> None:
    saved.update(PINS, {pin.id: None})
    saved.delete(f"pin-{pin.id}")
