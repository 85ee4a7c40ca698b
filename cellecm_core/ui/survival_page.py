"""The parts of the Survival page."""

from functools import partial

import streamlit as st

from cellecm_core.analyses.survival import model_figures as models
from cellecm_core.analyses.survival import tissue_figures as tissue
from cellecm_core.analyses.survival.analysis import HigineDetails, SurvivalResult, checked_run
from cellecm_core.analyses.survival.clinical import clinical_table
from cellecm_core.analyses.survival.comparison import forest_table
from cellecm_core.analyses.survival.curve_figures import risk_chart
from cellecm_core.analyses.survival.declaration import SURVIVAL
from cellecm_core.analyses.survival.figures import curve_models, has_signal
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.analyses.survival.windows import check_density, rois_with_cells
from cellecm_core.engine.errors import InputError
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.frame import page_path
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.model_panel import apply_panel, save_panel
from cellecm_core.ui.text import plain
from cellecm_core.workspace.demos import saved_demo

_TISSUE_PX = 480


def offer_outcomes(message: str) -> None:
    st.info(plain(message), icon=":material/info:")
    with st.container(horizontal=True, vertical_alignment="center"):
        demo = st.button("Open the survival demo", type="primary", icon=":material/timeline:")
        st.page_link(page_path("data"), label="Add outcomes on the Data page")
    if demo:
        with st.spinner("Growing a tumour cohort. This happens once."):
            session.switch_to(saved_demo(session.workspace(), "survival"))
        st.rerun()


def counts_section(outcomes: Outcomes) -> None:
    st.caption(plain(outcomes.summary()))
    if len(outcomes.flagged):
        count = outcomes.flagged["subject"].nunique()
        title = f"{count} patient{'s' * (count > 1)} with incomplete data"
        with st.expander(title, expanded=True, icon=":material/warning:"):
            for note in outcomes.notes(most=200):
                st.markdown(plain(note))


def answer_section(
    study: Study, outcomes: Outcomes, settings: SurvivalSettings
) -> SurvivalResult | None:
    """The training job; then whether the tissue adds anything."""
    checked_run(study, settings)
    intro = st.container()
    result = job_result(SURVIVAL, study, settings, "Train HiGINE and its baselines")
    if result is None:
        duration = "a few minutes" if settings.preset == "default" else "many minutes or hours"
        intro.markdown("**Does the tissue add anything to the clinic?**")
        intro.caption(
            f"Training takes {duration}, and resumes where it stopped. Every patient is scored by "
            "models that never saw them."
        )
        clinical = clinical_table(outcomes)
        if clinical.shape[1]:
            forest = forest_table(clinical, outcomes)
            show(lambda style: models.forest_chart(forest, outcomes), "clinical-forest")
    elif (headline := result.headline) is not None:
        say, icon = (st.success, "check_circle") if headline["low"] > 0 else (st.info, "info")
        say(plain(result.verdict()), icon=f":material/{icon}:")
        if result.sampling_note:
            st.caption(result.sampling_note)
        show(lambda style: models.added_value_chart(result), "added-value")
    return result


def results_section(result: SurvivalResult) -> None:
    names, first = list(result.curves), curve_models(result)
    for side, (column, default) in enumerate(zip(st.columns(2, gap="large"), first, strict=False)):
        with column:
            model = st.selectbox(
                f"Model {side + 1}",
                names,
                format_func=model_name,
                label_visibility="collapsed",
                **controls.remembered(f"survival_model_{side}", default, names.__contains__),
            )
            show(lambda style, model=model: risk_chart(result, model), f"risk-curves-{side}")  # type: ignore[misc]
    left, right = st.columns(2, gap="large")
    with left:
        show(lambda style: models.comparison_chart(result), "c-indices")
    with right:
        if len(result.forest):
            show(lambda style: models.forest_chart(result.forest, result.outcomes), "forest")
        if higine := result.higine:
            show(
                partial(models.traits_chart, higine.traits, has_signal=has_signal(result)), "traits"
            )
    show(lambda style: models.comparison_table(result), "survival-models")
    if result.settings.ablations:
        show(lambda style: models.ablation_table(result), "ablations")


def tissue_section(study: Study, settings: SurvivalSettings, result: SurvivalResult | None) -> None:
    higine = result.higine if result else None
    rois = tissue.rois_by_risk(higine.windows) if higine else rois_with_cells(study)
    try:
        check_density(study, settings)
    except InputError:
        return  # The answer section has said why.
    if not rois:
        return
    rank = {
        roi: f" · risk rank {n + 1} of {len(rois)}" * bool(higine) for n, roi in enumerate(rois)
    }

    typical = tissue.low_and_high(rois) if higine else rois[:1]

    def pick(label: str, name: str, default: str) -> str:
        return st.selectbox(
            label,
            rois,
            format_func=lambda roi: roi + rank[roi],
            **controls.remembered(name, default, rank.__contains__),
        )

    with st.container(horizontal=True):
        chosen = [pick("ROI", "survival_roi", typical[0])]
        chosen += [pick("Second ROI", "survival_second_roi", typical[1])] if higine else []
        cut = [tissue.roi_windows(study, settings, roi) for roi in chosen]
        count, central = len(cut[0].table), tissue.central_window(cut[0])
        window = st.number_input(f"Window (of {count})", 1, count, central + 1) - 1
    show(partial(tissue.hierarchy_view, cut[0], window), "hierarchy", height=_TISSUE_PX)
    if result and higine:
        risk_map = partial(tissue.risk_view, cut, higine.windows, has_signal=has_signal(result))
        show(risk_map, "risk-map", height=_TISSUE_PX)


def models_section(study: Study, higine: HigineDetails | None) -> None:
    with st.expander("Save and apply models", icon=":material/save:"):
        if higine:
            save_panel(lambda: higine.model, f"{study.name} HiGINE")
        if prediction := apply_panel(study, "survival"):

            def table(style: Style) -> Chart:
                rows = prediction.table.assign(
                    subject=prediction.table["subject"].map(style.subject)
                )
                caption = (
                    "A higher risk means an earlier event. Cut-offs come from the training cohort."
                )
                return Chart("Risks by the saved model", caption, None, rows.round(3))

            show(table, "survival-predictions")
