"""Where CellECM keeps things. Only their owner can enter these folders."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

_PRIVATE = ("studies", "models", "users", "cache", "codes")
_OWN = (*_PRIVATE, "queue", "unpacking", "secret", "proxy-secret")


def home_folder() -> Path:
    """What users made: studies, labels, runs and models."""
    home = Path(os.environ.get("CELLECM_HOME") or platformdirs.user_data_dir("cellecm")).absolute()
    with suppress(OSError):  # Whatever then needs to write says so.
        home.mkdir(0o700, parents=True, exist_ok=True)
        if home.stat().st_mode & 0o077:
            # CELLECM_HOME may name a folder that also serves for other things.
            is_shared = any(path.name not in _OWN for path in home.glob("[!.]*"))
            for folder in [home / name for name in _PRIVATE] if is_shared else [home]:
                _make_private(folder)
    return home


def cache_folder() -> Path:
    """What can be computed again, and may be deleted at any time."""
    is_set = os.environ.get("CELLECM_HOME")
    folder = home_folder() / "cache" if is_set else Path(platformdirs.user_cache_dir("cellecm"))
    with suppress(OSError):
        _make_private(folder)
    return folder


def app_folder() -> Path:
    """Where app.py, pages/ and the included models are."""
    package = Path(__file__).parents[1]
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent


def models_folder(home: Path | None = None) -> Path:
    return (home or home_folder()) / "models"


def place_compiled_kernels() -> None:
    """numba keeps them beside the source, and fails where it finds no folder to write to."""
    if os.access(Path(__file__).parent, os.W_OK) or os.environ.get("NUMBA_CACHE_DIR"):
        return
    folder = cache_folder() if os.access(cache_folder(), os.W_OK) else _temporary_folder()
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    if config := sys.modules.get("numba.core.config"):
        config.reload_config()


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="cellecm-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _make_private(folder: Path) -> None:
    """Windows has no such modes; there, a user's own folders are private already."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if os.name == "posix" and folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
