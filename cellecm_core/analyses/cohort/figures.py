"""Figures of the cohort as it was read: its cells on the tissue, counts and composition."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.composition import type_shares
from cellecm_core.analyses.features.legends import sizes_text
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.composite import composite
from cellecm_core.plotting.crowds import MOST_LABELS, drawn_note, stack_shares, with_rare_pooled
from cellecm_core.plotting.style import Style, condition_name, plotly_text
from cellecm_core.plotting.tissue import (
    CELL_RADIUS_UM,
    Marks,
    Panel,
    TissueView,
    cell_ids,
    roi_title,
)
from cellecm_core.study import Study
from cellecm_core.study.subsets import LEFT_OUT

_ALL = "All"


def cohort_figures(style: Style) -> list[Chart]:
    column = style.study.design.grouped_by
    if len(style.study.cell_types) < 2:
        return [counts_table(style, column)]
    shares = [composition_chart(style, column), subject_shares_chart(style, column)]
    return [counts_table(style, column), *shares]


def cell_panel(
    style: Style,
    roi: str,
    channels: Sequence[str],
    codes: np.ndarray,
    labels: Sequence[str],
    colour: Callable[[str], str],
    details: dict[str, np.ndarray] | None = None,
) -> Panel:
    """An ROI's cells, coloured by `codes` into `labels`, over a composite of `channels`."""
    study = style.study
    picture = composite(study, roi, channels, contrast=(0.0, 1.3))
    # Smaller dots leave the image under them visible.
    radius_um = CELL_RADIUS_UM * (0.8 if picture else 1)
    marks = [
        Marks(
            labels[code], colour(labels[code]), np.flatnonzero(codes == code), radius_um=radius_um
        )
        for code in np.unique(codes)
    ]
    xy, bounds = study.cell_xy_um(roi), study.bounds_um(roi)
    layers = xy, marks, (), picture, details or {}
    return Panel(roi_title(roi, style), bounds, *layers, style.roi(roi), cell_ids(style, roi))


def cells_view(style: Style, roi: str, channels: Sequence[str]) -> TissueView:
    study = style.study
    panel = cell_panel(
        style, roi, channels, study.cell_type_codes(roi), study.cell_types, style.colour
    )
    if panel.picture:
        return TissueView(
            "Cells over the image",
            "Each dot is a cell, and should lie on the tissue. ROIs share one brightness scale.",
            [panel],
        )
    return TissueView("Cells in place", "Each dot is a cell, coloured by its type.", [panel])


def cells_per_roi(study: Study) -> np.ndarray:
    return np.bincount(study.cells["roi"].cat.codes, minlength=len(study.rois))


def counts_table(style: Style, column: str) -> Chart:
    study = style.study
    rois = pd.DataFrame({"subject": study.design.subject, "cells": cells_per_roi(study)})
    by_group = rois.groupby(_groups(study, column))
    table = pd.DataFrame(
        {
            "subjects": by_group["subject"].nunique(),
            "ROIs": by_group.size(),
            "cells": by_group["cells"].sum(),
            "median cells per ROI": by_group["cells"].median(),
        }
    ).loc[_group_order(style, column)]
    table.insert(0, column if column and column not in table else "group", table.index)
    caption = "Subjects are the unit of every test between groups; ROIs of one are not independent."
    return Chart("Counts", caption, None, table.reset_index(drop=True))


def composition_chart(style: Style, column: str) -> Chart:
    order = _group_order(style, column)
    shares = _subject_shares(style.study, column).groupby(level="group").mean()
    shares = shares.loc[[group for group in order if group in shares.index]]
    shares = with_rare_pooled(shares)
    figure = new_figure(plotly_text(column or ""), "Share of cells")
    stack_shares(figure, [plotly_text(group) for group in shares.index], shares, style)
    table = shares.rename_axis(columns="cell_type").stack().rename("share").reset_index()
    return Chart(
        f"Composition by {column}" if column else "Composition",
        "Each band is a cell type's share of a subject's cells, averaged over subjects.",
        figure.update_xaxes(type="category", showgrid=False),
        table,
        basis=_subjects_text(style, column),
        series="cell_type",
    )


def subject_shares_chart(style: Style, column: str) -> Chart:
    shares = _subject_shares(style.study, column)
    shares = shares[shares.mean().nlargest(MOST_LABELS).index]
    table = shares.rename_axis(columns="cell_type").stack().rename("share").reset_index()
    table["subject"] = table["subject"].map({s: style.subject(s) for s in set(table["subject"])})
    figure = new_figure("", "Share of a subject's cells", 420, boxmode="group", boxgap=0.25)
    for group in _group_order(style, column):
        rows = table[table["group"] == group]
        figure.add_box(
            x=rows["cell_type"].map(style.text),
            y=rows["share"],
            name=plotly_text(condition_name(column, group) if column else group),
            legendgroup=group,
            text=rows["subject"].map(plotly_text),
            marker={"color": style.group_colour(column, group) if column else None, "size": 4},
            line_width=1,
            boxpoints="all" if len(shares) <= 40 else "outliers",
            pointpos=0,
            hoveron="points",
            hovertemplate="%{text}: %{y:.1%}",
        )
    figure.update_xaxes(type="category", showgrid=False, dtick=1, autotickangles=[0, -40, -90])
    figure.update_yaxes(tickformat=".0%", rangemode="tozero")
    return Chart(
        "How subjects vary",
        "A box spans the middle half of a group's subjects; a point is one subject."
        + drawn_note(shares.shape[1], len(style.study.cell_types), "commonest"),
        figure,
        table,
        basis=_subjects_text(style, column),
        series="group",
    )


def _subjects_text(style: Style, column: str) -> str:
    sizes = style.study.design.subject.groupby(_groups(style.study, column)).nunique()
    if not column:
        return f"n = {counted(sizes.sum(), 'subject')}."
    return f"{sizes_text(column, sizes.reindex(_group_order(style, column), fill_value=0))}."


def _groups(study: Study, column: str) -> pd.Series:
    if not column:
        return pd.Series(_ALL, study.samples.index, name="group")
    return study.design.column(column).texts.replace("", "(blank)").rename("group")


def _group_order(style: Style, column: str) -> list[str]:
    named = style.study.design.levels(column) if column else ()
    return [*named, *sorted(set(_groups(style.study, column)) - set(named))]


def _subject_shares(study: Study, column: str) -> pd.DataFrame:
    """(group, subject) by cell type."""
    pairs = pd.MultiIndex.from_arrays([_groups(study, column), study.design.subject])
    unit, units = pairs.factorize(sort=True)
    shares, _ = type_shares(study).pooled(unit, len(units))
    table = shares[: len(study.cell_types)].T
    return pd.DataFrame(table, units.set_names(pairs.names), study.cell_types).dropna()


def design_summary(study: Study) -> str:
    """The filter, the comparison and the other choices of the design, in words."""
    design, choices = study.design, study.choices
    groups = [f"{name} ({', '.join(members)})" for name, members in study.type_groups.items()]
    parts = {
        "Cohort filter": " and ".join(choices.where),
        "Only in regions of": ", ".join(choices.region),
        LEFT_OUT: study.reading.get(LEFT_OUT, ""),
        "Compared": design.comparison_text() + ", by ranks" * bool(design.by and choices.rank_test),
        "Regions compared within each subject": ", ".join(choices.compare_regions),
        "Covariates": ", ".join(choices.covariates),
        "Batch": choices.batch,
        "Paired by": choices.pairing,
        "Groups of cell types": "; ".join(groups),
    }
    return " ".join(f"{title}: {text}." for title, text in parts.items() if text)
