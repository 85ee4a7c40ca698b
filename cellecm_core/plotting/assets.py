"""The scripts and styles that pages and reports share."""

from importlib.resources import files


def web_text(*names: str) -> str:
    folder = files("cellecm_core.plotting") / "web"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def tissue_script() -> str:
    return web_text("tissue_data.js", "tissue_draw.js", "tissue_legend.js", "tissue_viewer.js")


def figure_script() -> str:
    """Draws, presents and downloads portable figures. Charts also need `plotly_script`."""
    return tissue_script() + web_text(
        "looks.js", "chart_sheet.js", "tissue_sheet.js", "downloads.js", "slides.js"
    )


def figure_styles() -> str:
    return web_text("tissue.css", "figures.css")


def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()
