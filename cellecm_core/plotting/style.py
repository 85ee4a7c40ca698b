"""The colours and names that labels keep on every page."""

import colorsys
import html
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from cellecm_core.study import ECM_LABEL, UNTYPED, Study
from cellecm_core.study.codes import ROI, SUBJECT, Codes

# Mid-tones, so that one palette serves light and dark backdrops. After the first few, each colour
# is the one furthest from those before it, for normal sight and the three colour blindnesses.
CELL_COLOURS = (
    *("#d92b3a", "#2f6fed", "#3fd6a0", "#ffb000", "#8a2a8f", "#f4bcff", "#007a6f", "#ff8564"),
    *("#856fa6", "#901643", "#909bff", "#64640b", "#c8de7a", "#9b9b00", "#592cd3", "#bc6485"),
    *("#43a6c8", "#de219b", "#6fe9de", "#59854e", "#904e59", "#ffb1c8", "#ff6485", "#59b14e"),
    *("#e97ad3", "#7a7ad3", "#21596f", "#85372c", "#c8a6f4", "#904ebc"),
)
# Paler than the cells, which are drawn on top of them.
ECM_COLOURS = (
    *("#ecc07e", "#62b0b8", "#9d7fc9", "#b16459", "#bcc8ff", "#90e9c8", "#90a659", "#e99b9b"),
    *("#6f8585", "#dec8de", "#9b7a2c", "#439b7a", "#d39bde", "#c87a9b", "#a6bcbc", "#c8e9a6"),
)
GROUP_COLOURS = (
    *("#2f7fd0", "#e4572e", "#35c4a5", "#7a3596", "#f0bd27", "#006459", "#854300", "#d39bff"),
    *("#b14e7a", "#a6d385", "#649064", "#e99043"),
)
EDGE_COLOURS = {"cell-cell": "#7b8494", "ecm-ecm": "#1fbf9a", "cell-ecm": "#6a2cff"}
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
