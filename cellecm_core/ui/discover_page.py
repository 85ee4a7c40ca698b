"""The Discover page: the ranked list, and beside it the overview or one finding's evidence."""

import re
from collections.abc import Callable
from functools import partial

import streamlit as st

from cellecm_core.analyses.discover.declaration import ROBUSTNESS
from cellecm_core.analyses.discover.evidence import finding_chart, finding_view
from cellecm_core.analyses.discover.figures import robustness_chart
from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.discover.overview import overview_chart
from cellecm_core.analyses.discover.sentences import q_text, sentence, verdict
from cellecm_core.analyses.discover.settings import RobustnessSettings
from cellecm_core.analyses.discover.subject_map import FEWEST_SUBJECTS, map_chart
from cellecm_core.analyses.discover.tables import findings_table
from cellecm_core.analyses.staining.notes import matrix_notes
from cellecm_core.io.results import csv_bytes
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.analysis_controls import comparison_notes
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.figure_menu import pin_figure
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import DISPLAY, named_for

_CHOSEN = "finding"
_LISTED, _FOLDED, _NEAREST = 15, 8, 5
_LIST_PX = 520
_STYLE = """<style>
.st-key-findings button, .st-key-findings button div { justify-content: flex-start; }
.st-key-findings button { text-align: left; }
.st-key-findings [data-testid="stExpander"] details { border: none; }
.st-key-findings [data-testid="stExpander"] summary { padding-block: 0; }
</style>"""


def discovery_panels(study: Study, result: Discovery) -> None:
    style = named_for(result, page_style(), session.saved_study())
    chosen = result.number_of(session.saved_study().read(DISPLAY).get(_CHOSEN, ()))
    (st.markdown if len(result.found) else st.info)(plain(verdict(result)))
    if len(result.findings):
        left, right = st.columns([2, 3], gap="medium")
        with left:
            _ranked_list(result, style, chosen)
        with right:
            if chosen is None:
                _overview(result, style)
            else:
                _finding(result, style, chosen)
    if chosen is not None:
        show(lambda own: finding_view(result, chosen, own), "finding-tissue", style=style)
        _robustness(study, result, style, chosen)
    comparison_notes(result.comparison)
    if result.niche_notes:
        st.caption(f":material/info: {' '.join(result.niche_notes)}")
    for note in matrix_notes(study, result.settings):
        st.caption(f":material/info: {plain(note)}")
    if chosen is None and len(result.by_subject[0]) >= FEWEST_SUBJECTS:
        _subject_map(study, result, style)
    _downloads(result)


def _choosing(result: Discovery, number: int | None) -> Callable[[], None]:
    identity = () if number is None else result.identity(number)
    return session.editing(lambda saved: saved.update(DISPLAY, {_CHOSEN: identity}))


def _ranked_list(result: Discovery, style: Style, chosen: int | None) -> None:
    def entry(number: int, prefix: str = "") -> None:
        claim, evidence = map(plain, sentence(result, number, style))
        evidence = re.sub(
            r" (\\?[<=]) ", "\u00a0\\1\u00a0", evidence
        )  # No break inside "q = 0.01".
        evidence = evidence if number == chosen else f":gray[{evidence}]"
        st.button(
            f"{prefix}{claim}.  \n:small[{evidence}]",
            key=f"finding-{number}",
            type="primary" if number == chosen else "secondary",
            width="stretch",
            on_click=_choosing(result, number),
        )

    st.html(_STYLE)
    more = session.key("more-findings")
    most = st.session_state.get(more, _LISTED)
    with st.container(height=_LIST_PX, border=False, key="findings", gap="xsmall"):
        for place, number in enumerate(result.leading.index[:most]):
            entry(number, f"**{place + 1}**&ensp;")
            folded = result.found.index[result.found["under"] == number][1:]
            if len(folded):
                fold = st.expander(
                    f":small[{len(folded)} more to the same effect]",
                    key=f"fold-{number}",
                    on_change="rerun",
                )
                with fold:
                    for other in folded[:_FOLDED] if fold.open else ():
                        entry(other)
                    if fold.open and len(folded) > _FOLDED:
                        st.caption("The rest are under Any other test.")
        if len(result.leading) > most:
            st.button(
                f"Show more of the {len(result.leading)} findings",
                type="tertiary",
                on_click=lambda: st.session_state.update({more: most + _LISTED}),
            )
        if result.found.empty:
            st.caption("The clearest tests, which chance alone could have given:")
            for number in result.findings.index[:_NEAREST]:
                entry(number)
    _any_test(result)


def _any_test(result: Discovery) -> None:
    key, tests = session.key("any-test"), result.findings
    names = tests["feature"].astype(str)
    if len(result.comparison.contrasts) > 1:
        names = names + ", " + tests["condition"] + " against " + tests["reference"]
    texts = [f"{name} ({q_text(q)})" for name, q in zip(names, tests["q"], strict=True)]

    def choose(saved: SavedStudy) -> None:
        if (text := st.session_state[key]) in texts:
            saved.update(DISPLAY, {_CHOSEN: result.identity(texts.index(text))})
        st.session_state[key] = None

    st.selectbox(
        "Any other test",
        texts,
        index=None,
        key=key,
        placeholder="Any other test: type a name",
        label_visibility="collapsed",
        on_change=session.editing(choose),
    )


def _overview(result: Discovery, style: Style) -> None:
    points = show(partial(overview_chart, result), "overview", style=style, clickable=True)
    if points and (number := points[0].get("customdata")) in result.findings.index:
        _choosing(result, number)()
        st.rerun()


def _finding(result: Discovery, style: Style, number: int) -> None:
    def pin(saved: SavedStudy) -> None:
        for figure in (finding_chart, finding_view):
            pin_figure(saved, partial(figure, result, number), style)
        st.session_state["pinned-finding"] = True

    with st.container(horizontal=True):
        back = _choosing(result, None)
        st.button("All tests", icon=":material/arrow_back:", type="tertiary", on_click=back)
        st.space("stretch")
        st.button("Pin this finding", icon=":material/push_pin:", on_click=session.editing(pin))
    show(partial(finding_chart, result, number), "finding", style=style)


def _robustness(study: Study, result: Discovery, style: Style, number: int) -> None:
    settings = RobustnessSettings.of(result.settings, finding=result.identity(number))
    action = "Check it under nearby settings, and without each subject"
    if checked := job_result(ROBUSTNESS, study, settings, action, offer_latest=False):
        show(partial(robustness_chart, checked), "robustness", style=style)


def _subject_map(study: Study, result: Discovery, style: Style) -> None:
    design = study.design
    batch = [design.name(study.choices.batch)] if study.choices.batch else []
    compared = [result.comparison.column] * bool(result.comparison.conditions)
    columns = list(dict.fromkeys([*batch, *compared, *design.groupings, ""]))
    chart, side = st.columns([4, 1], gap="medium")
    column = side.selectbox(
        "Colour subjects by",
        columns,
        format_func=lambda name: name or "Nothing",
        **controls.remembered("map_colour", columns[0], columns.__contains__),
    )
    with chart:
        show(lambda own: map_chart(result, own, column), "subject-map", style=style)


def _downloads(result: Discovery) -> None:
    tables = {
        "Subjects by features": ("features_by_subject", result.subject_table),
        "All tests": ("findings", partial(findings_table, result)),
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, (stem, table) in tables.items():
            st.download_button(
                f"{label} (CSV)",
                partial(lambda table: csv_bytes(table()), table),
                f"{stem}.csv",
                icon=":material/download:",
                on_click="ignore",
            )
        st.caption("The first has a row for each subject, as Prism and R take it.", width="content")
