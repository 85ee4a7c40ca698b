"""A workspace and cache for one measurement, so that it never reads or fills the user's."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_home():
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLECM_HOME"] = home
        yield Path(home)
