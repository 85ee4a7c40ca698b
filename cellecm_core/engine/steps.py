"""A step is a cached function of a study and settings. Pages, commands and reports share them."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, Protocol, Self, TypeVar

from cellecm_core.engine import cache
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.settings import Settings

S = TypeVar("S", bound=Settings)
R = TypeVar("R")
Own = TypeVar("Own", bound=Settings)


class Source(Protocol):
    """What a step works on: a `Study`."""

    def bind(
        self, model: type[Own], settings: Settings | None, keywords: Mapping[str, Any]
    ) -> tuple[Self, Own]: ...


# From a study and the step's settings, a digest of each thing read, under the user's name for it.
Read = Callable[[Any, Any], Mapping[str, str]]
Needs = Iterable["Step[Any, Any]"] | Callable[[Any, Any], Iterable["Step[Any, Any]"]]


class Step(Generic[S, R]):
    """Called as `step(study, settings)` or `step(study, n_edge=7)`.

    The cache key holds the settings that the function declares, what it `reads`, and the versions
    and reads of the steps that it `needs`. Results are shared, so nobody may change one.
    """

    __name__: str

    def __init__(
        self,
        function: Callable[[Any, S], R],
        version: int,
        reads: tuple[Read, ...],
        needs: Needs,
        on_disk: bool,
    ) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.version, self.reads, self.needs, self.on_disk = version, reads, needs, on_disk
        signature = inspect.signature(function, eval_str=True)
        self.settings_type: type[S] = list(signature.parameters.values())[1].annotation
        self.result_type: type[R] = signature.return_annotation

    def lineage(self, study: Source, settings: Settings | None) -> dict["Step[Any, Any]", Settings]:
        """This step and all those under it, each with its own settings."""
        own = self.settings_type.of(settings)
        found: dict[Step[Any, Any], Settings] = {self: own}
        for need in self.needs(study, own) if callable(self.needs) else self.needs:
            found |= {} if need in found else need.lineage(study, own)
        return found

    def basis(
        self, study: Source, settings: Settings | None = None
    ) -> tuple[dict[str, int], dict[str, str]]:
        """The version of each step in the lineage, and the digest of each thing that they read."""
        study, own = study.bind(self.settings_type, settings, {})
        steps = self.lineage(study, own)
        reads = {read: its for one, its in steps.items() for read in one.reads}
        inputs = {name: it for read, its in reads.items() for name, it in read(study, its).items()}
        return {one.__name__: one.version for one in steps}, inputs

    def key(self, study: Source, settings: Settings | None = None) -> str:
        study, own = study.bind(self.settings_type, settings, {})
        return f"{self.__name__}-{digest_of(own.as_json(), self.basis(study, own))}"

    def cached(self, study: Source, settings: Settings | None = None) -> R | None:
        """The result if it is already there; computes nothing."""
        return cache.fetch(cache.entry_path(self.key(study, settings)))

    def keep(self, study: Source, settings: Settings, result: R) -> None:
        """Offers a result that was stored elsewhere to the steps above this one."""
        cache.remember(cache.entry_path(self.key(study, settings)), result)

    def __call__(self, study: Source, settings: Settings | None = None, **changes: Any) -> R:
        study, own = study.bind(self.settings_type, settings, changes)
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
    *, version: int, reads: tuple[Read, ...] = (), needs: Needs = (), on_disk: bool = True
) -> Callable[[Callable[[Any, S], R]], Step[S, R]]:
    """Raise `version` whenever the result changes; the steps above it follow by themselves.

    needs: the steps whose results or methods it uses, or a function of the study and settings
        that gives them.
    on_disk: False suits a result that is quicker to compute than to load.
    """
    return lambda function: Step(function, version, reads, needs, on_disk)
