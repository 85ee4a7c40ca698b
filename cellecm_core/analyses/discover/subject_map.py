"""A map of the subjects by all their features, on which outliers and batches show."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.features.scales import for_model, key_texts, scales_of
from cellecm_core.engine.errors import counted, listing
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style, plotly_text

FEWEST_SUBJECTS = 3
_MEASURED_SHARE = 0.7
# An outlier lies this many robust deviations beyond the usual distance, and this many times as far.
_OUTLYING_DEVIATIONS, _OUTLYING_RATIO = 4, 1.5


def subject_map(result: Discovery) -> tuple[pd.DataFrame, np.ndarray]:
    """subject, condition, x, y and `outlier`; and the share of variance along x and y.

    Principal components of the standardised features, with each family weighing the same.
    """
    subjects, values, weights = result.by_subject
    keys = result.features.keys
    scaled = pd.DataFrame(for_model(values, weights, scales_of(keys)).values.T)
    spread = scaled.std()
    used = (scaled.count() >= _MEASURED_SHARE * len(subjects)) & (spread > 1e-9)
    used = used.to_numpy() & (key_texts(keys, "same_as") == "")
    family = keys["family"][used]
    scores = ((scaled - scaled.mean()) / spread).loc[:, used].fillna(0).to_numpy()
    scores = scores / np.sqrt(family.map(family.value_counts()).to_numpy(float))
    variances, axes = np.linalg.eigh(scores @ scores.T)
    variances, axes = variances.clip(0)[::-1], axes[:, ::-1][:, :2]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    x, y = (axes * np.sqrt(variances[:2])).T
    # A condition that stands apart is a finding, so each subject is measured against its own.
    condition = subjects["condition"] if result.comparison.conditions else np.zeros(len(x))
    centres = pd.DataFrame(scores).groupby(condition).transform("median").to_numpy()
    distance = np.linalg.norm(scores - centres, axis=1)
    usual = np.median(distance)
    deviation = 1.4826 * np.median(np.abs(distance - usual))
    outlier = distance > max(usual + _OUTLYING_DEVIATIONS * deviation, _OUTLYING_RATIO * usual)
    return subjects.assign(x=x, y=y, outlier=outlier), variances[:2] / (variances.sum() or 1)


def map_chart(result: Discovery, style: Style, column: str = "") -> Chart:
    """Coloured by a sample column of categories, if one is given."""
    table, shares = subject_map(result)
    table["colour"] = ""
    if column:
        by_roi = result.samples.assign(colour=style.study.design.column(column).texts)
        levels = by_roi.groupby(["subject", "condition"], sort=False)["colour"]
        table["colour"] = np.where(levels.nunique() > 1, "several", levels.first())
    table["subject"] = table["subject"].map(style.subject)
    titles = (f"Component {n + 1} ({share:.0%} of the variance)" for n, share in enumerate(shares))
    figure = new_figure(next(titles), next(titles), 380, showlegend=bool(column))
    order = [*(style.study.design.levels(column) if column else ()), *table["colour"]]
    for level in dict.fromkeys(order):
        # The legend takes the first point's symbol.
        rows = table[table["colour"] == level].sort_values("outlier", kind="stable")
        names = rows["subject"].map(plotly_text)
        colour = style.group_colour(column, level) if level else GREY if column else ACCENT
        figure.add_scatter(
            x=rows["x"],
            y=rows["y"],
            name=plotly_text(f"{column}: {level or 'missing'}"),
            legendgroup=level,
            mode="markers+text",
            text=names.where(rows["outlier"] | (len(table) <= 16), ""),
            textposition="top center",
            cliponaxis=False,
            hovertext=names,
            hoverinfo="text",
            marker={
                "color": colour,
                "size": 12 if len(table) < 60 else 8,
                "symbol": np.where(rows["outlier"], "diamond", "circle"),
            },
        )
    legend = f"colour ({column})" if column else "colour"
    odd = table["subject"][table["outlier"]]
    return Chart(
        "Subjects by all their features",
        "Subjects that lie close are alike, so batches that lie apart differ in staining or "
        "tissue. "
        + (f"Diamonds are outliers: {listing(odd)}." if len(odd) else "None is an outlier."),
        figure,
        table.rename(columns={"x": "component_1", "y": "component_2", "colour": legend}),
        basis=f"Principal components; n = {counted(table['subject'].nunique(), 'subject')}.",
        series=legend,
    )
