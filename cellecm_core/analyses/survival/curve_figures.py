"""Kaplan-Meier figures: bands, censor marks, the at-risk table and the test."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.survival.curve_notes import (
    curve_notes,
    headline_lines,
    p_text,
    ratio_text,
)
from cellecm_core.analyses.survival.groupings import GroupedCurves
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.engine.errors import counted, listing
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.style import GROUP_COLOURS, Style, nth_colour, plotly_text
from cellecm_core.stats.kaplan_meier import Curves

if TYPE_CHECKING:
    from cellecm_core.analyses.survival.analysis import SurvivalResult

LOW_RISK, HIGH_RISK = GROUP_COLOURS[:2]
NO_SIGNAL = " HiGINE did not beat chance here, so this may be noise that it fitted."

_PLOT_PX, _AXIS_PX, _ROW_PX = 270, 74, 20
_HOW_TO_READ = "Bands are 95% intervals and ticks are censored patients."
_ORDERED_COLOURS = {3: (0, 4, 1), 4: (0, 2, 4, 1)}


def grouping_name(grouped: GroupedCurves, style: Style) -> str:
    names = [style.name(label) for label in grouped.labels]
    if grouped.kind == "interaction":
        return f"{names[0]} to {names[1]} contact (log2 of observed over expected)"
    return " ".join(names) + {"share": " share", "niche": " proportion"}.get(grouped.kind, "")


def grouped_chart(grouped: GroupedCurves, style: Style) -> Chart:
    count, name = len(grouped.curves.groups), grouping_name(grouped, style)
    colours = [nth_colour(index) for index in _ORDERED_COLOURS.get(count, range(count))]
    without = [style.subject(one) for one in grouped.patients.query("group == ''")["subject"]]
    left_out = f" {len(without)} without a value are not drawn: {listing(without)}." * bool(without)
    notes = [*_screen_note(grouped), *curve_notes(grouped.curves, grouped.unit)]
    return Chart(
        f"Survival by {name}" if name else "Survival of all patients",
        " ".join([f"A lower curve means earlier events. {_HOW_TO_READ}{left_out}", *notes]),
        curves_figure(grouped.curves, colours, grouped.unit),
        grouped.curves.table(),
        basis=_basis(grouped.curves),
        series="group",
    )


def _screen_note(grouped: GroupedCurves) -> list[str]:
    """Whoever tries features until the curves part needs the q, not the p."""
    if not grouped.screened:
        return []
    if np.isnan(grouped.q):
        return [f"It is too sparse to be among the {grouped.screened:,} features screened."]
    q = p_text(grouped.q).replace("p", "q")
    return [f"Over its whole range, and among all {grouped.screened:,} features screened, {q}."]


def risk_chart(result: "SurvivalResult", model: str) -> Chart:
    curves = result.curves[model]
    colours = [HIGH_RISK if "High" in group else LOW_RISK for group in curves.groups["group"]]
    notes = [f"Each patient was scored and grouped by models that never saw them. {_HOW_TO_READ}"]
    if curves.cross_validated:
        notes.append("The ratio's interval and p allow for cross-validation.")
    elif curves.p > curves.logrank_p:  # A run of 0.1.0.
        notes.append(
            "The p-value allows for cross-validation, which the interval does not; the plain test "
            f"gives {p_text(curves.logrank_p)}."
        )
    return Chart(
        f"Risk groups by {model_name(model)}",
        " ".join(notes + curve_notes(curves, result.outcomes.unit)),
        curves_figure(curves, colours, result.outcomes.unit),
        curves.table(),
        basis=_basis(curves),
        series="group",
    )


def _basis(curves: Curves) -> str:
    groups = curves.groups
    sizes = "; ".join(
        f"{own.group} n = {own.patients}, {counted(own.events, 'event')}"
        for own in groups.itertuples()
    )
    if not np.isfinite(curves.p):
        return f"{sizes}."
    test = "the log-rank test" if curves.p == curves.logrank_p else "that model"
    return f"{sizes}. HR against {groups['group'].iloc[0]}, by Cox regression; p from {test}."


def curves_figure(curves: Curves, colours: Sequence[str], unit: str) -> go.Figure:
    groups, end = curves.groups, max(curves.steps["time"].max(), 1e-9)
    table_px = _ROW_PX * len(groups)
    inner_px = _PLOT_PX + _AXIS_PX + table_px
    top_px = 34 + _ROW_PX * (len(groups) if len(groups) > 2 else 1)
    title = f"Follow-up ({unit})" if unit else "Follow-up"
    figure = new_figure(title, "Survival probability", inner_px + top_px + 10)
    ticks = _round_times(end, unit)
    for row, (group, colour) in enumerate(zip(groups["group"], colours, strict=True)):
        label = plotly_text(group)
        if len(groups) > 2:
            label += f", HR {ratio_text(groups.iloc[row])}" if row else ", reference"
        _add_curve(
            figure,
            curves.steps[curves.steps["group"] == group],
            plotly_text(group),
            label,
            colour,
            0.32 / max(2, len(groups)),
        )
        figure.add_scatter(
            x=ticks,
            y=[row] * len(ticks),
            text=curves.at_risk(group, ticks).astype(str),
            mode="text",
            textfont={"color": colour},
            yaxis="y2",
            legendgroup=plotly_text(group),
            cliponaxis=False,
            showlegend=False,
            hoverinfo="skip",
        )
    lines = headline_lines(curves)
    # Early times have room under the curves; late times, when all curves fall fast, above them.
    early = curves.steps[curves.steps["time"] < end / 3]["survival"].min()
    corner = {"x": 0.02, "y": 0.03, "xanchor": "left", "yanchor": "bottom", "align": "left"}
    late = curves.steps[curves.steps["time"] > end / 2]["high"].max()
    if 1 - late > early:
        corner = {"x": 0.99, "y": 1, "xanchor": "right", "yanchor": "top", "align": "right"}
    note = {"xref": "paper", "showarrow": False}
    figure.add_annotation(text="<br>".join(lines) or " ", yref="y", **note, **corner)
    figure.add_annotation(
        text="At risk",
        x=0,
        y=table_px / inner_px,
        yref="paper",
        yanchor="bottom",
        xanchor="left",
        **note,
    )
    return figure.update_layout(
        margin_t=top_px,
        showlegend=True,
        legend={"orientation": "h" if len(groups) <= 2 else "v", "traceorder": "normal"},
        xaxis={"range": [-0.04 * end, 1.03 * end], "tickvals": ticks, "zeroline": False},
        yaxis={"range": [0, 1.02], "tickformat": ".0%", "domain": [1 - _PLOT_PX / inner_px, 1]},
        yaxis2={
            "domain": [0, table_px / inner_px],
            "range": [len(groups) - 0.5, -0.5],
            "tickvals": list(range(len(groups))),
            "ticktext": [plotly_text(group)[:40] for group in groups["group"]],
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
            "automargin": True,
        },
    )


def _add_curve(
    figure: go.Figure, steps: pd.DataFrame, group: str, label: str, colour: str, band_opacity: float
) -> None:
    time, censored = steps["time"].to_numpy(), steps[steps["censored"] > 0]
    quiet = {"legendgroup": group, "showlegend": False, "hoverinfo": "skip"}
    corners = np.repeat(time, 2)[1:]
    high, low = (np.repeat(steps[edge].to_numpy(), 2)[:-1] for edge in ("high", "low"))
    figure.add_scatter(
        x=np.r_[corners, corners[::-1]],
        y=np.r_[high, low[::-1]],
        fill="toself",
        fillcolor=colour,
        opacity=band_opacity,
        mode="none",
        **quiet,
    )
    figure.add_scatter(
        x=time,
        y=steps["survival"],
        customdata=steps[["low", "high", "at_risk"]],
        mode="lines",
        line={"shape": "hv", "color": colour, "width": 2.4},
        name=label,
        legendgroup=group,
        hovertemplate="%{y:.0%} (%{customdata[0]:.0%} to %{customdata[1]:.0%}) at %{x}<br>"
        "%{customdata[2]} at risk<extra></extra>",
    )
    marker = {"symbol": "line-ns-open", "size": 8, "color": colour, "line": {"width": 1.2}}
    figure.add_scatter(
        x=censored["time"], y=censored["survival"], mode="markers", marker=marker, **quiet
    )


def _round_times(end: float, unit: str) -> np.ndarray:
    """At most eight; whole years where the follow-up is long enough."""
    year = {"days": 365, "weeks": 52, "months": 12}.get(unit, 1)
    base = year if end >= 3 * year else 1
    steps = base * 10 ** np.floor(np.log10(end / base / 7.9)) * np.array([1, 2, 5, 10])
    steps = np.maximum(steps, base) if base > 1 else steps
    return np.arange(0, end * (1 + 1e-9), steps[end / steps < 8][0]).round(9)
