"""Discover in a report, its methods, and the figure of a finding's robustness."""

from dataclasses import replace

import numpy as np

from cellecm_core.analyses.discover.evidence import finding_chart, finding_view
from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.discover.overview import overview_chart
from cellecm_core.analyses.discover.robustness import SETTING, SUBJECT, Robustness
from cellecm_core.analyses.discover.subject_map import FEWEST_SUBJECTS, map_chart
from cellecm_core.analyses.features.figures import comparison_methods
from cellecm_core.analyses.features.gather import families
from cellecm_core.engine.errors import counted, listing
from cellecm_core.graph.extent import HOLE_RADIUS_UM
from cellecm_core.plotting.chart import Chart, label_axis, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, GROUP_COLOURS, Style, plotly_text
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.stats.fdr import ALPHA

_HOW_CHECKED = "Each row repeats the finding's test with one change."
_REPORTED = 5
_ON_TISSUE = 2
_MOST_SUBJECT_ROWS = 10


def discovery_figures(result: Discovery, style: Style) -> list[Chart | TissueView]:
    figures: list[Chart | TissueView] = []
    if len(result.findings):
        figures.append(overview_chart(result, style))
    for place, number in enumerate(result.leading.index[: _REPORTED * style.same_tissue]):
        figures.append(finding_chart(result, number, style))
        if place < _ON_TISSUE:
            figures.append(finding_view(result, number, style))
    if len(result.by_subject[0]) >= FEWEST_SUBJECTS and style.same_tissue:
        compared = result.comparison.column if result.comparison.conditions else ""
        figures.append(map_chart(result, style, style.study.choices.batch or compared))
    return figures


def discovery_methods(result: Discovery) -> str:
    sizes, comparison = result.features.keys["family"].value_counts(sort=False), result.comparison
    kinds = ", ".join(f"{families()[name].title.lower()} {size:,}" for name, size in sizes.items())
    text = (
        f"Features were measured in each ROI ({kinds}). Areas and densities were per area of "
        f"tissue: that covered by cells and matrix, with gaps under {2 * HOLE_RADIUS_UM} µm closed."
    )
    if "niche" in sizes:
        niches = result.settings.measures.niches
        text += f" Niches were fitted by {niches.clustering} clustering with K = {niches.k}."
        text = " ".join([text, *result.niche_notes])
    if "marker" in sizes:
        text += (
            " Marker values were corrected for staining, and a cell was taken to sit on the ECM "
            "cluster of its nearest ECM node within Dmax_CE."
        )
    if not result.settings.is_outcome:
        return text + comparison_methods(comparison, "Features")
    adjusted = f", adjusted for {listing(comparison.adjusted_for, 20)}" * bool(
        comparison.adjusted_for
    )
    return (
        f"{text} Each feature was pooled over a patient's ROIs, turned into normal scores of its "
        f"ranks, and entered into a Cox model of its own (Efron's ties, Wald test){adjusted}. The "
        "Benjamini-Hochberg procedure was applied across all of them, with an equal part of the "
        "error rate for each family."
    )


def robustness_verdict(result: Robustness, style: Style | None = None) -> str:
    checks, parts = result.checks, []
    if not checks["survives"].iloc[0]:
        return f"Even as it stands, this test does not have p < {ALPHA}."
    for kind, kept, lost in (
        (SETTING, "It holds under all {} nearby settings.", "It is lost under {}."),
        (SUBJECT, "It holds without any one of the {} subjects.", "It is lost without {}."),
    ):
        own = checks[checks["kind"] == kind]
        failed = own["change"][~own["survives"]]
        failed = failed.map(style.subject) if style and kind == SUBJECT else failed
        if len(own):
            some = f"{len(failed)} of {counted(len(own), kind)}: {listing(failed)}"
            parts.append(lost.format(some) if len(failed) else kept.format(len(own)))
    fixed = ["No setting bears on this feature."] * (SETTING not in set(checks["kind"]))
    return " ".join(fixed + parts)


def robustness_chart(result: Robustness, style: Style) -> Chart:
    checks = result.checks.copy()
    is_subject = checks["kind"] == SUBJECT
    checks.loc[is_subject, "change"] = checks["change"][is_subject].map(
        lambda one: f"Without {'subject ' * (not style.coded)}{style.subject(one)}"
    )
    weakest = checks["p"][is_subject].fillna(2).nlargest(_MOST_SUBJECT_ROWS).index
    rows = checks[~is_subject | checks.index.isin(weakest)].reset_index(drop=True)
    base = {"log2": 2, "log hazard": np.e}.get(result.scale)
    ends = rows[["effect", "low", "high"]]
    ends = base**ends if base else ends
    title = {"log2": "Fold change", "log hazard": "Hazard ratio per SD"}.get(result.scale)
    figure = new_figure(f"{title or 'Difference'}, with 95% interval", "", 110 + 22 * len(rows))
    for name, colour, own in (
        (f"Same direction, p < {ALPHA}", ACCENT, ends[rows["survives"]]),
        ("Lost", GROUP_COLOURS[1], ends[~rows["survives"]]),
    ):
        bars = {"array": own["high"] - own["effect"], "arrayminus": own["effect"] - own["low"]}
        figure.add_scatter(
            x=own["effect"],
            y=own.index,
            error_x=bars | {"color": colour, "width": 0},
            mode="markers",
            marker={"color": colour, "size": 9},
            name=plotly_text(name),
            hovertemplate="%{x:.3g}<extra></extra>",
        )
    nothing = [1 if base else 0] * 2
    line = {"color": GREY, "dash": "dot"}
    figure.add_scatter(x=nothing, y=[-1, len(rows)], mode="lines", line=line, name="No effect")
    names = rows["change"].where(rows["p"].notna(), rows["change"] + " (no test)")
    figure.update_yaxes(label_axis(names.map(plotly_text).tolist()))
    figure.update_layout(yaxis_range=[len(rows) - 0.5, -0.5], showlegend=True)
    figure.update_xaxes(
        {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if base else {}
    )
    headers = {"effect": (title or "Difference").lower(), "low": "low_95", "high": "high_95"}
    table = rows.assign(**ends).rename(columns=headers)
    chart = Chart(
        f"Robustness of {result.phrase}",
        robustness_verdict(result, style),
        figure,
        table,
        basis=_HOW_CHECKED,
    )
    if len(rows) < len(checks):
        return replace(chart, caption=f"{chart.caption} The subjects that matter most are drawn.")
    return chart
