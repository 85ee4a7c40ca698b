"""What the user can say about how their files are read."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.io import roles


class ImportOptions(Settings):
    pixel_size_um: float | None = setting(
        None, "Pixel size", "Side of one pixel.", low=0.001, high=1000, unit="µm", metavar="UM"
    )
    ecm: tuple[str, ...] | None = setting(
        None, "ECM markers", "Channels that show the matrix; else the panel's.", metavar="A,B"
    )
    columns: dict[str, str] = setting(
        {}, "Columns", "Which column plays a role.", flag="--column", metavar="ROLE=NAME"
    )
    cell_table: str = setting(
        "", "Cell table", "Which cell table, where a folder has several.", metavar="PATTERN"
    )
    mask_set: str = setting(
        "", "Masks", "Which masks, where a folder has several sets; or none.", metavar="NAME"
    )
    compartment: str = setting(
        "", "Compartment", "Whose mean intensity to keep; else the whole cell's.", metavar="NAME"
    )
    leave_out: tuple[str, ...] = setting((), "Left out", "ROIs to leave out.", metavar="A,B")
    accept: tuple[Literal["duplicates", "unplaced", "misaligned", "no-cells"], ...] = setting(
        (),
        "Accepted findings",
        "Go on despite these findings: duplicates, unplaced, misaligned, no-cells.",
        metavar="A,B",
    )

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
            name: (*getattr(self, name), *changes.get(name, ())) for name in ("leave_out", "accept")
        }
        return self.corrected({**changes, **added})
