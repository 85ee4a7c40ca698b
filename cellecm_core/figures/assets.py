"""The scripts and styles that pages and reports share."""

from importlib.resources import files


def web_text(*names: str) -> str:
    folder = files("cellecm_core.figures") / "web"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def tissue_script() -> str:
    return web_text("tissue_draw.js", "tissue_viewer.js")
