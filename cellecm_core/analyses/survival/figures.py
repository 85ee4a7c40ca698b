"""The survival steps' figures and methods paragraphs, for reports."""

from dataclasses import replace

from cellecm_core.analyses.survival import model_figures as models
from cellecm_core.analyses.survival import tissue_figures as tissue
from cellecm_core.analyses.survival.analysis import SurvivalResult
from cellecm_core.analyses.survival.curve_figures import grouped_chart, risk_chart
from cellecm_core.analyses.survival.follow_up import follow_up_text
from cellecm_core.analyses.survival.groupings import GroupedCurves
from cellecm_core.analyses.survival.recipes import CORE_RADIUS_UM, preset_of
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView

_TEST_METHODS = (
    "Whether tissue adds to the clinical data was decided by a Wald test of the out-of-fold tissue "
    "risk in a Cox model with those data, stage as categories, among patients with complete data. "
    "The change in c-index has an interval from resampling patients within folds, made to agree "
    "with that test by Gönen and Heller's concordance."
)
# Of runs of 0.1.0.
_RESAMPLING_METHODS = "Differences in c-index have intervals from resampling patients within folds."


def curve_models(result: SurvivalResult) -> list[str]:
    """As the paper's figure 3: the model of the verdict, and its tissue alone."""
    headline = result.headline
    if headline is None:
        return list(result.curves)[-2:]
    names = dict.fromkeys([headline["model"], headline["model"].partition("+")[0]])
    return [name for name in names if name in result.curves]


def has_signal(result: SurvivalResult) -> bool:
    rows = result.added_value[result.added_value["model"].str.match(r"higine(\+|$)")]
    return bool((rows["low"] > 0).any())


def predict_outcomes_figures(result: SurvivalResult, style: Style) -> list[Chart | TissueView]:
    figures: list[Chart | TissueView] = []
    if result.headline is not None:
        chart = models.added_value_chart(result)
        figures.append(replace(chart, caption=f"{result.verdict()} {chart.caption}"))
    figures += [risk_chart(result, model) for model in curve_models(result)]
    figures += [models.comparison_chart(result), models.comparison_table(result)]
    figures += [models.ablation_table(result)] if result.settings.ablations else []
    figures += [models.forest_chart(result.forest, result.outcomes)] if len(result.forest) else []
    if (higine := result.higine) and style.same_tissue:
        rois = tissue.low_and_high(tissue.rois_by_risk(higine.windows))
        ends = [tissue.roi_windows(style.study, result.settings, roi) for roi in rois]
        figures += [
            tissue.hierarchy_view(ends[1], tissue.central_window(ends[1]), style),
            tissue.risk_view(ends, higine.windows, style, has_signal=has_signal(result)),
        ]
    if higine:
        figures.append(models.traits_chart(higine.traits, style, has_signal=has_signal(result)))
    return figures


def predict_outcomes_methods(result: SurvivalResult) -> str:
    settings, outcomes = result.settings, result.outcomes
    folds = result.predictions["fold"].nunique()
    source = "stratified" if isinstance(settings.folds, int) else "predefined"
    clinical = ["stage"] * bool(settings.outcomes.stage) + list(outcomes.covariates)
    sentences = [
        f"Survival was modelled for {len(outcomes.patients)} patients ({outcomes.event.sum()} "
        f"events) in {folds} {source} cross-validation folds by patient (seed "
        f"{settings.graphs.seed}).",
        outcomes.methods(),
        f"The models were: {'; '.join(map(model_name, result.curves))}.",
        _higine_methods(result) if result.higine else "",
        result.sampling_note,
        f"The clinical data were {', '.join(clinical)}." * bool(clinical),
        "Out-of-fold risks were scored by Harrell's c-index, and by AUROC for an event before "
        f"{f'{outcomes.threshold:g} {outcomes.unit}'.strip()}, as means over folds.",
        _TEST_METHODS if "p" in result.added_value else _RESAMPLING_METHODS,
        "Risk groups were split at the training patients' median, and compared by Kaplan-Meier "
        "curves and Cox hazard ratios. In all tests of out-of-fold risks the variance was doubled "
        "to allow for cross-validation.",
    ]
    return " ".join(filter(None, sentences))


def survival_curves_figures(result: GroupedCurves, style: Style) -> list[Chart | TissueView]:
    return [grouped_chart(result, style)]


def survival_curves_methods(result: GroupedCurves) -> str:
    groups, adjusted = result.curves.groups, ", ".join(result.curves.adjusted_for)
    outcomes = result.settings.outcomes
    by = {"share": "cell-type share", "niche": "niche proportion"}.get(result.kind, result.kind)
    grouping = (
        f", grouped by the {by} '{' > '.join(result.labels)}' ({', '.join(groups['group'])}),"
    )
    return (
        f"Survival of {groups['patients'].sum()} patients ({groups['events'].sum()} events)"
        f"{grouping * bool(result.labels)} was estimated by the Kaplan-Meier method, with 95% "
        "log-log intervals. Groups were compared by the log-rank test, by restricted mean survival "
        f"and by Cox hazard ratios (Efron's ties){f', adjusted for {adjusted}' * bool(adjusted)}, "
        "without correction for other groupings that were tried. Proportional hazards were checked "
        f"by the score test of Grambsch and Therneau. Follow-up was {follow_up_text(outcomes)}, "
        f"and the event was {outcomes.event}."
    )


def _higine_methods(result: SurvivalResult) -> str:
    settings, preset = result.settings, preset_of(result.settings)
    tiling, window = preset.tiling, preset.window
    has_ecm = result.higine is not None and result.higine.model.card["ecm"]
    core = f" and a core model on windows within {CORE_RADIUS_UM:g} µm" * settings.hierarchy
    training = (
        f"on the short or long label for {window.rounds} epochs, keeping the epoch of best "
        "validation AUROC; clinical data were inputs of the core model"
        + ", which started from their logistic regression"
        * ("p" in result.added_value)
        if window.loss == "label"
        else f"with a Cox loss for {window.rounds} steps, as an ensemble over inner folds; the "
        "tissue risk was fused with the clinical risk by Cox regression where it improved the fit "
        "on held-out training patients"
    )
    return (
        f"For HiGINE (Edgren Schüllerqvist et al., arXiv:2512.08572), each ROI was cut into "
        f"{'sliding' if tiling.sliding else 'adjoining'} windows of about {tiling.cells} cells"
        f"{', with ECM nodes' * bool(has_ecm)}, joined within {settings.radius_um:g} µm and "
        f"described by {', '.join(settings.features) or 'cell type'}. A window model of "
        f"{len(window.architecture.widths)} {'GINE' if settings.edge_weights else 'GIN'} layers"
        f"{' with SAG pooling' * (window.architecture.pool_ratio < 1)}{core} were trained "
        f"{training}."
    )
