"""Where CellECM keeps things."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    """What users made: studies, labels, runs and models."""
    return Path(os.environ.get("CELLECM_HOME") or platformdirs.user_data_dir("cellecm")).absolute()


def cache_folder() -> Path:
    """What can be computed again, and may be deleted at any time."""
    if os.environ.get("CELLECM_HOME"):
        return home_folder() / "cache"
    return Path(platformdirs.user_cache_dir("cellecm"))


def app_folder() -> Path:
    """Where app.py, pages/ and the included models are."""
    package = Path(__file__).parents[1]
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent


def models_folder(home: Path | None = None) -> Path:
    return (home or home_folder()) / "models"
