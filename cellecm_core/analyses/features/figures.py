"""Figures and words that all comparisons between conditions share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.features.comparison import Comparison
from cellecm_core.plotting.style import ACCENT, Style, condition_name, plotly_text
from cellecm_core.stats.fdr import ALPHA

Contrast = tuple[str, str]


def first_contrast(comparison: Comparison) -> Contrast:
    return next(iter(comparison.contrasts), ("", ""))


def contrast_name(column: str, contrast: Contrast) -> str:
    return " against ".join(condition_name(column, value) for value in contrast[::-1])


def verdict(test: pd.Series) -> str:
    """One row of `Comparison.tests`, in a few words."""
    if np.isnan(test["p"]):
        return "not testable"
    return f"p = {test['p']:.2g}, q = {test['q']:.2g}" + " *" * bool(test["q"] < ALPHA)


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


def typical_rois(values: pd.DataFrame, style: Style, column: str, contrast: Contrast) -> list[str]:
    """For each condition, the ROI nearest to its median. `values` has a row per ROI."""
    values = values.dropna()
    groups = [values]
    if column:
        conditions = style.study.design.column(column).texts[values.index].to_numpy()
        groups = [values[conditions == condition] for condition in contrast]
    rois = [(rows - rows.median()).abs().sum(axis=1).idxmin() for rows in groups if len(rows)]
    return rois or [style.study.rois[0]]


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
