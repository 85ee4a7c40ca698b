"""Arrays of a cohort that would not fit in memory together, such as each slide's patches."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cellecm_core.engine import cache
from cellecm_core.engine.atomic import replacing

LARGE_BYTES = 30_000_000


def put_away(array: np.ndarray) -> np.ndarray | cache.ArrayFile:
    """A large array goes into a file of the cache, if there is room for it."""
    if array.nbytes < LARGE_BYTES:
        return array
    path = cache.entry_path(uuid.uuid4().hex).with_suffix(cache.ARRAY_SUFFIX)
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.save(file, array)
    except OSError:
        return array
    return cache.ArrayFile(path, path.stat().st_size)


@dataclass(frozen=True, eq=False)
class Shelf(Mapping[str, np.ndarray]):
    """What was `put_away`, by ROI. A file is mapped for as long as its array is in use."""

    held: dict[str, np.ndarray | cache.ArrayFile]

    def __getitem__(self, roi: str) -> np.ndarray:
        one = self.held[roi]
        return one if isinstance(one, np.ndarray) else one.mapped()

    def __contains__(self, roi: object) -> bool:
        return roi in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)

    def __reduce__(self) -> tuple[type["Shelf"], tuple[dict[str, np.ndarray]]]:
        """A cluster's worker may not see this machine's cache, so the arrays themselves travel."""
        return Shelf, (dict(self),)

    def discard(self) -> None:
        """Frees the disk at once. Only for arrays that are no part of a step's result."""
        for one in self.held.values():
            if isinstance(one, cache.ArrayFile):
                with suppress(OSError):
                    one.path.unlink()


def are_large(arrays: Mapping[str, np.ndarray]) -> list[bool]:
    """As `map_tasks` takes it for `alone`."""
    return [one.nbytes >= LARGE_BYTES for one in arrays.values()]
