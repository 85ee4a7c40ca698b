"""The Report page's pins, preview, download and Present mode."""

import time
from functools import partial

import streamlit as st

from cellecm_core.io.file_names import file_stem
from cellecm_core.io.results import csv_bytes
from cellecm_core.plotting.portable import Portable
from cellecm_core.report.contents import build_report
from cellecm_core.report.document import Report
from cellecm_core.report.settings import ReportSettings
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.figure_menu import CAPTION_HINT
from cellecm_core.ui.reproduce import study_recipe
from cellecm_core.ui.scripts import figure_component, load_plotly
from cellecm_core.ui.text import plain
from cellecm_core.workspace import pins
from cellecm_core.workspace.code_book import key_table
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import CODED, DISPLAY, SETTINGS, stored_settings
from cellecm_core.workspace.studies import open_saved

_FIGURE = """
export default function ({ data, parentElement }) {
  const drawn = JSON.stringify(data);
  if (parentElement.drawn === drawn) return;
  parentElement.drawn = drawn;
  parentElement.querySelector(".figure")?.remove();
  const holder = element(parentElement, "div", "figure");
  plotlyReady().then(() => drawItem(holder, data.item, data.key));
}
"""
_SLIDES = """
export default function ({ data, parentElement, setTriggerValue }) {
  const theme = getComputedStyle(parentElement);
  parentElement.slides ??= plotlyReady().then(() => {
    const stage = present(data, () => setTriggerValue("left", true));
    for (const name of ["--st-background-color", "--st-text-color"])
      stage.style.setProperty(name, theme.getPropertyValue(name));
  });
}
"""
_PRESENTING = "presenting"
_LAST_EDIT_S = 0.4


def report_section(study: Study) -> None:
    saved = session.saved_study()
    pinned = pins.pins_of(saved)
    with st.sidebar:
        title = controls.bound(
            partial(
                st.text_input,
                "Title",
                placeholder="Report" if saved.read(SETTINGS).get(CODED) else saved.name,
            ),
            "title",
            saved.read(DISPLAY).get("title", ""),
            lambda own, typed: own.update(DISPLAY, {"title": typed}),
        )
        codes = controls.setting(ReportSettings, "codes")
        use_pins = not pinned or controls.setting(ReportSettings, "pins")
    settings = ReportSettings(title=title, codes=codes, pins=use_pins, run_quick=False)
    with st.spinner("Gathering the figures"):
        report = build_report(study, saved, **settings.changed() | {"codes": codes})
    showing_pins = bool(pinned and use_pins)
    with st.sidebar:
        _actions(report, saved)

    if report.coded:
        _review(report)
    load_plotly("plotly-report")
    if st.session_state.get(_PRESENTING):
        figure_component("slides", _SLIDES)(
            key="slides",
            data=list(report.sections[-1].items) if showing_pins else report.items,
            on_left_change=lambda: st.session_state.pop(_PRESENTING),
        )
    if report.summary:
        st.markdown("\n".join(["**Summary**\n", *(f"- {plain(one)}" for one in report.summary)]))
    if showing_pins:
        for position, item in enumerate(report.sections[-1].items):
            _pin_editor(pinned, position, item)
    else:
        _preview(report)
    with st.expander("Methods, as the report states them"):
        for paragraph in report.methods:
            st.markdown(plain(paragraph))
    study_recipe("report", "build_report", settings, saved=str(saved.folder))


def _actions(report: Report, saved: SavedStudy) -> None:
    def html() -> str:
        # The click also ends any typing, whose edit reaches the server a moment before it.
        time.sleep(_LAST_EDIT_S)
        title = saved.read(DISPLAY).get("title", "")
        options = stored_settings(saved, ReportSettings, title=title, run_quick=False).changed()
        options["codes"] = report.coded  # As the file's name says, whatever another tab has done.
        return build_report(open_saved(saved), saved, **options).html()

    st.download_button(
        "Download the report",
        session.on_download(html),
        report.file_name,
        "text/html",
        type="primary",
        icon=":material/download:",
        on_click="ignore",
        width="stretch",
    )
    st.button(
        "Present",
        icon=":material/slideshow:",
        width="stretch",
        on_click=lambda: st.session_state.update({_PRESENTING: True}),
    )
    st.caption("The report is one file that opens in any browser, offline, and prints to PDF.")
    if report.coded:
        st.download_button(
            "Download the key to the codes",
            lambda: b"\xef\xbb\xbf" + csv_bytes(key_table(saved)),
            f"{file_stem(saved.name)}-key.csv",
            help="It has the real names. Keep it to yourself.",
            icon=":material/key:",
            on_click="ignore",
            width="stretch",
        )


def _review(report: Report) -> None:
    with st.expander("Read this before you download", True, icon=":material/visibility:"):
        st.caption(
            "Subjects and ROIs have codes. These words of yours are in the report as they stand "
            "here: change any that could identify someone."
        )
        lines = (
            f"- **{place}:** {plain(' · '.join(own))}" for place, own in report.to_review.items()
        )
        st.markdown("\n".join(lines))


def _preview(report: Report) -> None:
    """One section at a time, which keeps the page quick."""
    st.caption(
        "The report holds everything computed so far. To choose your own figures and captions, "
        "use Save beside any figure and pin it."
    )
    sections = {section.title: section for section in report.sections}
    title = st.pills(
        "Section", list(sections), default="Graph", required=True, label_visibility="collapsed"
    )
    if sections[title].remark:
        st.info(plain(sections[title].remark))
    for position, item in enumerate(sections[title].items):
        _figure(item, f"preview-{title}-{position}")


def _figure(item: Portable, key: str) -> None:
    st.markdown(f"**{plain(item['title'])}**")
    figure_component("portable_figure", _FIGURE)(
        key=key, data={"item": item | {"csv": ""}, "key": key}
    )
    st.caption(plain(item["caption"]))


def _pin_editor(pinned: list[pins.Pin], position: int, item: Portable) -> None:
    pin = pinned[position]
    with st.container(border=True):
        _figure(item, f"pin-{pin.id}")
        with st.container(horizontal=True, vertical_alignment="center"):
            controls.bound(
                partial(
                    st.text_area,
                    "Caption",
                    placeholder=CAPTION_HINT,
                    height=68,
                    label_visibility="collapsed",
                ),
                f"pin-caption-{pin.id}",
                pin.caption,
                lambda saved, caption: pins.set_caption(saved, pin.id, caption.strip()),
            )
            for label, places in (("Earlier", -1), ("Later", 1)):
                st.button(
                    label,
                    f"{label}-{pin.id}",
                    disabled=not 0 <= position + places < len(pinned),
                    on_click=session.editing(partial(pins.move_pin, pin_id=pin.id, places=places)),
                )
            st.button(
                "Unpin",
                f"unpin-{pin.id}",
                on_click=session.editing(partial(pins.remove_pin, pin_id=pin.id)),
            )
