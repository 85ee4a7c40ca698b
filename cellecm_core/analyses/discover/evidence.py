"""One finding's evidence: its subjects, or their survival, and the feature on the tissue."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.discover.sentences import capitalised, sentence, value_text
from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.gather import family_of, reading
from cellecm_core.analyses.features.legends import measure_header, with_basis, with_subjects
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.groupings import curves_of
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.settings import CurveSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style, plotly_text
from cellecm_core.plotting.tissue import TissueView

_AXES = {"%": "Share", "× chance": "Observed / expected"}


def finding_chart(result: Discovery, number: int, style: Style) -> Chart:
    """A pin of it enters the report's summary."""
    read, words = reading(result.key_of(number), style), str(sentence(result, number, style))
    row, name = result.findings.loc[number, ["row", "feature"]]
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
        y_title = plotly_text(_AXES.get(read.unit, capitalised(read.unit) or name))
        figure = shared.subject_chart(result.comparison, subjects, style, y_title)
        figure.update_yaxes(tickformat="~%" if read.unit == "%" else "", rangemode="tozero")
        bars = "" if result.comparison.is_trend else ", and a bar the mean"
        chart = Chart(capitalised(read.phrase), f"A point is a subject{bars}.", figure, subjects)
        chart = with_subjects(chart, subjects, result.comparison.column, measure_header(read))
        contrast = tuple(result.findings.loc[number, ["reference", "condition"]])
        chart = with_basis(chart, result.comparison, contrast)
    return replace(chart, caption=f"{words} {chart.caption}", finding=words)


def _low_and_high_rois(features: Features, row: int) -> list[str]:
    """At the lower quartile; and at the upper one, or higher if most of the feature lies there."""
    order = np.argsort(features.value[row], kind="stable")
    weight, amount = (np.cumsum(one[row, order]) for one in (features.weight, features.counts))
    low, high = np.searchsorted(weight, weight[-1] * np.array([0.25, 0.75]))
    if (features.counts[row] >= 0).all():
        high = max(high, np.searchsorted(amount, amount[-1] / 2))
    return list(dict.fromkeys(features.rois[place] for place in order[[low, high]]))


def feature_view(
    features: Features, row: int, settings: Settings, style: Style, rois: list[str]
) -> TissueView:
    """Any feature on any ROIs, each titled with its own value."""
    key = features.keys.iloc[row].to_dict()
    view, read = family_of(key).draw(key, style, settings, rois), reading(key, style)
    panels = []
    for roi, panel in zip(rois, view.panels, strict=True):
        value = features.value[row, features.rois.index(roi)]
        shown = value_text(value, read.unit) if np.isfinite(value) else "not measured"
        panels.append(replace(panel, title=f"{panel.title} · {shown}"))
    return TissueView(f"On the tissue: {read.phrase}", view.caption, panels)


def finding_view(result: Discovery, number: int, style: Style) -> TissueView:
    test, features, column = result.findings.loc[number], result.features, result.comparison.column
    if result.settings.is_outcome:
        rois = _low_and_high_rois(features, test["row"])
    else:
        contrast, style = (test["reference"], test["condition"]), shared.comparing(style, column)
        rois = shared.illustrating_rois(features, test["row"], style, column, contrast)
    view = feature_view(features, test["row"], result.settings, style, rois)
    return replace(view, caption=f"{view.caption} The ROIs illustrate a low and a high value.")
