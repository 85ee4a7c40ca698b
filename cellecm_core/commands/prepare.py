"""`cellecm prepare`: the work that would otherwise delay each page's first visit."""

import argparse
import compileall
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cellecm_core.engine.digests import digest_of, file_stamp
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import cache_folder

_PACKAGE = Path(__file__).parents[1]


class Prepare:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--background", action="store_true", help="yield to other work")

    def execute(self, arguments: argparse.Namespace) -> None:
        if arguments.background and hasattr(os, "nice"):
            os.nice(10)
        with FileLock(cache_folder() / "prepared.lock"):
            if not is_prepared():
                print("Compiling, and working through the demos. This takes about a minute, once.")
                compileall.compile_dir(_PACKAGE, quiet=2)
                _work_through_demos()
                _compile_for_other_images()
                (cache_folder() / "prepared").write_text(_installation())


def is_prepared() -> bool:
    stamp = cache_folder() / "prepared"
    return stamp.is_file() and stamp.read_text() == _installation()


def prepare_in_background() -> None:
    """In a process of its own, since numba holds the GIL while it compiles."""
    if os.environ.get("CELLECM_PREPARE") != "0" and not is_prepared():
        words = [sys.executable, "-m", "cellecm_core", "prepare", "--background"]
        subprocess.Popen(words, cwd=_PACKAGE.parent, stdout=subprocess.DEVNULL)


def _installation() -> str:
    """numba compiles again after any change to a kernel's file, to Python or to itself."""
    from importlib.metadata import version

    sources = [(str(path), file_stamp(path)[:2]) for path in sorted(_PACKAGE.rglob("*.py"))]
    return digest_of(sources, sys.version, version("numba"))


def _work_through_demos() -> None:
    """Running the analyses compiles just what they call, and leaves their results in the cache."""
    from cellecm_core.analyses import registry
    from cellecm_core.analyses.niches.count import score_niche_counts
    from cellecm_core.analyses.recovery.recover import recover_regions
    from cellecm_core.analyses.survival.settings import WindowSettings
    from cellecm_core.analyses.survival.tissue_figures import roi_windows
    from cellecm_core.simulate.catalogue import simulate_study
    from cellecm_core.workspace.demos import DEMOS, demo_files
    from cellecm_core.workspace.results import ready_result
    from cellecm_core.workspace.store import Workspace
    from cellecm_core.workspace.studies import load_study

    for name in DEMOS:
        study = load_study(demo_files(Workspace.default(), name))
        for analysis in registry.analyses():
            with suppress(InputError):  # It needs something that this demo lacks.
                ready_result(None, analysis, study, analysis.settings_type())
        # What the Niches and the Survival page show besides their analyses.
        if name == "demo":
            score_niche_counts(study)
        roi_windows(study, WindowSettings(), study.rois[0]).graphs.batch([0])
    recover_regions(simulate_study("four-regions"))


def _compile_for_other_images() -> None:
    """The demo's pixels have 8 bits, and the kernels that read pixels are compiled by type."""
    import numpy as np

    from cellecm_core.graph.pixels import block_sums, without_hot_pixels

    for dtype in (np.uint16, np.float32, np.float64):
        block_sums(without_hot_pixels(np.arange(64, dtype=dtype).reshape(8, 8)), 4)


COMMAND = Prepare()
