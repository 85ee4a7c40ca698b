"""`python -m tests.stored.make` packs this release's study, once, before the release.

It stores one of each kind of thing that a user makes. `test_releases.py` opens it ever after.
"""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.scratch import scratch_home
from cellecm_core import predict
from cellecm_core.analyses import registry
from cellecm_core.analyses.cell_types.gates import Gate
from cellecm_core.analyses.classify.classifier_model import classifier_model
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.io.options import ImportOptions
from cellecm_core.models.store import save_model
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.portable import saved_figure
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.study import ArrayImage
from cellecm_core.workspace import edits, region_edits, stored_settings
from cellecm_core.workspace.code_book import code_book
from cellecm_core.workspace.packing import pack_study
from cellecm_core.workspace.pins import add_pin
from cellecm_core.workspace.runs import keep_run
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import open_saved, save_study
from cellecm_core.workspace.views import current_view, save_view

MARKERS = ("Collagen VI", "Collagen IV", "Collagen I")
RUNS = {
    "tune": {"trials": 3},
    "matrix": {},
    "discover": {"families": ["share", "niche", "matrix"]},
    "niches": {"k": 3},
    "interactions": {"permutations": 20},
    "classify": {"folds": 2, "repeats": 1},
    "survival": {"folds": 2, "time": "time_days", "event": "event=1"},
}


def write_cohort(folder):
    study = lung_cohort(mice=(8, 8), rois_per_mouse=1, shape=(180, 200), markers=True)
    rng, count = np.random.default_rng(0), len(study.rois)
    sheet = {"time_days": rng.integers(30, 900, count), "event": 1, "slide": ["a", "b"] * 8}
    images = {
        # Coarse grey levels pack small.
        roi: ArrayImage(MARKERS, image.shape, image.read(MARKERS) // 16)
        for roi, image in study.images.items()
    }
    cells = study.cells[["roi", "cell_id", "x_um", "y_um", "cell_type", "Ki67"]].round(1)
    samples = study.samples.assign(**sheet)
    small = replace(study, cells=cells, samples=samples, images=images, ecm_markers=MARKERS)
    write_simulation(small, folder)


def edit(saved):
    saved.update(stored_settings.SETTINGS, {"graph.n_edge": 4})
    edits.edit_samples(saved, {"A1-1": {"cage": "7"}})
    edits.mark_immune(
        saved, {name: name in ("B cell", "Monocyte") for name in open_saved(saved).cell_types}
    )
    edits.set_role(saved, "batch", "slide")
    edits.set_group(saved, "Lymphocytes", ["B cell", "T cell"])
    edits.set_state(saved, "Ki67+", Gate("Ki67", float(open_saved(saved).cells["Ki67"].median())))
    region_edits.draw_region(saved, "A1-1", [(0, 0), (90, 0), (0, 90)], "Fold*")
    region_edits.draw_region(saved, "C1-1", [(20, 20), (150, 20), (150, 150), (20, 150)], "Wall")
    edits.rename_types(saved, {"AT1": "Pneumocyte", "AT2": "Pneumocyte"})
    key = stored_settings.cluster_names_key(open_saved(saved), GraphSettings(n_edge=4))
    edits.name_label(saved, key, "ECM-1", "Airway")


def run(saved, name, **changes):
    analysis, study = registry.analysis(name), open_saved(saved)
    settings = stored_settings.stored_settings(saved, analysis.settings_type, **changes)
    result = analysis.step(study, settings)
    keep_run(saved, analysis, study, settings, result)
    stored_settings.note_shown(saved, name, settings)
    return result


def pin(saved, niches):
    """A picture of the tissue, and then a chart."""
    style = stored_settings.study_style(open_saved(saved), niches.settings, saved)
    with code_book(saved, style.study) as codes:
        styles = style, replace(style, coded=True, codes=codes)
        figures = [registry.analysis("niches").figures(niches, own) for own in styles]
        chart = next(n for n, one in enumerate(figures[0]) if isinstance(one, Chart))
        for number, place in enumerate((0, chart), 1):
            both = (saved_figure(own[place], how) for own, how in zip(figures, styles, strict=True))
            add_pin(saved, *both, f"Caption {number}", [])


def main(home):
    write_cohort(home / "cohort")
    saved = save_study(Workspace.default(), home / "cohort", ImportOptions())
    edit(saved)
    results = {name: run(saved, name, **changes) for name, changes in RUNS.items()}
    pin(saved, results["niches"])
    save_view(saved, current_view(saved, "Four neighbours", "graph"))
    models = {
        ("stored-classifier", "p_allergic"): classifier_model(results["classify"]),
        ("stored-survival", "risk"): results["survival"].higine.model,
    }
    cards, study = [save_model(one, name) for (name, _), one in models.items()], open_saved(saved)
    expected = {
        "cells": len(study.cells),
        "metrics": {
            step: results[name].metrics["mean"].round(7).tolist()
            for step, name in (("classify", "classify"), ("predict_outcomes", "survival"))
        },
        "predictions": {
            name: predict(study, model=name).table[column].astype(float).round(6).tolist()
            for name, column in models
        },
        "rows": {
            name: {stem: len(table) for stem, table in registry.analysis(name).tables(one).items()}
            for name, one in results.items()
        },
    }
    stem = Path(__file__).with_name(version("cellecm"))
    pack_study(saved, cards, Path(f"{stem}.cellecm"))
    Path(f"{stem}.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    with scratch_home() as home:
        main(home)
