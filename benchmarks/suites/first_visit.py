"""Each page's first visit on the demo, from source files that nothing has compiled yet."""

import os
import shutil
import sys
import time
from unittest.mock import patch

from app import PAGES
from benchmarks.harness import ROOT, released_source, run_process
from tests.support import dashboard

HEADER = "| Seconds | After the set-up | Without it, at once | 0.1.0 | Target |"
# How long a user looks at a page before the next.
PAUSE_S = 1


def measure(bench):
    with dashboard.chromium() as browser, patch.dict(os.environ, CELLECM_PREPARE="1"):
        for name in ("PYTHONDONTWRITEBYTECODE", "NUMBA_CACHE_DIR"):
            os.environ.pop(name, None)
        ours = _visits(bench, browser, ROOT, prepare=True)
        others = [_visits(bench, browser, source) for source in (ROOT, released_source())]
    for work, seconds in ours.items():
        beside = " | ".join(f"{one[work]:.2f}" if work in one else "" for one in others)
        target = "under 2 s" * (work.lower() in PAGES)
        yield f"| {work} | {seconds:.2f} | {beside} | {target} |"


def _visits(bench, browser, source, prepare=False):
    times = {}
    with bench.cold() as home:
        checkout, compiled = home / "checkout", shutil.ignore_patterns("__pycache__")
        for name in ("cellecm_core", "pages", "models", ".streamlit"):
            shutil.copytree(source / name, checkout / name, ignore=compiled)
        shutil.copy(source / "app.py", checkout)
        words = [sys.executable, "-m", "cellecm_core", "prepare"]
        if prepare:
            times["`cellecm prepare`"] = run_process(words, checkout).seconds
        started = time.perf_counter()
        with dashboard.serving(home, cwd=checkout) as address:
            times["Starting the server"] = time.perf_counter() - started
            tab = dashboard.new_tab(browser)
            started = time.perf_counter()
            tab.goto(address)
            dashboard.wait_until_shown(tab)
            times["Data"] = time.perf_counter() - started
            for page in (one.title() for one in PAGES[1:] if _has_page(source, one)):
                tab.wait_for_timeout(1000 * PAUSE_S)
                times[page] = dashboard.seconds_to_open(tab, page)
            tab.close()
        if source == ROOT:
            run_process(words, checkout)  # Waits for the one in the background.
    return times


def _has_page(source, name):
    return (source / "pages" / f"{name}.py").exists()
