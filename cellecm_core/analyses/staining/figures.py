"""The Staining view: levels before and after correction, the flags, and ROIs side by side."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.staining.check import CELLS, MATRIX, StainingCheck
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import DIVERGING, Chart, label_axis, new_figure
from cellecm_core.plotting.composite import composite
from cellecm_core.plotting.heatmaps import UNTESTABLE, click_targets
from cellecm_core.plotting.style import Style, plotly_text
from cellecm_core.plotting.tissue import Panel, TissueView, roi_title

_TITLES = {MATRIX: "Staining of the matrix", CELLS: "Staining of the cells"}
_MEASURED_IN = {MATRIX: "the matrix that is rich in it", CELLS: "its brightest cells"}
_MOST_NAMED_ROIS = 45
_ROW_PX, _GAP_PX = 17, 44
_FOLDS = {"tickvals": [-2, -1, 0, 1, 2], "ticktext": ["¼", "½", "1", "2", "4"]}


def staining_figures(check: StainingCheck, style: Style) -> list[Chart]:
    charts = [levels_chart(check, source, style) for source in check.sources]
    return [*charts, *[flags_table(check, style)] * bool(len(check.flags))]


def shown_rois(check: StainingCheck, source: str, style: Style) -> pd.Series:
    """The batch, or else the condition, of each ROI, in the order of the chart's columns."""
    design, rois = style.study.design, check.levels.loc[check.levels["source"] == source, "roi"]
    if style.coded:  # The order of the names would give the codes away.
        rois = rois.sort_values(key=lambda own: own.map(style.roi))
    if not (column := style.study.choices.batch or design.grouped_by):
        return pd.Series("", rois.unique())
    order = {level: rank for rank, level in enumerate(design.levels(column))}
    groups = design.column(column).texts[rois.unique()]
    return groups.sort_values(key=lambda own: own.map(order), kind="stable")


def levels_chart(check: StainingCheck, source: str, style: Style) -> Chart:
    table = check.levels[check.levels["source"] == source]
    groups, markers = shown_rois(check, source, style), pd.Index(table["marker"].unique())
    x, y = groups.index.get_indexer(table["roi"]), markers.get_indexer(table["marker"])
    table = table.assign(roi=table["roi"].map({roi: style.roi(roi) for roi in groups.index}))
    table = table.drop(columns=["source", *["batch"] * (not style.study.choices.batch)])
    names = [plotly_text(_short(style.roi(roi))) for roi in groups.index]
    is_named, panel_px = (
        len(names) <= _MOST_NAMED_ROIS,
        max(min(110, 28 * len(markers)), _ROW_PX * len(markers)),
    )
    figure = new_figure(
        height=2 * (panel_px + _GAP_PX) + 30 + is_named * 6 * max(map(len, names)),
        margin_t=_GAP_PX,
        showlegend=False,
        hovermode="closest",
        coloraxis={
            **{"colorscale": DIVERGING, "cmin": -2, "cmax": 2},
            "colorbar": _FOLDS
            | {"title": {"text": "Times the median ROI", "side": "right"}, "thickness": 12}
            | {"outlinewidth": 0},
        },
    )
    share = panel_px / (2 * panel_px + _GAP_PX)
    panels = {"before": ("As measured", "", 1 - share), "after": ("After correction", "2", 0)}
    hover = [
        f"<b>{plotly_text(one.roi)}</b>, {plotly_text(one.marker)}<br>"
        + (f"{one.before:.2f}× as measured, {one.after:.2f}× after" if one.before >= 0 else "None")
        + f"<br>Gain {one.gain:.2f}, background {one.background:.3g}"
        for one in table.itertuples()
    ]
    for column, (title, suffix, bottom) in panels.items():
        axes = {"xaxis": "x", "yaxis": f"y{suffix}"}
        figure.layout[f"yaxis{suffix}"] = label_axis([plotly_text(one) for one in markers]) | {
            "domain": [bottom, min(bottom + share, 1)],
            "range": [len(markers) - 0.5, -0.5],
            "tickfont": {"size": 12},
        }
        folds = np.full((len(markers), len(groups)), np.nan)
        folds[y, x] = np.log2(np.maximum(table[column], 1 / 16)).round(2)
        shared = {"xgap": int(is_named), "ygap": 1, "hoverinfo": "skip", **axes}
        grey = {"colorscale": [[0, UNTESTABLE], [1, UNTESTABLE]], "showscale": False}
        figure.add_heatmap(z=np.where(np.isnan(folds), 1, np.nan), **grey, **shared)
        figure.add_heatmap(z=folds, coloraxis="coloraxis", **shared)
        figure.add_trace(click_targets(x.tolist(), y.tolist(), hover).update(axes))
        top = {"xref": "paper", "yref": "paper", "x": 0, "y": bottom + share, "xanchor": "left"}
        figure.add_annotation(
            text=f"<b>{title}</b>",
            yanchor="bottom",
            yshift=18 * (not suffix),
            showarrow=False,
            **top,
        )
    figure.layout["xaxis"] = label_axis(names) | {
        **{"anchor": "y2", "tickangle": -60, "tickfont": {"size": 11}},
        **{"showticklabels": is_named, "title": {"text": "" if is_named else "ROIs"}},
    }
    starts = np.flatnonzero(groups.to_numpy() != groups.shift().to_numpy())
    for start, stop in zip(starts, [*starts[1:], len(groups)], strict=True):
        # A name is left off where it would run into the next one.
        if len(name := groups.iloc[start]) < 110 * (stop - start) / len(groups):
            place = {"x": (start + stop - 1) / 2, "y": 1, "yref": "paper", "yanchor": "bottom"}
            figure.add_annotation(text=plotly_text(name), showarrow=False, **place)
        for _, suffix, _ in panels.values() if start else ():
            ends = {"x0": start - 0.5, "x1": start - 0.5, "y0": -0.5, "y1": len(markers) - 0.5}
            line = {"color": "#5b6470", "width": 2}
            figure.add_shape(type="line", yref=f"y{suffix}", line=line, opacity=1, **ends)
    caption = (
        f"Each marker's level over background in {_MEASURED_IN[source]}. Red is brighter than "
        "usual and blue dimmer; grey has nothing to measure."
    )
    if source == MATRIX and check.corner_light < 1:
        caption += (
            f" The fields' corners get {check.corner_light:.0%} of the light, which is corrected."
        )
    if source == (check.sources or [""])[0]:
        caption = " ".join([caption, *check.notes])
    headers = {"before": "times_median_as_measured", "after": "times_median_after_correction"}
    basis = f"n = {counted(len(groups), 'ROI')}."
    return Chart(_TITLES[source], caption, figure, table.rename(columns=headers), basis=basis)


def flags_table(check: StainingCheck, style: Style) -> Chart:
    flags = check.flags
    table = flags.assign(
        roi=[style.roi(roi) if roi else "All" for roi in flags["roi"]],
        marker=flags["marker"].replace("", "All"),
    )
    return Chart(
        "Channels and ROIs to look at",
        "No correction mends a failed or saturated channel. Nothing here was left out.",
        None,
        table.set_axis(["ROI", "Marker", "Problem", "Detail"], axis=1),
    )


def oddest(check: StainingCheck) -> tuple[str, str]:
    """The ROI and marker to look at first."""
    if len(check.flags) or not (check.levels["before"] > 0).any():
        return next(zip(check.flags["roi"], check.flags["marker"], strict=True), ("", ""))
    levels = check.levels[check.levels["source"] == check.sources[0]]
    row = levels.loc[(levels["before"].fillna(1) - 1).abs().idxmax()]
    return row["roi"], row["marker"]


def typical_roi(check: StainingCheck, marker: str, other_than: str, style: Style) -> str | None:
    """The ROI with an image whose level of the marker is nearest to the median."""
    rois = [roi for roi in style.study.images if roi != other_than]
    own = check.levels[(check.levels["marker"] == marker) & check.levels["roi"].isin(rois)]
    distance = (own.drop_duplicates("roi").set_index("roi")["before"] - 1).abs().dropna()
    return str(distance.idxmin()) if len(distance) else next(iter(rois), None)


def marker_view(style: Style, rois: list[str], marker: str) -> TissueView:
    study, nowhere = style.study, np.empty((0, 2))
    panels = [
        Panel(
            roi_title(roi, style),
            study.bounds_um(roi),
            nowhere,
            picture=composite(study, roi, [marker]),
            place=style.roi(roi),
        )
        for roi in rois
    ]
    beside = ", beside a typical ROI and on the same brightness scale" * (len(rois) > 1)
    return TissueView(f"{marker} as measured", f"The image without any correction{beside}.", panels)


def _short(name: str) -> str:
    return name if len(name) <= 16 else f"{name[:10]}…{name[-5:]}"
