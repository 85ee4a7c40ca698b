"""The cohort at a glance: counts, a paged gallery of ROIs, one ROI large, and composition."""

import html
import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import streamlit as st

from cellecm_core.analyses.cohort import figures as cohort
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.plotting.composite import CHANNEL_COLOURS, default_channels
from cellecm_core.plotting.style import Style, condition_name
from cellecm_core.plotting.thumbnails import BACKDROP, thumbnail
from cellecm_core.plotting.tissue import roi_title
from cellecm_core.study import Study
from cellecm_core.study.suggestions import suggest_nuclear_markers
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import SavedStudy

_ACROSS, _PER_PAGE = 4, 12
# Two lines of a card. Longer names lose what they have in common.
_NAME_LETTERS = 26
# Each card's button is stretched over it, unseen, so that a click anywhere selects the ROI.
_STYLE = f"""<style>
.st-key-gallery [data-testid="stColumn"] {{ position: relative; min-width: 0; }}
.st-key-gallery [class*="st-key-card-"] {{ position: absolute; inset: 0; }}
.st-key-gallery [class*="st-key-card-"] * {{ width: 100%; height: 100%; }}
.st-key-gallery [class*="st-key-card-"] button {{ opacity: 0; }}
.roi-card {{ font-size: 0.82rem; line-height: 1.3; }}
.roi-card img {{ width: 100%; aspect-ratio: 1.12; object-fit: contain; background: {BACKDROP};
  border-radius: 6px; display: block; margin-bottom: 4px; outline-offset: 1px; }}
.st-key-gallery [data-testid="stColumn"]:is(:hover, :focus-within) img {{
  outline: 2px solid #98a0ab; }}
.st-key-gallery .roi-card.chosen img {{ outline: 3px solid #1aa3ad; }}
.roi-card div {{ white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }}
.roi-card .name {{ white-space: normal; overflow-wrap: anywhere; }}
.roi-card span {{ opacity: 0.72; }}
</style>"""


def overview(study: Study) -> None:
    _counts(study)
    style = Style(study)
    cards, large = st.columns([1.1, 1], gap="medium")
    with cards:
        roi = _gallery(style)
    with large:
        tissue_preview(style, roi, "chosen-roi")
    _composition(study)


def tissue_preview(style: Style, roi: str, key: str) -> None:
    channels = shown_channels(style.study)
    try:
        show(lambda style: cohort.cells_view(style, roi, channels), key, style=style, height=520)
    except InputError as error:
        st.error(plain(error), icon=":material/error:")
    if style.study.images:
        st.multiselect(
            "Channels shown",
            style.study.channels,
            max_selections=len(CHANNEL_COLOURS),
            **controls.remembered("channels", channels, lambda names: names == channels),
        )


def shown_channels(study: Study) -> list[str]:
    """The user's choice; at first the matrix, with nuclei in a spare colour to check cells by."""
    stored = session.saved_study().read(controls.DISPLAY).get("channels")
    if stored is not None and set(stored) <= set(study.channels):
        return stored
    usual, nuclei = default_channels(study), suggest_nuclear_markers(study.channels)[:1]
    return list(dict.fromkeys([*usual, *nuclei]))[:3]


def _counts(study: Study) -> None:
    counts = {
        "ROIs": f"{len(study.rois):,}",
        "Subjects": f"{study.samples['subject'].nunique():,}",
        "Cells": f"{len(study.cells):,}",
        "Cell types": f"{len(study.cell_types):,}",
    }
    if study.images:
        counts["ECM markers"] = f"{len(study.ecm_markers)} of {len(study.channels)}"
    sizes = study.samples["pixel_size_um"].dropna()
    if len(sizes):
        ends = dict.fromkeys(f"{size:.3g}" for size in (sizes.min(), sizes.max()))
        counts["Pixel size"] = f"{'–'.join(ends)} µm"
    for column, (label, value) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(label, value)


def _gallery(style: Style) -> str:
    """Draws one page of ROIs, and returns the chosen one, which all pages share."""
    study, saved = style.study, session.saved_study()
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.text_input(
            "Find ROIs",
            key=session.key("find-rois"),
            placeholder="Find an ROI, subject or condition",
            icon=":material/search:",
            label_visibility="collapsed",
        )
        kind = study.images and st.segmented_control(
            "Thumbnails",
            ["Image", "Cells"],
            required=True,
            label_visibility="collapsed",
            **controls.remembered("thumbnails", "Image"),
        )
    rois = _matching(style, wanted.strip().casefold())
    chosen = saved.read(controls.DISPLAY).get("roi")
    chosen = chosen if chosen in study.rois else study.rois[0]
    grid, pages = st.container(key="gallery"), math.ceil(len(rois) / _PER_PAGE)
    page = st.pagination(pages, key=session.key(f"page-of-{pages}")) if pages > 1 else 1
    shown = rois[(page - 1) * _PER_PAGE : page * _PER_PAGE]
    channels = shown_channels(study) if kind == "Image" else []
    pictures = map_tasks(lambda roi: thumbnail(style, roi, channels), shown)
    st.html(_STYLE)
    if not rois:
        grid.caption("No ROI matches.")
    names = telling_names(shown)
    slots = [one for _ in shown[::_ACROSS] for one in grid.columns(_ACROSS, gap="xsmall")]
    for number, (roi, picture, slot) in enumerate(zip(shown, pictures, slots, strict=False)):
        url = picture if isinstance(picture, str) else ""
        slot.html(_card(style, roi, names[number], url, roi == chosen))
        slot.button(
            plain(f"Show {roi}"),
            key=f"card-{number}",
            on_click=session.editing(partial(_choose, roi=roi)),
        )
    for picture in pictures:
        if isinstance(picture, InputError):
            st.error(plain(picture), icon=":material/error:")
    return chosen


def _choose(saved: SavedStudy, roi: str) -> None:
    saved.update(controls.DISPLAY, {"roi": roi})


def _matching(style: Style, wanted: str) -> Sequence[str]:
    """With no search, conditions take turns, so that the first page shows them all."""
    study = style.study
    if wanted:
        subjects = study.samples["subject"]
        return [
            r for r in study.rois if wanted in f"{roi_title(r, style)} {subjects[r]}".casefold()
        ]
    if study.design.grouped_by:
        column = study.design.column(study.design.grouped_by)
        turn = column.texts.groupby(column.texts).cumcount() // _ACROSS
        keys = zip(turn, column.codes % (len(column.levels) + 1), range(len(turn)), strict=True)
        return [study.rois[position] for _, _, position in sorted(keys)]
    return study.rois


def telling_names(names: Sequence[str]) -> list[str]:
    """Long names, without the words that they all begin or end with."""
    if len(names) < 2 or max(map(len, names)) <= _NAME_LETTERS:
        return list(names)
    words = [re.findall(r"[^\W_]+|.", name) for name in names]
    first = _shared_words(words)
    last = _shared_words([own[first:][::-1] for own in words])
    parts = ("".join(own[first : len(own) - last]) for own in words)
    return [f"{'…' * bool(first)}{part}{'…' * bool(last)}" for part in parts]


def _shared_words(names: Sequence[list[str]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _card(style: Style, roi: str, name: str, url: str, is_chosen: bool) -> str:
    study, detail = style.study, f"{len(style.study.cell_xy_um(roi)):,} cells"
    dot = ""
    if (column := study.design.grouped_by) and (
        group := study.design.whole_column(column).texts[roi]
    ):
        dot = f'<b style="color:{style.group_colour(column, group)}">●</b> '
        detail = f"{condition_name(column, group)} · {detail}"
    return (
        f'<div class="roi-card{" chosen" * is_chosen}"><img src="{url}" alt="">'
        f'<div class="name"><b>{html.escape(name)}</b></div>'
        f"<div>{dot}<span>{html.escape(detail)}</span></div></div>"
    )


def _composition(study: Study) -> None:
    style, column = Style(study), study.design.grouped_by
    if len(study.cell_types) > 1:
        left, right = st.columns([2, 3], gap="medium")
        with left:
            show(lambda style: cohort.composition_chart(style, column), "composition", style=style)
        with right:
            show(lambda style: cohort.subject_shares_chart(style, column), "shares", style=style)
    show(lambda style: cohort.counts_table(style, column), "counts", style=style)
