"""The cohort filter, the comparison and the covariates: chosen once, and shown on every page."""

from collections import Counter
from functools import partial

import streamlit as st

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.settings import leaves
from cellecm_core.study import Study
from cellecm_core.study.choices import REGION_COLUMN, DesignSettings
from cellecm_core.study.regions import TISSUE, TMA_CORE, UNCLASSIFIED, classes_of
from cellecm_core.ui import controls, session
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import SETTINGS, cohort_choices

_SIGNS = {"=": "is", "!=": "is not", ">": "is above", "<": "is below"}


def cohort_menus(whole: Study) -> None:
    _forget_lost_columns(whole)
    classes = classes_of(whole.regions)
    _forget_lost_regions(classes)
    choices = session.choices()
    try:
        study = whole.choosing(**choices.changed())
        rois = {study.parents.get(roi, roi) for roi in study.rois}
        kept = f"{len(rois):,} of {counted(len(whole.rois), 'ROI')}"
        is_all = len(rois) == len(whole.rois)
    except InputError:  # The page says why, under the menu that mends it.
        study, kept, is_all = whole, "no ROI", True
    conditions = [*choices.where, *[f"in {listing(choices.region, 3)}"] * bool(choices.region)]
    label = (
        f"**{plain(' and '.join(conditions))}**: {kept}"
        if conditions
        else f"All {counted(len(whole.rois), 'ROI')}"
        if is_all
        else kept
    )
    with (
        st.popover(label, icon=":material/filter_alt:", key="cohort-menu"),
        st.container(width=440),
    ):
        _filter(whole, choices.where)
        if classes:
            controls.choices(
                DesignSettings,
                "region",
                classes,
                label="Only in regions of",
                placeholder="Everywhere",
            )
    _comparison(whole, study, classes)


def _forget_lost_regions(classes: list[str]) -> None:
    choices = session.choices()
    if lost := [one for one in (*choices.region, *choices.compare_regions) if one not in classes]:
        region, compared = (
            [one for one in own if one in classes]
            for own in (choices.region, choices.compare_regions)
        )
        controls.store(
            DesignSettings, region=region, compare_regions=compared * (len(compared) > 1)
        )
        st.toast(
            plain(f"No region of {listing(lost)} is left, so analyses go without that choice.")
        )
    # Comparing regions clears the column, so one that is set was chosen since.
    if choices.compare_regions and choices.by:
        controls.store(DesignSettings, compare_regions=[])


def _forget_lost_columns(whole: Study) -> None:
    if session.choices().by == REGION_COLUMN and REGION_COLUMN not in whole.samples:
        controls.store(DesignSettings, by="")
    choices, names = session.choices(), whole.design.names
    if lost := [one for one in (choices.by, *choices.covariates) if one and one not in names]:
        kept = [name for name in choices.covariates if name in names]
        controls.store(DesignSettings, by=choices.by * (choices.by in names), covariates=kept)
        st.toast(plain(f"The sheet no longer has {listing(lost)}, so the comparison goes without."))


def _filter(whole: Study, where: tuple[str, ...]) -> None:
    st.caption("The filter chooses the ROIs of every analysis, and the report states it.")
    for number, condition in enumerate(where):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(condition)}**", width="stretch")
            remove = session.editing(partial(_change_filter, whole=whole, removed=condition))
            st.button("Remove", key=f"unfilter-{number}", type="tertiary", on_click=remove)
    with st.container(horizontal=True):
        name = st.selectbox(
            "Keep ROIs whose",
            list(dict.fromkeys([*whole.design.groupings, *whole.design.names, "subject", "roi"])),
            key=session.key("filter-column"),
        )
        column = whole.design.column(name)
        signs = list(_SIGNS)[: 2 if column.kind == "category" else 4]
        sign = st.selectbox("Rule", signs, format_func=_SIGNS.__getitem__, width=130)
    key = session.key(f"filter-{name}-{'values' if '=' in sign else 'bound'}")
    if "=" in sign:
        st.multiselect("Values", column.levels, key=key)
    else:
        st.text_input("Bound", key=key, placeholder="2020-12-31" if column.kind == "date" else "")

    def add(saved: SavedStudy) -> None:
        typed = st.session_state[key]
        _change_filter(
            saved, whole, added=name + sign + (typed if isinstance(typed, str) else ",".join(typed))
        )
        st.session_state[key] = typed[:0]

    st.button("Apply the filter", type="primary", on_click=session.editing(add))


def _change_filter(saved: SavedStudy, whole: Study, added: str = "", removed: str = "") -> None:
    with saved.locked():
        now = cohort_choices(saved.read(SETTINGS)).where
        where = [one for one in dict.fromkeys([*now, added]) if one and one != removed]
        if added:
            whole.choosing(where=where)  # One that no ROI passes is refused, and not stored.
        saved.update(SETTINGS, {leaves(DesignSettings)["where"].id: where})


def _compared_regions(whole: Study, classes: list[str], chosen: tuple[str, ...]) -> None:
    ids = {name: leaf.id for name, leaf in leaves(DesignSettings).items()}

    def compare(saved: SavedStudy, kinds: list[str]) -> None:
        if len(kinds) == 1:
            raise InputError("Comparing regions takes two classes or more. Add one first.")
        saved.update(SETTINGS, {ids["compare_regions"]: kinds, ids["by"]: ""})

    # At first the two commonest that say what the tissue is.
    counts = Counter(one.kind for own in whole.regions.values() for one in own)
    vague = (TMA_CORE, TISSUE, UNCLASSIFIED)
    likely = sorted(classes, key=lambda kind: (kind in vague, -counts[kind]))[:2]
    switch = partial(st.toggle, "Compare regions within each subject")
    controls.bound(switch, "by-region", bool(chosen), lambda saved, on: compare(saved, likely * on))
    if chosen:
        picker = partial(st.multiselect, "Classes, the reference first", classes)
        controls.bound(picker, "compared-regions", list(chosen), compare)


def _comparison(whole: Study, study: Study, classes: list[str]) -> None:
    choices = session.choices()
    design = study.choosing(by=choices.by).design
    label = design.comparison_text() or "No comparison"
    if choices.compare_regions:
        reference, *others = choices.compare_regions
        label = f"{listing(others, 3)} against {reference}, within subjects"
    label += f"; covariates {listing(choices.covariates, 3)}" * bool(choices.covariates)
    label += "; by ranks" * choices.rank_test
    with (
        st.popover(plain(label), icon=":material/compare_arrows:", key="comparison-menu"),
        st.container(width=340),
    ):
        if len(classes) > 1:
            _compared_regions(whole, classes, choices.compare_regions)
        # A number is compared only where it was chosen.
        columns = list(dict.fromkeys([*(design.groupings or [""]), design.by, *design.quantities]))
        if any(columns) and not choices.compare_regions:
            controls.choice(DesignSettings, "by", columns, format_func=lambda name: name or "None")
        if design.is_trend:
            st.caption(plain(f"{design.by} holds numbers, so each measure is tested for a trend."))
        elif design.by and not choices.compare_regions:
            controls.bound(
                partial(st.selectbox, "Reference", design.levels(design.by)),
                f"reference-{design.by}",
                next(iter(design.levels(design.by)), None),
                lambda saved, level: edits.set_reference(saved, design.by, level),
            )
        elif not choices.compare_regions:
            st.caption("The sample sheet has no column of conditions, so none are compared.")
        controls.choices(DesignSettings, "covariates", whole.design.names)
        controls.setting(DesignSettings, "rank_test")
