"""Figures that compare survival models and say what HiGINE responds to."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.survival.comparison import FORCED_GAIN, GAIN, earned_no_weight, gain_text
from cellecm_core.analyses.survival.curve_figures import HIGH_RISK, LOW_RISK, NO_SIGNAL
from cellecm_core.analyses.survival.curve_notes import p_text, ratio_text
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style, plotly_text

if TYPE_CHECKING:
    from cellecm_core.analyses.survival.analysis import SurvivalResult

_SHOWN_TRAITS = 12
_METRICS = {"auroc": "AUROC", "c_index": "C-index"}


def added_value_chart(result: "SurvivalResult") -> Chart:
    """Needs a tissue model."""
    headline: pd.Series = result.headline
    reference, rows = headline["reference"], []
    for _, added in result.added_value[result.added_value["reference"] == reference].iterrows():
        name, unused = model_name(added["model"]), earned_no_weight(added)
        if "p" in added:
            test = p_text(added["p"]) if pd.notna(added["p"]) else "not tested"
            rows.append((name, f"{added['difference']:+.3f}, {test}", *added[GAIN]))
            continue
        # A run of 0.1.0 has no test, and without weight no interval.
        rows.append((name, "no weight" if unused else gain_text(*added[GAIN]), *added[GAIN]))
        if unused and added["model"] == headline["model"]:
            rows.append((f"{name}, forced", gain_text(*added[FORCED_GAIN]), *added[FORCED_GAIN]))
    table = pd.DataFrame(rows, columns=["name", "text", *GAIN])
    over = {"clinical": "the clinical model", "stage": "stage alone"}.get(reference, reference)
    figure = _intervals(
        f"Change in c-index over {over}",
        list(table["name"]),
        table[GAIN].to_numpy(),
        list(table["text"]),
        np.where(table["low"] > 0, ACCENT, GREY),
        neutral=0,
    )
    limits = (
        1.1 * table[GAIN].min().clip(upper=-0.03).min(),
        1.1 * table[GAIN].max().clip(0.03).max(),
    )
    figure.update_xaxes(range=limits, tickangle=0, nticks=5)
    return Chart(
        "What the tissue adds",
        "Changes on the same patients, with 95% intervals. Tissue helps where the interval lies "
        "right of 0; the others are grey. The verdict is that of "
        f"{model_name(headline['model'])}, as fixed in advance.",
        figure,
        table.set_axis(["model", "as_written", "change_in_c_index", "low_95", "high_95"], axis=1),
        basis=_patients_text(result)
        + " p from a Wald test of the tissue's risk in a Cox model." * ("p" in headline),
    )


def comparison_chart(result: "SurvivalResult") -> Chart:
    rows = result.metrics[result.metrics["metric"] == "c_index"]
    mean, sd = rows["mean"], rows["sd"].fillna(0)
    figure = _intervals(
        "C-index",
        [model_name(model) for model in rows["model"]],
        np.column_stack([mean, mean - sd, mean + sd]),
        [f"{value:.3f}" for value in mean],
        np.where(rows["model"].str.startswith("higine"), ACCENT, GREY),
        neutral=0.5,
    )
    return Chart(
        "How well each model orders patients",
        "The c-index is the share of pairs in which the patient of higher risk had the event "
        "first; 0.5 is chance. Mean ± SD over the test folds. HiGINE is teal, the others grey.",
        figure,
        rows[["model", "mean", "sd"]].rename(columns={"mean": "mean_c_index"}),
        basis=_patients_text(result),
    )


def comparison_table(result: "SurvivalResult") -> Chart:
    table = _metric_texts(result)
    tests = pd.Series({model: curves.p for model, curves in result.curves.items()})
    table["Hazard ratio, high to low"] = [
        ratio_text(own.groups.iloc[1]) if len(own.groups) > 1 else ""
        for own in result.curves.values()
    ]
    table["Test of the risk groups"] = tests.map(p_text, na_action="ignore").fillna("")
    table = table.sort_index(
        key=lambda models: ~models.str.match("stage|clinical|higine"), kind="stable"
    )
    table.insert(0, "Model", table.index.map(model_name))
    return Chart(
        "All models",
        "Mean ± SD over the test folds; 0.5 is chance and 1 is perfect. AUROC is for survival "
        f"shorter than {f'{result.outcomes.threshold:g} {result.outcomes.unit}'.strip()}.",
        None,
        table.reset_index(drop=True),
        basis=_patients_text(result),
    )


def ablation_table(result: "SurvivalResult") -> Chart:
    names = {"edge_weights": "Edge weights", "hierarchy": "Core model", "stage": "Stage"}
    switches = result.ablation_table().drop_duplicates("model").set_index("model")[list(names)]
    return Chart(
        "Ablations",
        "HiGINE with its parts switched on and off, as mean ± SD over the test folds.",
        None,
        switches.rename(columns=names).join(_metric_texts(result)).reset_index(drop=True),
    )


def forest_chart(forest: pd.DataFrame, outcomes: Outcomes) -> Chart:
    colours = np.select([forest["hr_low"] > 1, forest["hr_high"] < 1], [HIGH_RISK, LOW_RISK], GREY)
    figure = _intervals(
        "Hazard ratio",
        list(forest["term"]),
        forest[["hazard_ratio", "hr_low", "hr_high"]].to_numpy(),
        [ratio_text(row) for _, row in forest.iterrows()],
        colours,
        neutral=1,
    )
    ends = np.log10(np.r_[forest["hr_low"].dropna(), forest["hr_high"].dropna(), 0.5, 2])
    base = 2.0 if np.ptp(ends) < 2.2 else 10.0
    ticks = base ** np.arange(-8, 9)
    figure.update_xaxes(
        type="log",
        range=[ends.min() - 0.08, ends.max() + 0.08],
        tickvals=ticks,
        ticktext=[f"{tick:.3g}" for tick in ticks],
    )
    return Chart(
        "Hazard ratios, each adjusted for the others",
        "Cox regression, with 95% intervals. Right of 1 means earlier events; a grey interval "
        "includes 1.",
        figure,
        forest,
        basis=f"{_outcomes_text(outcomes)}.",
    )


def traits_chart(traits: pd.DataFrame, style: Style, *, has_signal: bool) -> Chart:
    rows = traits.head(_SHOWN_TRAITS)
    names = [
        f"{style.text(own.label_a)} share"
        if own.trait == "share"
        else f"{style.text(own.label_a)} next to {style.text(own.label_b)}"
        for own in rows.itertuples()
    ]
    figure = new_figure("High-risk less low-risk windows (SD)", height=110 + 26 * len(rows))
    figure.add_bar(
        x=rows["effect"],
        y=names,
        orientation="h",
        marker_color=np.where(rows["effect"] > 0, HIGH_RISK, LOW_RISK),
        customdata=rows[["high", "low"]],
        hovertemplate="%{y}<br>High risk %{customdata[0]:.3f}, low risk %{customdata[1]:.3f}"
        "<extra></extra>",
    )
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False)
    return Chart(
        "What sets high-risk windows apart",
        "The riskiest quarter of windows against the safest. Bars to the right are commoner in "
        "high-risk windows; contacts are relative to what the shares would give."
        + NO_SIGNAL
        * (not has_signal),
        figure,
        rows.rename(columns={"low": "low_risk", "high": "high_risk", "effect": "difference_in_sd"}),
    )


def _outcomes_text(outcomes: Outcomes) -> str:
    return f"n = {len(outcomes.patients)} patients, {counted(int(outcomes.event.sum()), 'event')}"


def _patients_text(result: "SurvivalResult") -> str:
    return f"{_outcomes_text(result.outcomes)}; {result.predictions['fold'].nunique()} test folds."


def _metric_texts(result: "SurvivalResult") -> pd.DataFrame:
    metrics = result.metrics
    texts = metrics["mean"].map("{:.3f}".format) + metrics["sd"].map(" ± {:.3f}".format)
    wide = metrics.assign(text=texts.str.replace("nan", "–")).pivot(
        index="model", columns="metric", values="text"
    )
    return wide.loc[list(result.curves)].rename(columns=_METRICS).rename_axis(columns=None)


def _intervals(
    axis: str,
    names: list[str],
    values: np.ndarray,
    texts: list[str],
    colours: np.ndarray,
    *,
    neutral: float,
) -> go.Figure:
    """A row for each (estimate, low, high), with its name on the left and its text on the right."""
    figure = new_figure(axis, height=90 + 34 * len(names), showlegend=False, margin_t=8)
    for row, ((estimate, low, high), colour) in enumerate(zip(values, colours, strict=True)):
        figure.add_scatter(
            x=[estimate],
            y=[row],
            error_x={"array": [high - estimate], "arrayminus": [estimate - low], "color": colour},
            marker={"color": colour, "size": 10, "symbol": "square"},
            mode="markers",
            hoverinfo="skip",
        )
    figure.add_scatter(
        x=[neutral] * 2,
        y=[-0.5, len(names) - 0.5],
        mode="lines",
        line={"color": GREY, "dash": "dot", "width": 1.5},
        yaxis="y2",
        hoverinfo="skip",
    )
    rows = {"range": [len(names) - 0.5, -0.5], "tickvals": list(range(len(names)))}
    rows |= {"showgrid": False, "zeroline": False, "automargin": True, "fixedrange": True}
    return figure.update_layout(
        xaxis_zeroline=False,
        yaxis={**rows, "ticktext": [plotly_text(name) for name in names]},
        yaxis2={**rows, "ticktext": texts, "overlaying": "y", "side": "right", "tickmode": "array"},
    )
