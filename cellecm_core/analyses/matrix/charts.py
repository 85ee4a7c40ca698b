"""Charts of the matrix measures: by subject, by angle and by distance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.comparison import Comparison
from cellecm_core.analyses.features.family import Reading
from cellecm_core.analyses.features.legends import (
    measure_header,
    sizes_text,
    subjects_text,
    with_basis,
    with_subjects,
)
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.matrix.fibres import NO_FIBRE, Fibres
from cellecm_core.plotting.chart import GRID, SEQUENTIAL, Chart, label_axis, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style, condition_name, nth_colour, plotly_text
from cellecm_core.plotting.tissue import roi_title

PROFILE_TITLES = {
    "density": ("Density of {}", "Cells per mm² of tissue"),
    "matrix": ("Area of {}", "Share of tissue"),
    "intensity": ("Intensity of {}", "Mean over the tissue"),
    "marker": ("{} in cells", "Mean per cell"),
}
_PETAL_DEG = 10
_MOST_NAMED_SUBJECTS = 40


def measure_chart(
    comparison: Comparison, feature: str, read: Reading, style: Style, contrast: Contrast
) -> Chart:
    """One feature by subject, with its test."""
    subjects = comparison.subjects_of(comparison.keys["feature"] == feature)
    subjects = shared.coded_subjects(subjects[["feature", *comparison.units, "value"]], style)
    is_share = read.unit == "%"
    title = read.phrase.removeprefix("the ")
    y_title = "Share" if is_share else read.unit or title.partition(" of ")[0].capitalize()
    figure = shared.subject_chart(comparison, subjects, style, plotly_text(y_title))
    figure.update_yaxes(tickformat="~%" if is_share else "", rangemode="tozero")
    figure.update_yaxes(hoverformat=".1%" if is_share else ".3g")
    caption = "A point is a subject, with its ROIs pooled"
    caption += "." if comparison.is_trend else ", and a bar the mean."
    tests = comparison.tests_of(contrast)
    for _, test in tests[tests["feature"] == feature].iterrows():
        caption += f" Effect: {test['reason'] or shared.verdict(test)}."
    chart = Chart(title[0].upper() + title[1:], caption, figure, subjects)
    chart = with_subjects(chart, subjects, comparison.column, measure_header(read))
    return with_basis(chart, comparison, contrast)


def _by_subject(comparison: Comparison, rows: pd.Series, style: Style, name: str) -> pd.DataFrame:
    """Subjects, in the order of their conditions, by the features' `name`."""
    subjects = shared.coded_subjects(comparison.subjects_of(rows), style)
    table = subjects.pivot_table("value", ["condition", "subject"], name, sort=False)
    if style.coded:  # The order of the names would give the codes away.
        table = table.sort_index(level="subject")
    order = {condition: place for place, condition in enumerate(comparison.conditions)}
    places = table.index.get_level_values("condition").map(lambda one: order.get(one, len(order)))
    return table.iloc[np.argsort(places, kind="stable")]


def _subject_axis(table: pd.DataFrame, column: str) -> tuple[dict[str, object], list[dict]]:
    """An axis of the table's subjects, and each condition's name above its own."""
    conditions, subjects = (table.index.get_level_values(n) for n in ("condition", "subject"))
    axis = label_axis([plotly_text(one) for one in subjects])
    axis |= {"showticklabels": len(table) <= _MOST_NAMED_SUBJECTS, "title": "Subject"}
    heads = [
        {
            "text": plotly_text(condition_name(column, one)),
            "x": np.flatnonzero(conditions == one).mean(),
        }
        | {"y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
        for one in conditions.unique()
        if one
    ]
    return axis, heads


def _subject_figure(table: pd.DataFrame, column: str, y_title: str, height: int) -> go.Figure:
    axis, heads = _subject_axis(table, column)
    figure = new_figure("", y_title, height, annotations=heads).update_xaxes(axis)
    conditions = table.index.get_level_values("condition")
    for place in np.flatnonzero(conditions[1:] != conditions[:-1]):
        figure.add_vline(place + 0.5, line={"color": GREY, "width": 1.5})
    return figure


def area_chart(comparison: Comparison, labels: Sequence[str], style: Style) -> Chart:
    table = _by_subject(comparison, comparison.keys["label"].isin(labels), style, "label")
    figure = _subject_figure(table, comparison.column, "Share of tissue", 360)
    subjects = [plotly_text(one) for one in table.index.get_level_values("subject")]
    for label, shares in table.items():
        figure.add_bar(
            y=shares.to_numpy(),
            name=style.text(label),
            marker_color=style.colour(label),
            hovertext=subjects,
            hovertemplate="%{hovertext}: %{y:.1%}",
        )
    figure.update_layout(
        barmode="stack", legend={"y": 1.1, "traceorder": "normal"}, showlegend=True
    )
    return Chart(
        "Area of each ECM cluster",
        "A bar is a subject, with its ROIs pooled. What is left to 100% is tissue without matrix.",
        figure.update_yaxes(tickformat=".0%"),
        table.rename(columns=style.name).reset_index(),
        basis=f"{subjects_text(comparison)}.",
    )


def intensity_chart(comparison: Comparison, style: Style) -> Chart:
    table = _by_subject(comparison, comparison.keys["marker"] != "", style, "marker")
    figure = _subject_figure(table, comparison.column, "", 150 + 22 * max(4, table.shape[1]))
    figure.add_heatmap(
        z=(table / table.mean()).to_numpy().T,
        customdata=table.to_numpy().T,
        zmin=0,
        zmax=2,
        colorscale=SEQUENTIAL,
        colorbar={"title": "× mean", "thickness": 12},
        hovertemplate="%{x}, %{y}: %{customdata:.3g}<extra></extra>",
    )
    axis = label_axis([plotly_text(marker) for marker in table])
    return Chart(
        "Intensity of each ECM marker",
        "Darker means more: the mean over a subject's tissue, against that of all subjects.",
        figure.update_yaxes(axis, range=[table.shape[1] - 0.5, -0.5]),
        table.join((table / table.mean()).add_suffix(" (× mean)")).reset_index(),
        basis=f"{subjects_text(comparison)}.",
    )


def rose_chart(fibres: Fibres, style: Style, marker: str, rois: Sequence[str]) -> Chart:
    middles = np.arange(0, 180, _PETAL_DEG)
    figure, tables = new_figure(height=330, showlegend=True, margin={"t": 50, "b": 30}), []
    for number, roi in enumerate(roi for roi in rois if roi in fibres.fields):
        angles = fibres.of(roi, marker)[0]
        petals = (angles[angles != NO_FIBRE] + _PETAL_DEG // 2) % 180 // _PETAL_DEG
        if len(petals):
            shares = np.bincount(petals, minlength=len(middles)) / len(petals)
            tables.append(
                pd.DataFrame(
                    {"roi": style.roi(roi), "angle_deg": middles, "share_of_patches": shares}
                )
            )
            figure.add_barpolar(
                r=np.r_[shares, shares],
                theta=np.r_[middles, middles + 180],
                width=_PETAL_DEG,
                name=plotly_text(roi_title(roi, style)),
                legendgroup=style.roi(roi),
                marker={"color": nth_colour(number), "opacity": 0.6},
                hovertemplate="%{theta}: %{r:.1%}<extra></extra>",
            )
    ticks = np.arange(0, 360, 30)
    figure.update_xaxes(visible=False).update_yaxes(visible=False)
    figure.update_layout(legend_y=1.12, dragmode=False).update_polars(
        barmode="overlay",
        bgcolor="rgba(0,0,0,0)",
        angularaxis={"tickvals": ticks, "ticktext": [f"{tick % 180}°" for tick in ticks]}
        | {"gridcolor": GRID, "linecolor": GRID},
        radialaxis={"tickformat": ".0%", "nticks": 4, "gridcolor": GRID, "showline": False}
        | {"tickfont": {"size": 10}, "angle": 15, "tickangle": 15},
    )
    return Chart(
        f"Directions of {marker} fibres",
        "A petal is the share of patches whose fibres run that way. A round rose is tangled."
        if tables
        else "These ROIs show no fibres.",
        figure,
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(),
        series="roi" * bool(tables),
    )


def fibre_numbers(table: pd.DataFrame, style: Style) -> Chart:
    columns = {
        "roi": "ROI",
        "marker": "Marker",
        "angle_deg": "Angle (°)",
        "alignment": "Alignment",
        "coherence": "Coherence",
        "density": "Density",
        "thickness_um": "Thickness (µm)",
        "gap_um": "Gap (µm)",
        "note": "Note",
    }
    shown = table.round(2).round({"angle_deg": 0, "thickness_um": 1, "gap_um": 1})
    return Chart(
        "Fibres in each ROI",
        "Alignment runs from 0, tangled, to 1, parallel. Density is the share of the tissue with "
        "fibres. Where a number is missing, the note says why.",
        None,
        shown.assign(roi=table["roi"].map(style.roi))[list(columns)].rename(columns=columns),
    )


def profile_chart(profiles: pd.DataFrame, target: str, style: Style) -> Chart:
    """Of the rows of `profile_table` for one measure and label."""
    profiles = shared.coded_subjects(profiles, style)
    title, y_title = PROFILE_TITLES[profiles["measure"].iloc[0]]
    design, has_inside = style.study.design, (profiles["distance_um"] < 0).any()
    x_title = f"Distance to {plotly_text(target)} (µm{', negative inside' * int(has_inside)})"
    figure = new_figure(x_title, y_title, 360)
    column, sizes = design.condition(), {}
    for condition in column.levels if column and not design.is_trend else [""]:
        rows = profiles[profiles["condition"] == condition] if condition else profiles
        colour = style.group_colour(design.by, condition) if condition else ACCENT
        lines = rows.pivot_table("value", "subject", "distance_um")
        name = plotly_text(condition_name(design.by, condition)) if condition else "All subjects"
        sizes[condition] = len(lines)
        figure.add_scatter(
            x=np.tile(np.r_[lines.columns, np.nan], len(lines)),
            y=np.c_[lines, np.full(len(lines), np.nan)].ravel(),
            text=np.repeat([plotly_text(one) for one in lines.index], lines.shape[1] + 1),
            mode="lines",
            line={"color": colour, "width": 1},
            opacity=0.3,
            legendgroup=condition or name,
            showlegend=False,
            hovertemplate="%{text}: %{y:.3~g}<extra></extra>",
        )
        figure.add_scatter(
            x=lines.columns,
            y=lines.mean(),
            mode="lines+markers",
            line={"color": colour, "width": 3},
            name=name,
            legendgroup=condition or name,
            showlegend=True,
        )
    figure.update_xaxes(zerolinecolor=GREY, zerolinewidth=2)
    figure.update_yaxes(rangemode="tozero", tickformat=".0%" * y_title.startswith("Share"))
    return Chart(
        title.format(style.name(profiles["label"].iloc[0])) + " by distance",
        "A thin line is a subject, and a thick one the mean. Each band counts by its own size, so "
        "chance alone gives a flat line.",
        figure,
        profiles.drop(columns="measure").rename(columns={"value": y_title}),
        basis=f"n = {sizes['']} subjects."
        if "" in sizes
        else f"{sizes_text(design.by, pd.Series(sizes))}.",
        series="condition",
    )
