"""Figures and words that all comparisons between conditions share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.features.comparison import Comparison, ranked
from cellecm_core.analyses.features.legends import tests_table, with_basis
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.plotting.chart import GRID, SELECTION, Chart, label_axis, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style, condition_name, plotly_text
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study

Test: TypeAlias = pd.Series | dict[Any, Any]
RISE, FALL = "#c8372d", "#2468b4"
LISTED_FINDINGS = 10
_CHOSEN = "rgba(245,163,0,0.16)"
_NAME_LETTERS = 42


def first_contrast(comparison: Comparison) -> Contrast:
    return next(iter(comparison.contrasts), ("", ""))


def effect_text(test: Test, linear: str = "+.2g") -> str:
    """The effect of one row of `Comparison.tests` with its interval: a fold or a difference."""
    sizes = [test["effect"], test["low"], test["high"]]
    if test["scale"] == "log2":
        effect, low, high = (_fold(size) for size in sizes)
        effect = f"× {effect}"
    else:
        effect, low, high = (format(size, linear) for size in sizes)
    return effect + f" (95% interval {low} to {high})" * bool(np.isfinite(sizes).all())


def verdict(test: Test, linear: str = "+.2g") -> str:
    """One row of `Comparison.tests`, in a few words."""
    if np.isnan(test["p"]):
        return test["reason"]
    n = f"{test['n_condition']} against {test['n_reference']}" if test["reference"] else test["n"]
    return f"{effect_text(test, linear)}, q = {test['q']:.2g}, n = {n}"


def evidence(tests: pd.DataFrame) -> pd.Series:
    """From 0 to 1, for colours to fade by: 1 where q < 0.05, and else at most a half, by p."""
    strength = (np.log(tests["p"].clip(lower=1e-3)) / np.log(1e-3)) / 2
    return strength.where(~(tests["q"] < ALPHA), 1)


def error_bars(tests: pd.DataFrame, colour: str) -> dict[str, object]:
    above, below = tests["high"] - tests["effect"], tests["effect"] - tests["low"]
    return {"array": above, "arrayminus": below, "color": colour, "width": 0, "thickness": 2}


def fold_axis(logs: np.ndarray, mark: str = "× {}") -> dict[str, object]:
    """Ticks that read as folds, on an axis of log2 values."""
    finite = np.append(logs[np.isfinite(logs)], 0)
    stride = 2.0 ** np.ceil(np.log2(max(np.ptp(finite), 0.25) / 5))
    ticks = np.arange(np.floor(finite.min() / stride), finite.max() / stride + 1) * stride
    texts = [mark.format(_fold(tick)) for tick in ticks]
    return {"tickvals": ticks, "ticktext": texts, "zerolinecolor": GREY, "tickangle": 0}


def findings_chart(
    what: str,
    style: Style,
    comparison: Comparison,
    contrast: Contrast,
    tests: pd.DataFrame,
    name: Callable[[pd.Series], str],
    chosen: Callable[[pd.Series], bool] = lambda test: False,
    linear: str = "+.2g",
) -> Chart:
    """The clearest `tests` of one contrast and scale, with their intervals. A point's y is its
    row in the chart's table.
    """
    found, tested = int((ranked(tests)["q"] < ALPHA).sum()), len(ranked(tests))
    rows = ranked(tests).head(LISTED_FINDINGS).reset_index(drop=True)
    figure = new_figure(
        height=70 + 38 * max(len(rows), 2), showlegend=False, margin={"t": 4, "r": 74}
    )
    hovers = [f"{plotly_text(name(one))}<br>{verdict(one, linear)}" for _, one in rows.iterrows()]
    is_found = rows["q"] < ALPHA
    for colour, own in (
        (RISE, rows[is_found & (rows["effect"] > 0)]),
        (FALL, rows[is_found & (rows["effect"] <= 0)]),
        (GREY, rows[~is_found]),
    ):
        figure.add_scatter(
            x=own["effect"],
            y=own.index,
            error_x=error_bars(own, colour),
            mode="markers",
            marker={"color": colour, "size": 9},
            unselected={"marker": {"opacity": 1}},
            hovertext=[hovers[place] for place in own.index],
            hoverinfo="text",
        )
    no_change = {"type": "line", "x0": 0, "x1": 0, "yref": "paper", "y0": 0, "y1": 1}
    beside = {"x": 1, "xanchor": "left", "yanchor": "middle", "opacity": 0.7}
    notes, shapes = [], [no_change | {"line": {"color": GREY, "width": 1, "dash": "dot"}}]
    for place, test in rows.iterrows():
        label = {"y": place - 0.12, "xref": "paper", "yanchor": "bottom", "showarrow": False}
        label["font"] = {"size": 12}
        # A coded report would not find what is left of a subject's name within a cut label.
        text = plotly_text(name(test) if style.coded else " – ".join(_cut(name(test).split(" – "))))
        notes.append(label | {"x": 0, "text": f"<b>{text}</b>" if is_found[place] else text})
        notes.append(label | beside | {"y": place, "text": f"q = {test['q']:.2g}"})
        band = {"xref": "paper", "x0": 0, "x1": 1, "y0": place - 0.68, "y1": place + 0.3}
        shapes.append(
            band | {"type": "line", "y0": band["y1"], "line_color": GRID, "line_width": 1}
        )
        if chosen(test):
            shapes.append(band | {"name": SELECTION, "fillcolor": _CHOSEN, "line_width": 0})
    figure.update_layout(annotations=notes, shapes=shapes, hovermode="y", hoverdistance=30)
    figure.update_yaxes(visible=False, range=[len(rows) - 0.5, -0.75], fixedrange=True)
    ends = rows[["effect", "low", "high"]].to_numpy(float)
    is_log = (rows["scale"] == "log2").all()
    axis = fold_axis(ends) if is_log else {"tickformat": linear, "zerolinecolor": GREY}
    figure.update_xaxes(axis, rangemode="tozero", fixedrange=True)
    figure.update_xaxes(title_text="Fold change" if is_log else "Difference")
    chart = Chart(
        f"{what}: " + (f"{found} of {tested} differ" if found else f"none of {tested} differs"),
        f"The clearest first, with 95% intervals. Red ones rise and blue ones fall; grey ones do "
        f"not reach q < {ALPHA}.",
        figure,
        tests_table(rows),
    )
    return with_basis(chart, comparison, contrast)


def subject_chart(
    comparison: Comparison,
    subjects: pd.DataFrame,
    style: Style,
    y_title: str,
    height: int = 330,
) -> go.Figure:
    """One feature's coded `subjects` by condition or along the number, matched ones joined."""
    x_title = plotly_text(comparison.column) * comparison.is_trend
    figure = new_figure(x_title, y_title, height, showlegend=False)
    conditions = comparison.conditions or ("",)
    places = subjects["number"] if x_title else subjects["condition"].map(conditions.index)
    paired = subjects[subjects["subject"].duplicated(keep=False)]
    x, y = [], []
    for _, rows in paired.assign(x=places).sort_values("x").groupby("subject"):
        x += [*rows["x"], None]
        y += [*rows["value"], None]
    figure.add_scatter(x=x, y=y, mode="lines", line={"color": GREY, "width": 1}, hoverinfo="skip")
    if comparison.is_trend:
        return figure.add_scatter(
            x=places,
            y=subjects["value"],
            mode="markers",
            marker={"color": ACCENT, "size": 8, "opacity": 0.75},
            text=subjects["subject"].map(plotly_text),
            hovertemplate="%{text}: %{y}<extra></extra>",
        )
    add_subject_points(figure, subjects, places, 0.6, comparison, style, paired["subject"])
    names = [condition_name(comparison.column, one) if one else "All" for one in conditions]
    return figure.update_xaxes(label_axis([plotly_text(name) for name in names]))


def coded_subjects(subjects: pd.DataFrame, style: Style) -> pd.DataFrame:
    names = {subject: style.subject(subject) for subject in subjects["subject"].unique()}
    return subjects.assign(subject=subjects["subject"].map(names))


def add_subject_points(
    figure: go.Figure,
    subjects: pd.DataFrame,
    places: pd.Series,
    width: float,
    comparison: Comparison,
    style: Style,
    centred: Sequence[str] = (),
) -> None:
    """A point per row of `subjects` around its place on the x axis, and a bar at each mean.

    The `centred` subjects sit exactly on their place, where a line can join them.
    """
    for condition in comparison.conditions or [""]:
        rows = subjects[subjects["condition"] == condition]
        x = places[rows.index]
        colour = style.group_colour(comparison.column, condition) if condition else ACCENT
        # The golden ratio spreads any number of points evenly, and the same way every time.
        spread = (rows.groupby(x).cumcount() * 0.618034 + 0.5) % 1 - 0.5
        spread = spread.where(~rows["subject"].isin(centred), 0)
        means = rows.groupby(x)["value"].mean()
        figure.add_scatter(
            x=np.outer(means.index, [1, 1, np.nan]).ravel()
            + np.tile([-0.45, 0.45, 0], len(means)) * width,
            y=np.repeat(means.to_numpy(), 3),
            mode="lines",
            line={"color": colour, "width": 3},
            hoverinfo="y",
            showlegend=False,
            legendgroup=condition,
        )
        figure.add_scatter(
            x=x + 0.62 * width * spread,
            y=rows["value"],
            mode="markers",
            cliponaxis=False,
            name=plotly_text(condition_name(comparison.column, condition)),
            legendgroup=condition,
            text=rows["subject"].map(plotly_text),
            hovertemplate="%{text}: %{y}<extra></extra>",
            marker={
                "color": colour,
                "size": 9 if subjects["subject"].nunique() < 40 else 6,
                "opacity": 0.75,
            },
        )


def comparing(style: Style, column: str) -> Style:
    """Under which ROIs are titled with their value in the column that a result compared."""
    return replace(style, study=style.study.choosing(by=column)) if column else style


def sides_of(study: Study, column: str, contrast: Contrast) -> list[pd.Index]:
    """The ROIs of the reference and of the condition; along a number, its outer thirds."""
    if not column:
        return [study.design.rois]
    own = study.design.column(column)
    if contrast[0]:
        return [own.texts.index[own.texts == level] for level in contrast]
    low, high = own.numbers.quantile([1 / 3, 2 / 3])
    return [own.texts.index[own.numbers <= low], own.texts.index[own.numbers >= high]]


def illustrating_rois(
    features: Features, row: int, style: Style, column: str, contrast: Contrast
) -> list[str]:
    """For each side, the ROI with the weighted median of one feature.

    The higher side is weighted by what is counted, such as the cells of a niche: its plain median
    would show nothing of a structure that few ROIs hold.
    """
    rois = pd.DataFrame({"value": features.value[row], "weight": features.weight[row]})
    rois = rois.set_axis(list(features.rois)).assign(count=features.counts[row]).dropna()
    sides = [rois[rois.index.isin(own)] for own in sides_of(style.study, column, contrast)]
    sides = [own.sort_values("value", kind="stable") for own in sides if len(own)]
    levels = [own["count"].sum() / own["weight"].sum() for own in sides]
    chosen = []
    for own, level in zip(sides, levels, strict=True):
        mass = own["count" if level == max(levels) else "weight"].abs().cumsum()
        chosen.append(mass.index[mass.searchsorted(mass.iloc[-1] / 2)])
    return list(dict.fromkeys(chosen)) or [style.study.rois[0]]


def comparison_methods(comparison: Comparison, measure: str) -> str:
    if not comparison.column:
        return ""
    paired, adjusted = bool(comparison.tests["n_paired"].any()), comparison.adjusted_for
    compared = f"compared between the levels of {comparison.column}"
    compared += f" ({', '.join(comparison.conditions)})"
    if comparison.is_trend:
        compared = f"regressed on {comparison.column}"
    if comparison.by_ranks:
        test = "the Mann-Whitney test" + (
            ", to which the signed ranks of subjects measured in both conditions were added"
            * paired
        )
        test += ", two-sided and exact for up to 30 subjects; effects are Hodges-Lehmann shifts"
    else:
        test = "a linear model of their log2, with precision weights and moderated variance"
        test += " (Smyth 2004)" + f", adjusted for {', '.join(adjusted)}" * bool(adjusted)
        test += paired * (
            ". Matched subjects were compared within their sets, and that estimate was combined "
            "by inverse variance with any from unmatched ones"
        )
    shared = ", with an equal part of the error rate for each family of measures"
    return " ".join(
        [
            f" {measure} were pooled over each subject's ROIs and {compared} with {test}.",
            "The Benjamini-Hochberg procedure was applied across all of these comparisons"
            f"{shared * (comparison.keys['family'].nunique() > 1)}.",
            *comparison.notes,
        ]
    )


def _cut(parts: list[str]) -> list[str]:
    """Shortens the longest parts of a name until all fit."""
    fits = (
        n
        for n in range(_NAME_LETTERS, 0, -1)
        if sum(len(one[:n]) for one in parts) <= _NAME_LETTERS
    )
    most = next(fits, 1)
    return [one if len(one) <= most else f"{one[: most - 1].rstrip()}…" for one in parts]


def _fold(log2: float) -> str:
    fold = 2.0 ** min(log2, 64)
    return f"{fold:.2g}" if fold < 10 else f"{fold:.0f}"
