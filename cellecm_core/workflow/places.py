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
