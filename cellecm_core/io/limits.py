"""The largest input that is read. Each limit is checked before the memory is allocated."""

from pathlib import Path

from cellecm_core.engine.errors import InputError

MOST_PIXELS = 2_500_000_000
MOST_CHANNELS = 1_000
MOST_CELLS = 20_000_000
MOST_CELL_TYPES = 1_000
MOST_TABLE_BYTES = 8_000_000_000
MOST_WORKBOOK_BYTES = 500_000_000
MOST_UNPACKED_BYTES = 100_000_000_000
MOST_FILES = 200_000


def refuse_beyond(limit: int, amount: int, what: str, path: Path | str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{path} has {amount:,} {what}; the limit is {limit:,}. {remedy}")


def check_image_size(path: Path, channels: int, shape: tuple[int, int]) -> None:
    refuse_beyond(MOST_PIXELS, shape[0] * shape[1], "pixels a channel", path, "Crop it into ROIs.")
    refuse_beyond(MOST_CHANNELS, channels, "channels", path, "Export the channels you need.")


def check_cell_count(path: Path | str, rows: int) -> None:
    refuse_beyond(MOST_CELLS, rows, "rows", path, "Split the cohort into several studies.")
