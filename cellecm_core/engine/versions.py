"""The releases that made a result."""

import platform
from functools import cache
from importlib.metadata import version

from cellecm_core import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "torch", "torch-geometric", "lifelines")


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"cellecm": __version__, "python": platform.python_version(), **libraries}
