"""The parts of the Classify page."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

import streamlit as st

from cellecm_core.analyses.classify import explanation_figures as explanations
from cellecm_core.analyses.classify import score_figures as class_scores
from cellecm_core.analyses.classify.classifier_model import classifier_model
from cellecm_core.analyses.classify.figures import first_rois
from cellecm_core.analyses.classify.inputs import model_graphs
from cellecm_core.analyses.classify.results import Classification, Unit
from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings
from cellecm_core.analyses.classify.target import Target
from cellecm_core.analyses.graphs.tissue import graph_view
from cellecm_core.plotting.style import Style, nth_colour
from cellecm_core.plotting.tissue import TissueView, example_rois
from cellecm_core.study import Study
from cellecm_core.ui import controls
from cellecm_core.ui.display import show
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.model_panel import apply_panel, save_panel
from cellecm_core.ui.text import plain

_PRESETS = {"quick": "Quick", "paper": "Paper (slow)"}
_DEVICES = {"cpu": "Processor", "cuda": "NVIDIA GPU"}
_TOP_PERCENTS = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0)


def classify_controls(study: Study) -> ClassifySettings:
    columns = list(dict.fromkeys(filter(None, [study.design.grouped_by, *study.design.groupings])))
    target = controls.choice(ClassifySettings, "target", columns) or ""
    graph = "joint"
    if study.has_ecm:
        graph = controls.setting(ClassifySettings, "graph", format_func=PART_NAMES.__getitem__)
    preset = controls.setting(ClassifySettings, "preset", format_func=_PRESETS.__getitem__)
    with st.expander("Training details"):
        controls.setting(ClassifySettings, "folds")
        repeats = {1, 2, 3, 5, 10, controls.current(ClassifySettings).repeats} - {"auto"}
        controls.choice(ClassifySettings, "repeats", ["auto", *sorted(repeats)], st.select_slider)
        own = {controls.current(ClassifySettings).epochs} - {"auto"}
        epochs = ["auto", *sorted({5, 10, 20, 50, 100, 200, 500, *own})]
        controls.choice(ClassifySettings, "epochs", epochs, st.select_slider)
        if preset == "paper":
            controls.setting(ClassifySettings, "trials")
        controls.setting(ClassifySettings, "device", format_func=_DEVICES.__getitem__)
        controls.setting(ClassifySettings, "seed")
    graph_settings_expander(study)
    return controls.current(ClassifySettings, target=target, graph=graph)


def live_losses(published: dict[str, Any], preset: str) -> None:
    chart = class_scores.loss_chart(published.values(), preset)
    # Unlike a Plotly chart, this one takes new data without being torn down, so it does not blink.
    lines = chart.table.melt(["fold", "epoch"], var_name="subjects", value_name="loss")
    colours = [nth_colour(number) for number in range(10)]
    encoding = {
        "x": {"field": "epoch", "type": "quantitative", "title": "Epoch"},
        "y": {"field": "loss", "type": "quantitative", "title": "Loss"},
        "color": {"field": "fold", "title": "Fold", "scale": {"range": colours}},
        "strokeDash": {"field": "subjects", "title": "Subjects", "sort": ["training"]},
    }
    st.vega_lite_chart(lines, {"mark": "line", "encoding": encoding}, height=300, key="live-losses")
    searching = sorted({curve["note"] for curve in published.values()} - {""})
    st.caption(plain(" ".join([chart.caption, *(f"Now at {note}." for note in searching)])))


def preview(study: Study, settings: ClassifySettings, target: Target | None) -> None:
    """What the network will be shown."""

    def build(style: Style) -> TissueView:
        rois = first_rois(target) if target else example_rois(style)
        view = graph_view(model_graphs(study, settings, rois), style)
        for_roi = target.class_of if target else lambda roi: ""
        panels = [
            replace(panel, title=" · ".join(filter(None, [style.roi(roi), for_roi(roi)])))
            for panel, roi in zip(view.panels, rois, strict=True)
        ]
        return TissueView("What the network sees", view.caption, panels)

    show(build, "classify-preview", height=480)


def score_section(result: Classification) -> None:
    alert = st.info if result.informative else st.warning
    alert(plain(result.verdict), icon=":material/insights:")
    if result.sampling_note:
        st.caption(result.sampling_note)
    unit: Unit = "ROIs"
    if result.pools_rois:
        unit = st.segmented_control(
            "Score",
            get_args(Unit),
            format_func=lambda unit: f"Score {unit}",
            required=True,
            label_visibility="collapsed",
            **controls.remembered("classify_unit", unit, get_args(Unit).__contains__),
        )
    scores, confusion, roc = st.columns([4, 3, 3], gap="medium")
    with scores:
        show(lambda style: class_scores.score_chart(result, unit), "class-scores")
    with confusion:
        show(lambda style: class_scores.confusion_chart(result, unit), "confusion")
    with roc:
        show(partial(class_scores.roc_chart, result, unit=unit), "roc")


def top_share_slider(place: Any, percent: float | None = None, **options: Any) -> float:
    chosen = place.select_slider(
        "Top share of edges",
        _TOP_PERCENTS,
        percent,
        format_func=lambda percent: f"{percent:g}%",
        **options,
    )
    return chosen / 100


@st.fragment
def tissue_section(result: Classification) -> None:
    """A fragment, so that the slider redraws nothing else."""
    target = result.target
    *pickers, slider, toggle = st.columns([3, 3, 2, 2], gap="medium", vertical_alignment="bottom")
    rois = [
        picker.selectbox(
            label,
            target.rois,
            format_func=lambda roi: f"{roi} · {target.class_of(roi)}",
            **controls.remembered(f"{label}-{target.column}", first, target.rois.__contains__),
        )
        for picker, label, first in zip(
            pickers, ("Explain ROI", "Beside"), first_rois(target), strict=True
        )
    ]
    default = 100 * explanations.DEFAULT_TOP_SHARE
    share = top_share_slider(slider, **controls.remembered("top_percent", default))
    discount = toggle.toggle(
        "Only what differs",
        help="Takes off the attribution that edges of the same type also get in ROIs of other "
        "classes. Off shows Integrated Gradients as they are.",
        **controls.remembered("discount", True),
    )
    rois = list(dict.fromkeys(rois))
    view = partial(
        explanations.explanation_view, result, rois=rois, top_share=share, discount=discount
    )
    show(view, "explanation", height=520)
    for number, (column, roi) in enumerate(zip(st.columns(2, gap="large"), rois, strict=False)):
        with column:
            show(partial(explanations.roi_types_chart, result, roi), f"roi-types-{number}")


def detail_tabs(result: Classification) -> None:
    names = ["Edge types by condition", "Predictions", "Checks", "Training"]
    types, predictions, checks, training = st.tabs(names, key="classify-tab", on_change="rerun")
    if types.open:
        columns = types.columns(2, gap="large")
        for number, name in enumerate(result.target.classes):
            with columns[number % 2]:
                show(partial(explanations.condition_types_chart, result, name), f"types-{number}")
    if predictions.open:
        with predictions:
            _prediction_section(result)
    if checks.open:
        left, right = checks.columns([3, 2], gap="large")
        with left:
            show(lambda style: explanations.checks_table(result), "explanation-checks")
        with right:
            show(lambda style: explanations.agreement_chart(result), "agreement")
    if training.open:
        with training:
            curves = [fold.curve for fold in result.folds]
            show(lambda style: class_scores.loss_chart(curves, result.settings.preset), "losses")


def _prediction_section(result: Classification) -> None:
    left, right = st.columns([2, 1], gap="large") if result.is_calibrated else [st.container()] * 2
    with left:
        show(partial(class_scores.prediction_chart, result), "roi-answers")
    if result.is_calibrated:
        with right:
            show(lambda style: class_scores.calibration_chart(result), "calibration")
    table = class_scores.prediction_table
    if result.pools_rois:
        show(partial(table, result.subject_predictions, "Predictions by subject"), "by-subject")
    show(partial(table, result.predictions, "All predictions"), "predictions")


def model_section(study: Study, result: Classification | None) -> None:
    st.divider()
    saving, applying = st.columns(2, gap="large")
    with saving:
        st.markdown("**Keep this model**")
        if result:
            save_panel(partial(classifier_model, result), f"{study.name} {result.target.column}")
        else:
            st.caption("Once a model is trained, you can save it here and use it on other cohorts.")
    with applying:
        st.markdown("**Apply a saved model**")
        prediction = apply_panel(study, "classifier")
    if prediction:
        title = "The saved model's predictions"
        show(partial(class_scores.prediction_table, prediction.table, title), "applied")
