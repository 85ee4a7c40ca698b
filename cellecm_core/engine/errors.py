"""The one error that users are shown without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or settings. The message names the file or value, and the remedy."""


def listing(names: Iterable[object], most: int = 6) -> str:
    """Names for a message: the first few, then how many more there are."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most} more" if len(texts) > most else shown


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
