"""The silhouette map, with a thumbnail of the matrix in each of its cells."""

import numpy as np
from PIL import Image, ImageColor

from cellecm_core.analyses.silhouettes.grid import CLUSTER_COUNTS, PATCH_SIZES_UM, SilhouetteMap
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, label_axis, new_figure
from cellecm_core.plotting.heatmaps import click_targets, outline
from cellecm_core.plotting.pictures import data_url
from cellecm_core.plotting.style import Style

_THUMBNAIL_PX = 200


def silhouette_map_chart(
    result: SilhouetteMap, style: Style, chosen: tuple[float, int] | None = None
) -> Chart:
    """`chosen` is the (P_size, K_ECM) to outline."""
    table = result.table
    scores = table["silhouette"].to_numpy()
    y, x = np.divmod(np.arange(len(table)), len(CLUSTER_COUNTS))
    best, middle = (
        np.nan_to_num(scores, nan=-2).argmax(),
        table["silhouette"].agg(["min", "max"]).mean(),
    )
    figure = new_figure("K_ECM", "P_size", 610, margin_t=8, showlegend=False, hoverdistance=200)
    figure.add_heatmap(
        z=scores.reshape(len(PATCH_SIZES_UM), -1),
        colorscale=SEQUENTIAL,
        xgap=4,
        ygap=4,
        hoverinfo="skip",
        colorbar={
            "title": {"text": "Silhouette", "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
        },
    )
    texts = [f"{score:.2f}".replace("nan", "–") for score in scores]
    texts[best] = f"<b>★ {texts[best]}</b>"
    figure.add_scatter(
        x=x,
        y=y + 0.39,
        mode="text",
        text=texts,
        textfont={"color": np.where(scores > middle, "#fff", "#1c2430").tolist()},
        hoverinfo="skip",
    )
    hover = [
        f"P_size {row.patch_size_um:g} µm, K_ECM {row.k_ecm}<br>Silhouette {row.silhouette:.3f}"
        for row in table.itertuples()
    ]
    figure.add_trace(click_targets(x, y, hover))
    placing = {"xref": "x", "yref": "y", "xanchor": "center", "sizex": 0.88, "sizey": 0.73}
    figure.layout.images = [
        {"source": _thumbnail(numbers, style), "x": column, "y": row - 0.44, **placing}
        for numbers, column, row in zip(result.thumbnails, x, y, strict=True)
    ]
    if chosen and chosen[0] in PATCH_SIZES_UM and chosen[1] in CLUSTER_COUNTS:
        figure.add_shape(outline(CLUSTER_COUNTS.index(chosen[1]), PATCH_SIZES_UM.index(chosen[0])))
    figure.update_xaxes(label_axis([str(k) for k in CLUSTER_COUNTS]))
    figure.update_yaxes(label_axis([f"{size:g} µm" for size in PATCH_SIZES_UM]))
    figure.update_yaxes(range=[len(PATCH_SIZES_UM) - 0.5, -0.5])
    return Chart(
        "How distinct the ECM clusters are",
        f"Darker frames mean better separated clusters, fitted on {len(result.rois)} of the ROIs; "
        f"thumbnails show the middle of {style.roi(result.shown_roi)}. The silhouette favours few "
        f"clusters, so check that the anatomy is there too.{result.sampling}",
        figure,
        table,
    )


def map_silhouettes_figures(result: SilhouetteMap, style: Style) -> list[Chart]:
    return [silhouette_map_chart(result, style)]


def map_silhouettes_methods(result: SilhouetteMap) -> str:
    sizes = ", ".join(f"{size:g}" for size in PATCH_SIZES_UM)
    return (
        f"ECM patches of {sizes} µm from {len(result.rois)} ROIs were clustered by k-means into "
        f"{CLUSTER_COUNTS[0]} to {CLUSTER_COUNTS[-1]} clusters, and each clustering was scored by "
        f"its mean silhouette on a random sample of patches.{result.sampling}"
    )


def _thumbnail(numbers: np.ndarray, style: Style) -> str:
    colours = ["#ffffff", *(style.colour(f"ECM-{n}") for n in range(1, int(numbers.max()) + 1))]
    image = Image.fromarray(numbers).resize((_THUMBNAIL_PX,) * 2, Image.Resampling.NEAREST)
    image.putpalette([part for colour in colours for part in ImageColor.getrgb(colour)])
    return data_url(image, "PNG")
