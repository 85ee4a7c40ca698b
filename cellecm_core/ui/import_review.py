"""How the files were read, beside a live preview. Each correction is saved with the study."""

from functools import partial
from itertools import count
from typing import Any

import streamlit as st

from cellecm_core.engine.errors import counted
from cellecm_core.engine.settings import leaves
from cellecm_core.engine.wording import ROLE_TITLES
from cellecm_core.io import roles
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.pixel_sizes import UNKNOWN
from cellecm_core.io.reader import Reading
from cellecm_core.io.stacks import PLANE_RULES
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.study.statement import how_read
from cellecm_core.study.suggestions import suggest_ecm_markers
from cellecm_core.ui import controls, session
from cellecm_core.ui.gallery import tissue_preview
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.open_study import UNREVIEWED
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits
from cellecm_core.workspace.store import RECORD, SavedStudy
from cellecm_core.workspace.studies import open_saved, remove_study, saved_options

_JOINABLE = ("roi", "subject")
_SETS = {
    "cell_table": "Cell table",
    "image": "Image",
    "mask_set": "Masks",
    "compartment": "Marker compartment",
    "focal_plane": "Focal plane",
    "time_point": "Time point",
}


def import_review(reading: Reading) -> None:
    saved, findings = session.saved_study(), reading.findings
    _propose_ecm_markers(reading)
    form, preview = st.columns([2, 3], gap="large")
    with form:
        if findings.layout:
            st.markdown(f"**Recognised:** {plain(findings.layout)}")
        _problems(findings)
        _pixel_size(reading)
        ecm_picker(findings.choices.get("ecm", []), reading.preview)
        _file_sets(findings)
        _column_roles(findings)
        if saved.read(RECORD).get(UNREVIEWED):
            st.button(
                "This is right: use the study",
                type="primary",
                icon=":material/check:",
                disabled=bool(findings.problems),
                on_click=session.editing(lambda own: own.update(RECORD, {UNREVIEWED: None})),
            )
        if findings.notes:
            st.markdown("**Input check**")
            st.markdown(bullets(findings.notes))
        elif not findings.problems:
            st.success("The input check found nothing wrong.", icon=":material/check_circle:")
        _housekeeping(findings)
    with preview:
        if study := reading.preview:
            (roi,) = roi_picker(study, second=False)
            if findings.pixel_size_source == UNKNOWN:
                st.caption("Until you give the pixel size, the scale bar counts pixels.")
            tissue_preview(Style(study), roi, "preview")
            _how_read(study if findings.problems else open_saved(saved))


def bullets(texts: list[str] | tuple[str, ...]) -> str:
    return "\n".join(f"- {plain(text)}" for text in texts)


def ecm_picker(channels: list[str], study: Study | None) -> None:
    if not channels:
        return
    chosen = study.ecm_markers if study else saved_options(session.saved_study()).ecm or ()
    suggested = suggest_ecm_markers(channels)
    hint = f"Named like matrix: {', '.join(suggested)}." if suggested else ""
    st.multiselect(
        "ECM markers",
        channels,
        help=plain(f"The channels from which ECM nodes are made. {hint}"),
        placeholder="None: the graph is cells only",
        **_bound("ecm", [name for name in chosen if name in channels]),
    )


def _how_read(study: Study) -> None:
    rois, subjects = counted(len(study.rois), "ROI"), study.design.subject.nunique()
    st.markdown(f"**Read as {rois} of {counted(subjects, 'subject')}**")
    st.caption(bullets([f"{title}: {text}" for title, text in how_read(study).items()]))


def _bound(name: str, value: Any, changes: Any = None) -> dict[str, Any]:
    """Arguments for a widget that shows `value` and stores `changes(new value)` as options."""
    key = session.key(f"import-{name}")
    st.session_state[key] = value
    changes = changes or (lambda new: {name: new})
    title = leaves(ImportOptions)[name].field.title if name in leaves(ImportOptions) else name

    def store(saved: SavedStudy) -> None:
        edits.correct_reading(saved, f"corrected '{title}'", changes(st.session_state[key]))

    return {"key": key, "on_change": session.editing(store)}


def _fix(saved: SavedStudy, label: str, changes: dict[str, Any]) -> None:
    with saved.locked():
        edits.correct_reading(saved, f"chose '{label}'", saved_options(saved).fixed(changes).flat())


def _remove(saved: SavedStudy) -> None:
    remove_study(saved)
    session.leave_study()


def _propose_ecm_markers(reading: Reading) -> None:
    saved, study = session.saved_study(), reading.preview
    undecided = saved.read(RECORD).get(UNREVIEWED) and saved_options(saved).ecm is None
    if undecided and study and not study.ecm_markers and suggest_ecm_markers(study.channels):
        options = saved_options(saved).but(ecm=suggest_ecm_markers(study.channels))
        saved.update(RECORD, {"options": options.changed()})
        st.rerun()


def _problems(findings: Findings) -> None:
    for number, problem in enumerate(findings.problems):
        fixes = problem.fixes if isinstance(problem, InputProblem) else {}
        question = problem.question if isinstance(problem, InputProblem) else ""
        st.warning(plain(question or problem), icon=":material/warning:")
        with st.container(horizontal=True):
            for label, changes in fixes.items():
                fix = session.editing(partial(_fix, label=label, changes=changes))
                st.button(plain(label), key=f"fix-{number}-{label}", on_click=fix)


def _pixel_size(reading: Reading) -> None:
    source, own = reading.findings.pixel_size_source, saved_options(session.saved_study())
    if not source and reading.preview and not own.pixel_size_um:
        return
    stated = "Needed" if source == UNKNOWN else ""
    if reading.preview and source != UNKNOWN:
        sizes = reading.preview.samples["pixel_size_um"]
        span = " to ".join(dict.fromkeys(f"{size:.4g}" for size in (sizes.min(), sizes.max())))
        stated = f"{span}, from {source}"
    st.number_input(
        "Pixel size (µm)",
        0.001,
        1000.0,
        None,
        0.01,
        "%g",
        placeholder=stated,
        help="Leave it empty to use what the files say. IMC is usually 1 µm.",
        **_bound("pixel_size_um", own.pixel_size_um),
    )


def _set_label(option: str, value: str) -> str:
    if option in ("focal_plane", "time_point"):
        return PLANE_RULES.get(value, value) or "Not chosen"
    return value or "Automatic"


def _file_sets(findings: Findings) -> None:
    options = saved_options(session.saved_study())
    for name, title in _SETS.items():
        offered, chosen = findings.choices.get(name, []), getattr(options, name)
        # A store's one set of labels may as well outline the tissue, so "none" is a real choice.
        is_lone = name == "mask_set" and not any(one.startswith("labels/") for one in offered)
        if len(offered) > 1 + is_lone or chosen:
            st.selectbox(
                title,
                list(dict.fromkeys(["", *offered, chosen])),
                format_func=partial(_set_label, name),
                **_bound(name, chosen),
            )
    if offered := list(dict.fromkeys([*findings.choices.get("sheets", []), *options.sheets])):
        st.multiselect(
            "Tabs to read",
            offered,
            placeholder="All that Excel shows",
            **_bound("sheets", list(options.sheets)),
        )
    if options.channel_names != "ask":
        st.selectbox(
            "Channel names are from",
            ["images", "panel"],
            format_func="The {}".format,
            **_bound("channel_names", options.channel_names),
        )


def _column_roles(findings: Findings) -> None:
    given = roles.given_roles(saved_options(session.saved_study()).columns)

    def assigned(changes: dict[str, str]) -> dict[str, Any]:
        return {"columns": {role: name or roles.NONE for role, name in changes.items()}}

    def picker(role: str, title: str, columns: list[str]) -> None:
        stored = next((one for one in given if one in (f"{role}_um", f"{role}_px")), role)
        chosen = findings.roles.get(role, "")
        st.selectbox(
            title,
            ["", *columns],
            format_func=lambda name: name or "No column",
            accept_new_options=role in _JOINABLE,
            help="To join two columns, type their names as A+B." if role in _JOINABLE else None,
            **_bound(role, chosen * (chosen in columns), lambda name: assigned({stored: name})),
        )

    slots = (column for _ in count() for column in st.columns(2))
    for role, title in ROLE_TITLES.items() if "columns" in findings.choices else ():
        if role != "subject":
            with next(slots):
                picker(role, title, findings.choices["columns"])
    if {"x", "y", "unit"} <= set(findings.roles):
        suffixes = {"px": "_px", "µm": "_um"}
        next(slots).selectbox(
            "Positions are in",
            list(suffixes),
            **_bound(
                "unit",
                findings.roles["unit"],
                lambda new: assigned({axis + suffixes[new]: findings.roles[axis] for axis in "xy"}),
            ),
        )
    if columns := findings.choices.get("sample_columns"):
        with next(slots):
            picker("subject", ROLE_TITLES["subject"], columns)


def _housekeeping(findings: Findings) -> None:
    saved = session.saved_study()
    options = saved_options(saved)

    def rename(own: SavedStudy, name: str) -> None:
        own.update(RECORD, {"name": name.strip() or own.name})

    def move(own: SavedStudy, path: str) -> None:
        own.update(RECORD, {"source": str(session.typed_path(path))})

    with st.expander("More", expanded=not saved.source.exists()):
        if rois := findings.choices.get("leave_out"):
            left_out = [roi for roi in options.leave_out if roi in rois]
            st.multiselect("ROIs to leave out", rois, **_bound("leave_out", left_out))
        if options.accept:
            st.multiselect(
                "Accepted findings",
                options.accept,
                help="Take one out to be asked again. 'guesses' are those that release 0.1.0 made.",
                **_bound("accept", list(options.accept)),
            )
        if options.id_offset:
            st.number_input(
                "Added to the cell ids", -1, 1, **_bound("id_offset", options.id_offset)
            )
        controls.bound(
            partial(st.text_input, "Study name", max_chars=80), "study-name", saved.name, rename
        )
        if not saved.source.is_relative_to(saved.folder):
            controls.bound(
                partial(st.text_input, "Where the files are"),
                "study-source",
                str(saved.source),
                move,
            )
        with st.container(horizontal=True):
            with st.popover("Reset all corrections", disabled=not options.changed()):
                st.write(
                    "The files are read again without your columns, pixel size, ECM markers and "
                    "left-out ROIs. Undo brings them back."
                )
                reset = partial(edits.correct_reading, what="reset all corrections", changes=None)
                st.button("Reset", type="primary", on_click=session.editing(reset))
            with st.popover("Remove the study"):
                st.write(
                    "This deletes its settings, cell types, results and uploaded files. "
                    "Files that you opened in place are not touched."
                )
                st.button("Remove for good", type="primary", on_click=_remove, args=[saved])
