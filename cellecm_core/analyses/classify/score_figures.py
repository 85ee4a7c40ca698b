"""How well the classifiers did: scores, confusion, ROC, single ROIs and loss curves."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.results import Classification, Unit
from cellecm_core.analyses.features.legends import sizes_text
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, new_figure, square
from cellecm_core.plotting.style import ACCENT, GREY, Style, nth_colour, plotly_text

MODEL_NAMES = {"composition": "Composition", "contacts": "Contacts", "gnn": "GNN"}
MODEL_COLOURS = {"composition": GREY, "contacts": "#e8a917", "gnn": ACCENT}
CHANCE_LINE = {"color": GREY, "width": 1, "dash": "dot"}
_HEIGHT, _SQUARE_HEIGHT = 290, 340


def score_chart(result: Classification, unit: Unit = "ROIs") -> Chart:
    _, metrics = result.scored(unit)
    figure = new_figure("", "Score on held-out subjects", _HEIGHT, scattermode="group")
    for model, rows in metrics.groupby("model", sort=False):
        figure.add_scatter(
            x=rows["metric"].map({"f1": "Macro F1", "auroc": "AUROC"}),
            y=rows["pooled"],
            error_y={
                "array": rows["high"] - rows["pooled"],
                "arrayminus": rows["pooled"] - rows["low"],
                "thickness": 2,
                "width": 0,
            },
            customdata=rows[["low", "high"]],
            hovertemplate="%{y:.2f} (%{customdata[0]:.2f} to %{customdata[1]:.2f})",
            mode="markers+text",
            texttemplate="%{y:.2f}",
            textposition="top center" if metrics["pooled"].min() == 1 else "middle right",
            textfont={"size": 11},
            marker={"size": 11, "color": MODEL_COLOURS[model]},
            name=MODEL_NAMES[model],
            legendgroup=model,
        )
    figure.update_layout(scattergap=0.1, yaxis_range=[0, 1.1], xaxis_showgrid=False)
    caption = (
        "Higher is better, and bars are 95% intervals over subjects; guessing gives AUROC 0.5."
    )
    caption += " Composition includes density." * result.is_calibrated
    if (repeats := result.settings.n_repeats) > 1:
        caption += f" Answers are averaged over {repeats} splits."
    return Chart(
        _titled("GNN and baselines", unit),
        caption,
        figure,
        metrics.round(4),
        basis=held_out_text(result),
        series="model",
    )


def confusion_chart(result: Classification, unit: Unit = "ROIs") -> Chart:
    rows, classes = _gnn_rows(result, unit), list(result.target.classes)
    counts = pd.crosstab(rows["true"], rows["predicted"]).reindex(
        index=classes, columns=classes, fill_value=0
    )
    names = [plotly_text(name) for name in classes]
    figure = new_figure("Predicted", "True", _HEIGHT)
    figure.add_heatmap(
        z=counts.div(counts.sum(axis=1), axis=0).to_numpy(),
        x=names,
        y=names,
        text=counts.to_numpy(),
        texttemplate="%{text}",
        hovertemplate="%{y} called %{x}: %{text} " + unit + " (%{z:.0%})<extra></extra>",
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        showscale=False,
        xgap=3,
        ygap=3,
    )
    figure.update_xaxes(type="category", showgrid=False)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    table = counts.stack().rename(unit.lower()).reset_index()
    caption = f"Numbers are {unit}, and darker is a larger share of the row; the diagonal is right."
    title = _titled("GNN confusion", unit)
    return Chart(title, caption, square(figure), table, basis=held_out_text(result))


def roc_points(inside: np.ndarray, score: np.ndarray) -> pd.DataFrame:
    """The curve's corners, from the highest threshold down."""
    called = score >= np.append(np.inf, np.unique(score)[::-1])[:, None]
    rates = {"false_positive_rate": ~inside, "true_positive_rate": inside}
    return pd.DataFrame({name: called[:, rows].mean(axis=1) for name, rows in rates.items()})


def roc_chart(result: Classification, style: Style, unit: Unit = "ROIs") -> Chart:
    """Each model for two classes; for more, the GNN's curve for each class against the rest."""
    target, (predictions, _) = result.target, result.scored(unit)
    if len(target.classes) == 2:
        positive = target.classes[1]
        curves = [
            (model, positive, name, MODEL_COLOURS[model]) for model, name in MODEL_NAMES.items()
        ]
        title = f"ROC for {target.column} = {positive}"
    else:
        curves = [
            ("gnn", one, one, style.group_colour(target.column, one)) for one in target.classes
        ]
        title = "GNN ROC by class"
    figure = new_figure("False positive rate", "True positive rate", _SQUARE_HEIGHT)
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line=CHANCE_LINE)
    tables = []
    for model, one, name, colour in curves:
        rows = predictions[predictions["model"] == model]
        points = roc_points((rows["true"] == one).to_numpy(), rows[f"p_{one}"].to_numpy())
        x, y = points.to_numpy().T
        label = f"{plotly_text(name)} ({np.trapezoid(y, x):.2f})"
        figure.add_scatter(x=x, y=y, mode="lines", name=label, legendgroup=name, line_color=colour)
        tables.append(points.assign(curve=name, positive=one))
    figure.update_layout(xaxis_range=[-0.02, 1.02], yaxis_range=[-0.02, 1.02])
    caption = f"Of {unit}. The nearer to the top left, the better; the dotted line is guessing."
    caption += " The area under each curve is in brackets."
    table = pd.concat(tables, ignore_index=True)
    return Chart(title, caption, square(figure), table, basis=held_out_text(result), series="curve")


def prediction_chart(result: Classification, style: Style) -> Chart:
    target = result.target
    rows = _gnn_rows(result).sort_values(
        "subject", key=lambda own: own.map(style.subject), kind="stable"
    )
    rows = rows.sort_values("true", kind="stable")
    rois = [plotly_text(style.roi(roi)) for roi in rows["roi"]]
    figure = new_figure(
        "", "Probability", 330, barmode="stack", legend_traceorder="normal", bargap=0.12
    )
    # Names run long and cohorts large, so ROIs are named on hover and grouped by their true class.
    position = np.arange(len(rows)) + pd.factorize(rows["true"])[0]
    for one in target.classes:
        figure.add_bar(
            x=position,
            y=rows[f"p_{one}"],
            customdata=rois,
            hovertemplate="%{customdata}: %{y:.2f}",
            name=plotly_text(one),
            legendgroup=f"p_{one}",
            marker_color=style.group_colour(target.column, one),
        )
    wrong = (rows["true"] != rows["predicted"]).to_numpy()
    figure.add_scatter(
        x=position[wrong],
        y=np.full(wrong.sum(), 1.06),
        customdata=np.array(rois)[wrong],
        hovertemplate="%{customdata}",
        mode="markers",
        marker={"symbol": "x", "color": GREY, "size": 9},
        name="Wrong",
    )
    middles = pd.Series(position).groupby(rows["true"].to_numpy()).mean()
    ticks = [f"ROIs that are {plotly_text(name)}" for name in middles.index]
    figure.update_xaxes(tickvals=middles.to_numpy(), ticktext=ticks, showgrid=False, zeroline=False)
    caption = "Each bar is an ROI, judged by networks that never saw its subject."
    return Chart(
        "The GNN's answer for each ROI",
        caption,
        figure,
        coded_rows(rows, style),
        basis=held_out_text(result),
    )


def calibration_chart(result: Classification) -> Chart:
    """Each class has the same total weight, as it has in the models."""
    rows = _gnn_rows(result)
    answers = pd.DataFrame(
        {
            "confidence": rows[[f"p_{name}" for name in result.target.classes]].max(axis=1),
            "right": rows["true"] == rows["predicted"],
        }
    )
    weight = 1 / rows["true"].map(rows["true"].value_counts())
    bins = pd.qcut(answers["confidence"].rank(), np.clip(len(rows) // 12, 2, 6), duplicates="drop")
    by_bin = weight.groupby(bins.cat.codes)
    table = answers.mul(weight, axis=0).groupby(bins.cat.codes).sum().div(by_bin.sum(), axis=0)
    table["rois"] = by_bin.size()
    figure = new_figure("Probability given to the answer", "Answers that were right", 330)
    figure.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line=CHANCE_LINE)
    figure.add_scatter(
        x=table["confidence"],
        y=table["right"],
        customdata=table["rois"],
        hovertemplate="%{customdata} ROIs at %{x:.0%}: %{y:.0%} right<extra></extra>",
        mode="lines+markers",
        marker={"size": 10, "color": ACCENT},
    )
    figure.update_xaxes(range=[0, 1.04], tickformat=".0%")
    figure.update_yaxes(range=[0, 1.04], tickformat=".0%")
    caption = (
        f"Each point is about {round(table['rois'].mean())} ROIs; on the dotted line, "
        "probabilities mean what they say. They take all classes to be equally common."
    )
    table = table.round(3).rename(columns={"confidence": "probability", "right": "share_right"})
    title = "How far to trust a probability"
    return Chart(title, caption, square(figure), table, basis=held_out_text(result))


def prediction_table(table: pd.DataFrame, title: str, style: Style) -> Chart:
    caption = "Each p_ column is the probability of a class, and the highest is the prediction."
    return Chart(title, caption, None, coded_rows(table, style))


def coded_rows(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    names = {"roi": style.roi, "subject": style.subject}
    coded = {column: table[column].map(name) for column, name in names.items() if column in table}
    return table.assign(**coded).round(3)


def loss_chart(curves: Iterable[Mapping[str, Any]], preset: str) -> Chart:
    """`curves` are the fields of each fold's `LossCurve`."""
    held_out = "Validation" if preset == "paper" else "Held-out"
    loss = "Negative log-likelihood" if preset == "paper" else "Squared error"
    figure = new_figure("Epoch", loss, 330, yaxis_rangemode="tozero")
    rows = []
    for curve in sorted(curves, key=lambda curve: curve["fold"]):
        fold, training, other = curve["fold"], curve["training"], curve["held_out"]
        name = ", ".join(filter(None, [f"Fold {fold}", curve["note"]]))
        for values, dash in ((training, "solid"), (other, "dot")):
            figure.add_scatter(
                y=values,
                mode="lines",
                line={"color": nth_colour(fold - 1), "dash": dash, "width": 2},
                name=name,
                legendgroup=name,
                showlegend=dash == "solid",
            )
        rows += [
            (fold, epoch, *both) for epoch, both in enumerate(zip(training, other, strict=True))
        ]
    use = "decides when to stop" if preset == "paper" else "is only drawn, never learnt from"
    return Chart(
        "Learning curves",
        f"Solid lines are the training subjects. The {held_out.lower()} loss, dotted, {use}.",
        figure.update_layout(showlegend=True),
        pd.DataFrame(rows, columns=["fold", "epoch", "training", held_out.lower()]),
    )


def held_out_text(result: Classification) -> str:
    target = result.target
    sizes = pd.Series(target.subject).groupby(target.truth).nunique()
    subjects = sizes_text(target.column, sizes.rename(dict(enumerate(target.classes))))
    return (
        f"{subjects}; {len(target.rois)} ROIs. {target.n_folds}-fold cross-validation by subject."
    )


def _gnn_rows(result: Classification, unit: Unit = "ROIs") -> pd.DataFrame:
    return result.scored(unit)[0].query("model == 'gnn'")


def _titled(title: str, unit: Unit) -> str:
    return title + ", by subject" * (unit == "subjects")
