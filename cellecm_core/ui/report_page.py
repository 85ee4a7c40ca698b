"""The Report page's pins, preview, download and Present mode."""

import streamlit as st

from cellecm_core.figures.portable import Portable
from cellecm_core.io.file_names import file_stem
from cellecm_core.report.contents import build_report
from cellecm_core.report.document import Report
from cellecm_core.report.settings import ReportSettings
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.reproduce import recipe
from cellecm_core.ui.scripts import figure_component, load_plotly
from cellecm_core.ui.text import plain
from cellecm_core.workflow import pins
from cellecm_core.workflow.recipes import command_line, python_script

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


def report_section(study: Study) -> None:
    saved = session.saved_study()
    pinned = pins.pins_of(saved)
    with st.sidebar:
        title = st.text_input("Title", placeholder=saved.name, **controls.remembered("title", ""))
        codes = controls.setting(ReportSettings, "codes")
        use_pins = not pinned or controls.setting(ReportSettings, "pins")
    settings = ReportSettings(title=title, codes=codes, pins=use_pins, run_quick=False)
    with st.spinner("Gathering the figures"):
        report = build_report(study, saved, **settings.changed())
    showing_pins = bool(pinned and use_pins)
    with st.sidebar:
        _actions(report)

    load_plotly("plotly-report")
    if st.session_state.get(_PRESENTING):
        figure_component("slides", _SLIDES)(
            key="slides",
            data=list(report.sections[-1].items) if showing_pins else report.items,
            on_left_change=lambda: st.session_state.pop(_PRESENTING),
        )
    if showing_pins:
        for position, item in enumerate(report.sections[-1].items):
            _pin_editor(pinned, position, item)
    else:
        _preview(report)
    with st.expander("Methods, as the report states them"):
        for paragraph in report.methods:
            st.markdown(plain(paragraph))
    python = python_script("build_report", saved.folder, settings, saved=str(saved.folder))
    recipe(command_line("report", saved.folder, settings), python)


def _actions(report: Report) -> None:
    st.download_button(
        "Download the report",
        report.html,
        f"{file_stem(report.title)}.html",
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
        st.caption(plain(item["caption"]))


def _figure(item: Portable, key: str) -> None:
    st.markdown(f"**{plain(item['title'])}**")
    figure_component("portable_figure", _FIGURE)(
        key=key, data={"item": item | {"csv": ""}, "key": key}
    )


def _pin_editor(pinned: list[pins.Pin], position: int, item: Portable) -> None:
    saved, pin = session.saved_study(), pinned[position]
    with st.container(border=True):
        _figure(item, f"pin-{pin.id}")
        with st.container(horizontal=True, vertical_alignment="center"):
            key = f"pin-caption-{pin.id}"
            st.text_area(
                "Caption",
                pin.caption,
                key=key,
                placeholder=item["caption"],
                height=68,
                label_visibility="collapsed",
                on_change=lambda: pins.set_caption(saved, pin, st.session_state[key].strip()),
            )
            for label, other in (("Earlier", position - 1), ("Later", position + 1)):
                st.button(
                    label,
                    f"{label}-{pin.id}",
                    disabled=not 0 <= other < len(pinned),
                    on_click=pins.swap_pins,
                    args=(saved, pin, pinned[other % len(pinned)]),
                )
            st.button("Unpin", f"unpin-{pin.id}", on_click=pins.remove_pin, args=(saved, pin))
