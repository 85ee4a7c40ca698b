"""Changing the comparison or a covariate in the browser, and the engine on a large table."""

import time

import numpy as np
import pandas as pd

from benchmarks.harness import Row, seconds
from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.features.table import Features
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.stored_settings import SETTINGS
from cellecm_core.workspace.studies import load_study, save_study
from tests.support import dashboard

FEATURES = 5000
# The menu's box, the option to choose, and words that the page then shows.
CHANGES = {
    "a covariate": ("Covariates", "tma", "adjusted for tma"),
    "the comparison": ("Compare by", "immune_pattern", "DII against CLR"),
}


def measure(bench):
    folder = bench.real_data / "crc_codex"
    study = load_study(folder, by="immune_pattern", covariates=["tma"])
    rng, shape = np.random.default_rng(bench.seed), (FEATURES, len(study.rois))
    families = rng.choice(["share", "contact", "marker", "fibre"], FEATURES)
    keys = pd.DataFrame({"family": families, "feature": np.arange(FEATURES).astype(str)})
    sizes = rng.poisson(30, shape) * (rng.random(shape) > 0.3)
    features = Features.of_counts(keys, study.rois, rng.poisson(sizes / 5), sizes)
    took = seconds(lambda: compare_conditions(study, features))
    yield Row("5,000 features of 140 ROIs, with a covariate", took, target="under 0.5 s")

    with bench.cold() as home, dashboard.chromium() as browser:
        saved = save_study(Workspace(home), folder, ImportOptions())
        with dashboard.serving(home) as address:
            tab = dashboard.new_tab(browser)
            for page in ("interactions", "niches"):
                for change, (box, option, words) in CHANGES.items():
                    by = "tma" if box == "Compare by" else "immune_pattern"
                    start = {"design.by": by, "design.covariates": []}
                    saved.update(SETTINGS, start | {"interactions.permutations": 100})
                    tab.goto(f"{address}/{page}?study={saved.id}")
                    took = _repaint(tab, box, option, words)
                    yield Row(f"{page.title()}, crc_codex: {change}", took, target="under 0.5 s")


def _repaint(tab, box, option, words):
    tab.wait_for_selector("canvas[data-paints]")
    dashboard.settle(tab)
    tab.locator(".st-key-comparison-menu button").first.click()
    tab.get_by_test_id("stPopoverBody").get_by_role("combobox", name=box).click()
    choice = tab.get_by_role("option", name=option, exact=True)
    choice.hover()
    started = time.perf_counter()
    choice.click()
    tab.wait_for_function("words => document.body.textContent.includes(words)", arg=words)
    dashboard.wait_until_shown(tab)
    return time.perf_counter() - started
