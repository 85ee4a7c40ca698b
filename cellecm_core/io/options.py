"""What the user can say about how their files are read."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import field_validator

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.io import roles

Finding = Literal[
    "duplicates", "unplaced", "misaligned", "no-cells", "no-subject", "merged-cells", "guesses"
]


class ImportOptions(Settings):
    pixel_size_um: float | None = setting(
        None, "Pixel size", "Side of one pixel.", low=0.001, high=1000, unit="µm", metavar="UM"
    )
    ecm: tuple[str, ...] | None = setting(
        None, "ECM markers", "Channels that show the matrix; else the panel's.", metavar="A,B"
    )
    columns: dict[str, str] = setting(
        {},
        "Columns",
        "Which column plays a role; A+B joins two.",
        flag="--column",
        metavar="ROLE=NAME",
    )
    cell_table: str = setting(
        "", "Cell table", "Which cell table, where a folder has several.", metavar="PATTERN"
    )
    mask_set: str = setting(
        "", "Masks", "Which masks, where a folder has several sets; or none.", metavar="NAME"
    )
    image: str = setting(
        "", "Image", "Which image, where a SpatialData store has several.", metavar="PATTERN"
    )
    focal_plane: str = setting(
        "",
        "Focal plane",
        "Of a stack: a projection (max or mean), the middle plane, or a plane's number from 1.",
        metavar="WHICH",
    )
    time_point: str = setting("", "Time point", "Of a time series, from 1.", metavar="N")
    compartment: str = setting(
        "", "Compartment", "Whose mean intensity to keep; else the whole cell's.", metavar="NAME"
    )
    leave_out: tuple[str, ...] = setting((), "Left out", "ROIs to leave out.", metavar="A,B")
    region_files: bool = setting(True, "Files of regions", "Reads GeoJSON and label images.")
    rois_from: str = setting(
        "",
        "ROIs from regions",
        "Makes an ROI of each region of this class; else of each TMA core; or none.",
        metavar="CLASS",
    )
    sheets: tuple[str, ...] = setting(
        (),
        "Sheets",
        "The tab of a workbook, or the one of two rival files, to read. May be repeated.",
        flag="--sheet",
        metavar="NAME",
        repeated=True,
    )
    missing: tuple[str, ...] = setting(
        (),
        "Missing values",
        "Further values of the sheets that mean no value, such as age=999. May be repeated.",
        metavar="[COLUMN=]A,B",
        repeated=True,
    )
    channel_names: Literal["ask", "images", "panel"] = setting(
        "ask", "Channel names", "Which are right, where the images and the panel disagree."
    )
    id_offset: int = setting(
        0, "Id offset", "Added to the tables' cell ids to give the masks' labels.", low=-1, high=1
    )
    accept: tuple[Finding, ...] = setting(
        (),
        "Accepted findings",
        f"Go on despite these findings: {', '.join(get_args(Finding))}.",
        metavar="A,B",
    )

    @field_validator("focal_plane", "time_point", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> str:
        return str(value).strip().lower()

    def corrected(self, changes: Mapping[str, Any]) -> Self:
        """These options with `changes`. A column's role is added to the roles given earlier."""
        merged = roles.given_roles(
            roles.given_roles(self.columns) | roles.given_roles(changes.get("columns", {}))
        )
        columns = {role: name or roles.NONE for role, name in merged.items()}
        return self.but(**{**changes, "columns": columns})

    def fixed(self, changes: Mapping[str, Any]) -> Self:
        """These options with a fix from the input check, which adds to earlier ones."""
        added = {
            name: tuple(dict.fromkeys([*getattr(self, name), *changes.get(name, ())]))
            for name in ("leave_out", "accept", "sheets", "missing")
        }
        return self.corrected({**changes, **added})
