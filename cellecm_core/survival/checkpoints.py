"""Parts of a step that are cached on their own, so that an interrupted job resumes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from cellecm_core.digests import array_digest, digest_of
from cellecm_core.workflow import cache

Part = TypeVar("Part")

# Raise this whenever training or the curves' statistics change.
_VERSION = 2


def checkpoint(name: str, inputs: tuple[object, ...], compute: Callable[[], Part]) -> Part:
    """`inputs` are arrays, and values whose repr is complete; they must determine the result."""
    identity = [array_digest(one) if isinstance(one, np.ndarray) else repr(one) for one in inputs]
    return cache.fetch_or_compute(f"{name}-{digest_of(_VERSION, identity)}", compute)
