"""One finding's evidence: its subjects, or their survival, and the feature on the tissue."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.discover.sentences import capitalised, sentence, value_text
from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.gather import families, reading
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.groupings import curves_of
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.settings import CurveSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style, plotly_text
from cellecm_core.plotting.tissue import TissueView

_AXES = {"%": "Share", "": "Value", "× chance": "Observed / expected"}


def finding_chart(result: Discovery, number: int, style: Style) -> Chart:
    """A pin of it enters the report's summary."""
    read, words = reading(result.key_of(number), style), str(sentence(result, number, style))
    row = result.findings.at[number, "row"]
    if result.settings.is_outcome:
        outcomes, units = read_outcomes(style.study, result.settings), result.comparison.units
        values = pd.Series(result.comparison.values[row], units["subject"])
        settings = CurveSettings.of(result.settings)
        grouped = curves_of(outcomes, values, (), "feature", (read.phrase,), settings, read.unit)
        chart = grouped_chart(grouped, style)
        caption = "The curves split the patients in halves, which the test does not. "
        chart = replace(chart, caption=caption + chart.caption)
    else:
        subjects = result.comparison.subjects_of(np.arange(len(result.features.keys)) == row)
        subjects = shared.coded_subjects(subjects[[*result.comparison.units, "value"]], style)
        y_title = plotly_text(_AXES.get(read.unit, capitalised(read.unit)))
        figure = shared.subject_chart(result.comparison, subjects, style, y_title)
        figure.update_yaxes(tickformat="~%" if read.unit == "%" else "", rangemode="tozero")
        bars = "" if result.comparison.is_trend else ", and a bar the mean"
        chart = Chart(capitalised(read.phrase), f"A point is a subject{bars}.", figure, subjects)
    return replace(chart, caption=f"{words} {chart.caption}", finding=words)


def illustrating_rois(result: Discovery, number: int) -> list[str]:
    """For each side of the finding, the ROI nearest to that side's mean, of the larger ones."""
    test, comparison = result.findings.loc[number], result.comparison
    units, values = comparison.units, comparison.values[test["row"]]
    if comparison.conditions:
        sides = [units["condition"] == test[side] for side in ("reference", "condition")]
    else:
        along = pd.Series(values) if result.settings.is_outcome else units["number"]
        is_upper = along > along.median() if along.max() > along.median() else along == along.max()
        sides = [~is_upper & along.notna(), is_upper]
    value, weight = result.features.value[test["row"]], result.features.weight[test["row"]]
    names = ["subject"] if result.settings.is_outcome else ["subject", "condition"]
    rois = []
    for side in sides:
        members = pd.MultiIndex.from_frame(units.loc[side, names])
        own = pd.MultiIndex.from_frame(result.samples[names]).isin(members) & np.isfinite(value)
        if own.any():
            own &= weight >= np.median(weight[own]) / 2
            gaps = np.where(own, np.abs(value - np.nanmean(values[side])), np.inf)
            rois.append(result.features.rois[gaps.argmin()])
    return rois


def feature_view(
    features: Features, row: int, settings: Settings, style: Style, rois: list[str]
) -> TissueView:
    """Any feature on any ROIs, each titled with its own value."""
    key = features.keys.iloc[row].to_dict()
    view, read = families()[key["family"]].draw(key, style, settings, rois), reading(key, style)
    panels = []
    for roi, panel in zip(rois, view.panels, strict=True):
        value = features.value[row, features.rois.index(roi)]
        shown = value_text(value, read.unit) if np.isfinite(value) else "not measured"
        panels.append(replace(panel, title=f"{panel.title} · {shown}"))
    return TissueView(f"On the tissue: {read.phrase}", view.caption, panels)


def finding_view(result: Discovery, number: int, style: Style) -> TissueView:
    row, rois = result.findings.at[number, "row"], illustrating_rois(result, number)
    view = feature_view(result.features, row, result.settings, style, rois)
    side = "condition" if result.comparison.conditions else "half of the subjects"
    return replace(view, caption=f"{view.caption} Each ROI is near the mean of its {side}.")
