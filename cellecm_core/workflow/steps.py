"""A step is a cached function of a study and settings. Pages, commands and reports share them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from cellecm_core.digests import digest_of
from cellecm_core.study import STUDY_PARTS, Study, StudyPart
from cellecm_core.workflow import cache
from cellecm_core.workflow.settings import Settings

S = TypeVar("S", bound=Settings)
R = TypeVar("R")


class Step(Generic[S, R]):
    """Called as `step(study, settings)` or `step(study, n_edge=7)`.

    Only the settings that the function declares, and the parts of the study that it `reads`, enter
    the cache key: a distance slider never invalidates the clusters. Results are shared between
    callers, so nobody may change one.
    """

    __name__: str

    def __init__(
        self,
        function: Callable[[Study, S], R],
        version: int,
        reads: tuple[StudyPart, ...],
        on_disk: bool,
    ) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.version = version
        self.reads = reads
        self.on_disk = on_disk
        parameters = inspect.signature(function, eval_str=True).parameters
        self.settings_type: type[S] = list(parameters.values())[1].annotation

    def key(self, study: Study, settings: Settings | None = None) -> str:
        own = self.settings_type.of(settings).model_dump(mode="json")
        inputs = [study.digest(part) for part in self.reads]
        return f"{self.__name__}-{digest_of(self.version, own, inputs)}"

    def cached(self, study: Study, settings: Settings | None = None) -> R | None:
        """The result if it is already there; computes nothing."""
        return cache.fetch(cache.entry_path(self.key(study, settings)))

    def __call__(self, study: Study, settings: Settings | None = None, **changes: Any) -> R:
        own = self.settings_type.of(settings, **changes)
        key = self.key(study, own)
        path = cache.entry_path(key)
        result = cache.fetch(path)
        if result is None:
            result = self.function(study, own)
            # A file that changed while it was read must not be filed under its old digest.
            if self.key(study, own) == key:
                (cache.store if self.on_disk else cache.remember)(path, result)
        return result


def step(
    *,
    version: int,
    reads: tuple[StudyPart, ...] = STUDY_PARTS,
    on_disk: bool = True,
) -> Callable[[Callable[[Study, S], R]], Step[S, R]]:
    """Raise `version` whenever the result changes, and that of every step built on this one.

    `on_disk=False` suits a result that is quicker to compute than to load.
    """
    return lambda function: Step(function, version, reads, on_disk)
