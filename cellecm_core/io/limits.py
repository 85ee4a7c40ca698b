"""The largest input that is read. Each limit is checked before the memory is allocated."""

from pathlib import Path

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.memory import memory_bytes

MOST_PIXELS = 2_500_000_000
MOST_CHANNELS = 1_000
MOST_CELLS = 20_000_000
MOST_CELL_TYPES = 1_000
MOST_TABLE_BYTES = 8_000_000_000
MOST_WORKBOOK_BYTES = 500_000_000
MOST_UNPACKED_BYTES = 100_000_000_000
MOST_FILES = 200_000
MOST_STORE_FILES = 2_000_000
MOST_METADATA_BYTES = 100_000_000
MOST_FOCAL_PLANES = 1_000
_ALWAYS_FITS_BYTES = 200_000_000


def refuse_beyond(limit: int, amount: int, what: str, path: Path | str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{path} has {amount:,} {what}; the limit is {limit:,}. {remedy}")


def check_image_size(path: Path, channels: int, shape: tuple[int, int]) -> None:
    refuse_beyond(MOST_PIXELS, shape[0] * shape[1], "pixels a channel", path, "Crop it into ROIs.")
    refuse_beyond(MOST_CHANNELS, channels, "channels", path, "Export the channels you need.")


def check_plane_count(path: Path, planes: int) -> None:
    refuse_beyond(MOST_FOCAL_PLANES, planes, "focal planes", path, "Export a projection.")


def check_cell_count(path: Path | str, rows: int, what: str = "rows") -> None:
    refuse_beyond(MOST_CELLS, rows, what, path, "Split the cohort into several studies.")


def check_memory(path: Path, needed_bytes: int, remedy: str) -> None:
    """For what has to be held in one piece. The rest of the memory is for working on it."""
    if needed_bytes > _ALWAYS_FITS_BYTES and needed_bytes > (whole := memory_bytes()) // 3:
        raise InputError(
            f"{path} needs at least {needed_bytes / 1e9:.1f} GB in one piece, and the limit is a "
            f"third of the {whole / 1e9:.1f} GB of memory that CellECM may use here. {remedy}"
        )
