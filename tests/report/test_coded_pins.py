"""Whatever a user can pin, on any page, must lose every name when the report is coded."""

import json
from dataclasses import replace

import pytest

from cellecm_core import load_study
from cellecm_core.analyses import registry
from cellecm_core.plotting.portable import portable
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.study import Study
from cellecm_core.ui import display
from cellecm_core.ui.session import ON_SCREEN
from cellecm_core.workspace.stored_settings import SETTINGS
from tests.support.pages import open_page


@pytest.fixture
def pinned(monkeypatch):
    """Every figure that pages show, by key, as a coded pin would store it."""
    figures = {}

    def pin(build, shown, style, key):
        figures[key] = json.dumps(portable(build(replace(style, coded=True)), synthetic=True))

    monkeypatch.setattr(display, "figure_menu", pin)
    return figures


def open_with_results(name, saved):
    for function, settings in open_page(name, saved).session_state[ON_SCREEN].items():
        if function in ("classify", "survival"):
            registry.analysis(function).step(load_study(saved.folder), settings)
    return open_page(name, saved)


def test_the_pages_of_a_cohort_with_images(save, awkward_folder, pinned):
    saved = save(awkward_folder)
    saved.update(SETTINGS, {"classify.folds": 2, "classify.epochs": 2})
    for name in ("data", "graph", "tune", "niches", "classify", "interactions"):
        page = open_with_results(name, saved)
    for view in page.button_group[0].options:
        assert not page.button_group[0].set_value(view).run().exception
    page = open_page("matrix", saved)
    for view in page.button_group[0].options:
        assert not page.button_group[0].set_value(view).run().exception
    assert {"fibres", "matrix-areas", "bands", "turns"} <= pinned.keys()
    assert len(pinned) > 20
    assert [key for key, figure in pinned.items() if "Secret" in figure] == []


def test_the_survival_page(save, tmp_path, pinned):
    study = survival_cohort(patients=30, cores_per_patient=1, diameter_um=120)
    samples = study.samples.reset_index()
    samples[["roi", "subject"]] = "Secret" + samples[["roi", "subject"]]
    cells = study.cells.assign(roi="Secret" + study.cells["roi"].astype(str))
    write_simulation(Study.assemble("s", cells, samples), tmp_path / "s")
    saved = save(tmp_path / "s")
    saved.update(SETTINGS, {"survival.folds": 2, "survival.models": ["higine"]})
    open_with_results("survival", saved)
    assert len(pinned) > 6
    assert [key for key, figure in pinned.items() if "Secret" in figure] == []
