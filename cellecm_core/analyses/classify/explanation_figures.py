"""What the GNN looked at: edges on the tissue, edge types, and checks of the explanation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.edge_types import discounted
from cellecm_core.analyses.classify.inputs import ModelGraphs
from cellecm_core.analyses.classify.results import DELETED_SHARE, MOST_KEPT_EDGES, Classification
from cellecm_core.analyses.classify.score_figures import held_out_text
from cellecm_core.graph.edge_types import edge_type_codes
from cellecm_core.graph.model import RoiGraph
from cellecm_core.plotting.chart import DIVERGING, Chart, new_figure
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import Links, Panel, TissueView, graph_panel, label_marks

FOR_COLOUR, AGAINST_COLOUR = "#f0203c", "#2f8cff"
DEFAULT_TOP_SHARE = 0.05
_TOP_TYPES = 8
_AGREEING_R = 0.5


def explanation_panel(
    result: Classification,
    graph: RoiGraph,
    style: Style,
    top_share: float,
    discount: bool = True,
    beneath: Sequence[Links] = (),
) -> Panel:
    explanation = result.explanation(graph.roi)
    values, n_edges = explanation.attributions, explanation.type_edges.sum()
    pairs = graph.pairs() if explanation.pairs is None else explanation.pairs
    if discount:
        usual = result.usual_attributions[result.target.rois.index(graph.roi)]
        values = discounted(values, usual[edge_type_codes(graph.label, pairs)])
    top = np.argsort(-np.abs(values))[: max(1, round(top_share * n_edges))]
    names = np.array([style.name(label) for label in graph.labels], object)

    def layer(name: str, colour: str, edges: np.ndarray) -> Links:
        first, second = names[graph.label[pairs[edges]]].T
        columns = {"label": first, "to_label": second, "attribution": values[edges]}
        return Links(name, colour, pairs[edges], 2.6, 0.95, on_top=True, values=columns)

    links = [
        layer("Against the answer", AGAINST_COLOUR, top[values[top] < 0]),
        layer("For the answer", FOR_COLOUR, top[values[top] > 0]),
    ]
    faded = label_marks(graph, style, opacity=0.3)
    touched = np.bincount(pairs[top].ravel(), minlength=graph.n_nodes) > 0
    bright = [
        replace(one, name="", nodes=one.nodes[touched[one.nodes]], opacity=1) for one in faded
    ]
    details = {}
    if explanation.pairs is None:
        by_node = np.bincount(pairs.ravel(), values.repeat(2), graph.n_nodes)
        details = {"Attribution of its edges": by_node}
    panel = graph_panel(graph, style, [*faded, *bright], [*beneath, *links], None, details)
    truth, answer = result.target.class_of(graph.roi), result.target.classes[explanation.predicted]
    outcome = "rightly called" if truth == answer else f"{truth}, wrongly called"
    return replace(panel, title=f"{style.roi(graph.roi)} · {outcome} {answer}")


def explanation_view(
    result: Classification,
    style: Style,
    rois: Sequence[str],
    top_share: float = DEFAULT_TOP_SHARE,
    discount: bool = True,
) -> TissueView:
    source, own = ModelGraphs.of(style.study, result.settings), [*map(result.explanation, rois)]
    graphs = [
        source.graph(roi) if one.pairs is None else source.nodes(roi)
        for roi, one in zip(rois, own, strict=True)
    ]
    limits = ""
    if any(one.type_edges.sum() > len(one.attributions) for one in own):
        limits = f" Of a slide's edges, only the {MOST_KEPT_EDGES:,} strongest are kept."
    if result.sampled_shares and result.settings.preset == "paper":
        limits += " In a large ROI, only the sampled tiles are explained."
    beyond = " beyond what their type gets in other classes" * discount
    return TissueView(
        "The contacts that drove the answer",
        f"The {100 * top_share:g}% of edges with the largest attribution{beyond}: red ones speak "
        f"for the GNN's answer, and blue ones against it.{limits}{caution(result)}",
        [explanation_panel(result, graph, style, top_share, discount) for graph in graphs],
    )


def caution(result: Classification) -> str:
    if not result.informative:
        return " The GNN did not clearly beat chance, so this may be noise."
    agreed = result.agreement["correlation"].mean() > _AGREEING_R
    return "" if agreed else " The folds agree little, so take this as a lead."


def roi_types_chart(result: Classification, roi: str, style: Style) -> Chart:
    rows = result.roi_edge_types[result.roi_edge_types["roi"] == roi]
    title = f"Top edge types in {style.roi(roi)}"
    answer = result.target.classes[result.explanation(roi).predicted]
    return _types_chart(result, rows.assign(roi=style.roi(roi)), title, answer, style)


def condition_types_chart(result: Classification, condition: str, style: Style) -> Chart:
    rows = result.edge_types[result.edge_types["condition"] == condition]
    title = f"Top edge types for {result.target.column} = {condition}"
    return _types_chart(
        result, rows, title, condition, style, result.edge_types["attribution"].max()
    )


def _types_chart(
    result: Classification,
    rows: pd.DataFrame,
    title: str,
    towards: str,
    style: Style,
    widest: float = 0,
) -> Chart:
    """`widest` gives several charts one scale."""
    top = rows[rows["attribution"] > 0].head(_TOP_TYPES)
    names = [
        " – ".join(
            f"<span style='color:{style.colour(end)}'>●</span> {style.text(end)}" for end in ends
        )
        for ends in zip(top["label_a"], top["label_b"], strict=True)
    ]
    figure = new_figure("Attribution per edge", "", 270, margin_t=6, xaxis_exponentformat="none")
    figure.add_bar(
        x=top["attribution"],
        y=names,
        orientation="h",
        customdata=top["edges"],
        hovertemplate="%{x:.2g} per edge, %{customdata:,.0f} edges per ROI<extra></extra>",
        marker_color=style.group_colour(result.target.column, towards),
    )
    figure.update_yaxes(type="category", showgrid=False, range=[_TOP_TYPES - 0.5, -0.5])
    figure.update_xaxes(nticks=4, range=[0, 1.05 * widest] if widest > 0 else None)
    caption = f"The longer the bar, the more each such edge says '{towards}' and not another class."
    return Chart(title, caption + caution(result), figure, top, basis=held_out_text(result))


def agreement_chart(result: Classification) -> Chart:
    pairs, n_folds = result.agreement, result.target.n_folds
    matrix = np.full((n_folds, n_folds), np.nan)
    matrix[pairs["fold_b"] - 1, pairs["fold_a"] - 1] = pairs["correlation"]
    names = [f"Fold {number + 1}" for number in range(n_folds)]
    figure = new_figure(height=240, margin_t=6)
    figure.add_heatmap(
        z=matrix[1:, :-1],
        x=names[:-1],
        y=names[1:],
        zmin=-1,
        zmax=1,
        colorscale=DIVERGING,
        texttemplate="%{z:.2f}",
        hovertemplate="%{x} and %{y}: %{z:.2f}<extra></extra>",
        hoverongaps=False,
        colorbar={"title": {"text": "Correlation", "side": "right"}, "thickness": 12},
        xgap=3,
        ygap=3,
    )
    figure.update_xaxes(showgrid=False).update_yaxes(showgrid=False, autorange="reversed")
    caption = "Near 1, two networks scored the edge types alike on different subjects."
    return Chart(
        "Agreement between folds", caption, figure, pairs.round(3), basis=held_out_text(result)
    )


def checks_table(result: Classification) -> Chart:
    checks = result.checks
    error, hurts = checks["completeness_error"], checks["drop_top"] > checks["drop_random"]
    likeness = pd.Series([fold.randomised_correlation for fold in result.folds]).abs().mean()
    agreement = result.agreement["correlation"].mean()
    rows = [
        (
            "Attributions sum to the change in output",
            f"within {error.max():.1%}",
            error.max() < 0.05,
        ),
        (
            f"Deleting the top {DELETED_SHARE:.0%} of edges hurts more than random ones",
            f"in {hurts.sum()} of {len(hurts)} ROIs",
            hurts.mean() >= 0.9,
        ),
        ("Randomised weights change them", f"mean |r| {likeness:.2f}", likeness < 0.8),
        ("Folds agree on the edge types", f"mean r {agreement:.2f}", agreement > _AGREEING_R),
    ]
    table = pd.DataFrame(rows, columns=["Check", "Found", "Holds"])
    table["Holds"] = np.where(table["Holds"], "Yes", "No")
    caption = "Where a check does not hold, treat the explanation as a lead and not as a finding."
    return Chart("Can the explanation be trusted?", caption, None, table)
