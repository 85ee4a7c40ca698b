"""The colours and names that labels keep on every page."""

import colorsys
import html
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from cellecm_core.study import ECM_LABEL, UNTYPED, Study
from cellecm_core.study.codes import ROI, SUBJECT, Codes

# Mid-tones, so that one palette serves light and dark backdrops.
CELL_COLOURS = (
    *("#e6194b", "#2f6fed", "#21b84b", "#ff8a00", "#a335e0", "#00c2e0", "#f032c8", "#b5d400"),
    *("#ffd21f", "#008577", "#9a5b24", "#ff9bb5", "#8f9bff", "#a3123f", "#3de8b0", "#6b7d00"),
    *("#4a35b8", "#ff6f59", "#7d8594", "#c98bf0", "#0a6a9c", "#c98a4b", "#1d7a2b", "#8c3a86"),
    *("#8ef06a", "#c23a00", "#a8d4ff", "#b38f00", "#d1508a", "#5b5bff"),
)
# Paler than the cells, which are drawn on top of them.
ECM_COLOURS = (
    *("#e8b26a", "#6fb7b7", "#b592d0", "#e58f8f", "#9cc277", "#7f9fd6", "#d6cf7a", "#b98a6e"),
    *("#e3a8d3", "#5f9478", "#a9b4bd", "#8a6f9e", "#a39a55", "#a5e0cf", "#a86478", "#55829c"),
)
GROUP_COLOURS = (
    *("#3b82c4", "#e4572e", "#2ca58d", "#9d5cc2", "#e8a917", "#d4589a", "#7a9a2e", "#8d6e63"),
    *("#4cc3e0", "#5c5fc9", "#a83246", "#7d8594"),
)
EDGE_COLOURS = {"cell-cell": "#7b8494", "ecm-ecm": "#3f9c9c", "cell-ecm": "#e8590c"}
EDGE_NAMES = {"cell-cell": "Cell-cell", "ecm-ecm": "ECM-ECM", "cell-ecm": "Cell-ECM"}
ACCENT = "#0e8a94"
UNTYPED_COLOUR = "#5aa9e6"
GREY = "#98a0ab"


def nth_colour(index: int, palette: tuple[str, ...] = GROUP_COLOURS) -> str:
    """Past the end of the palette, hues advance by the golden angle and so never repeat."""
    if index < len(palette):
        return palette[index]
    rgb = colorsys.hls_to_rgb(index * 0.618034 % 1, (0.38, 0.52, 0.68)[index % 3], 0.62)
    return "#" + "".join(f"{round(255 * part):02x}" for part in rgb)


def plotly_text(text: object) -> str:
    """Plotly reads HTML tags in every label, and `%{}` in templates; users' text must stay text."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


@dataclass(frozen=True)
class Style:
    """Figures get every label, ROI and subject name from here, so that a report can code them.

    names: what the user calls a label, such as an ECM cluster or a niche.
    same_tissue: False for a run that was made from other data, whose results cannot be laid over
        this study's cells.
    """

    study: Study
    names: Mapping[str, str] = field(default_factory=dict)
    coded: bool = False
    same_tissue: bool = True
    codes: Codes = field(default_factory=Codes)

    def with_names(self, names: Mapping[str, str]) -> Self:
        return replace(self, names={**self.names, **names})

    def colour(self, label: str) -> str:
        """Of a cell type, a group of them, or an ECM cluster."""
        if ECM_LABEL.fullmatch(label):
            return nth_colour(int(label.removeprefix("ECM-")) - 1, ECM_COLOURS)
        types = self.study.all_types or self.study.cell_types
        label = self.study.type_groups.get(label, (label,))[0]
        if label == UNTYPED:
            return UNTYPED_COLOUR
        return nth_colour(types.index(label), CELL_COLOURS) if label in types else GREY

    def group_colour(self, column: str, value: str) -> str:
        """Of a condition: one value of a sample column."""
        design = self.study.design
        # An earlier run may have compared a column that is gone.
        values = design.levels(column) if column in design.rows else ()
        return nth_colour(values.index(value)) if value in values else GREY

    def name(self, label: str) -> str:
        return f"{label} {self.names[label]}" if self.names.get(label) else label

    def text(self, label: str) -> str:
        """`name`, made safe for Plotly."""
        return plotly_text(self.name(label))

    def roi(self, roi: str) -> str:
        return self.codes.of(ROI, roi) if self.coded else roi

    def subject(self, subject: str) -> str:
        return self.codes.of(SUBJECT, subject) if self.coded else subject


def condition_name(column: str, value: str) -> str:
    """A value such as 1 or yes means little without its column."""
    return f"{column} {value}" if len(value) <= 3 else value
