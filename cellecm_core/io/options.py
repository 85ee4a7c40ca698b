"""What the user can say about how their files are read."""

from cellecm_core.workflow.settings import Settings, setting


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
