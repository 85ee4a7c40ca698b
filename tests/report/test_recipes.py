"""Each page's command and Python must give what the page shows, from an empty cache."""

import runpy
import shlex
import shutil
from functools import partial

import anndata
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from cellecm_core import (
    build_graphs,
    check_staining,
    load_study,
    recover_regions,
    simulate_study,
    survival_curves,
)
from cellecm_core.analyses import registry
from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.analyses.sensitivity.settings import SensitivitySettings
from cellecm_core.analyses.survival.settings import CurveSettings, SurvivalSettings
from cellecm_core.cli import main
from cellecm_core.engine.settings import leaves
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.portable import saved_table
from cellecm_core.plotting.style import Style
from cellecm_core.simulate import paper_studies
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.ui.frame import page_path
from cellecm_core.ui.session import ON_SCREEN
from cellecm_core.workspace.stored_settings import DISPLAY, SETTINGS
from tests.support.pages import labelled, open_page, text_of

GRAPH = {"n_edge": 4, "dmax_cc_um": 21.5, "k_ecm": 5, "dmax_ee_um": 12.0}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's command, then its script, on empty caches; returns the script's names."""

    def run(page, after_command=lambda: None):
        command, script = (code.value for code in page.code[-2:])
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            patch.setenv("CELLECM_HOME", str(tmp_path / "for-the-command"))
            for line in command.splitlines():
                assert main(shlex.split(line)[1:]) == 0
            after_command()
            patch.setenv("CELLECM_HOME", str(tmp_path / "for-the-script"))
            (tmp_path / "script.py").write_text(script)
            return runpy.run_path(str(tmp_path / "script.py"))

    return run


def store(saved, model, values):
    saved.update(SETTINGS, {leaves(model)[name].id: value for name, value in values.items()})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("niches", GRAPH | {"k": 3, "types": ["<b>x</b>", "CD4*CD8*"]}),
        ("interactions", GRAPH | {"method": "histocat"}),
        ("matrix", GRAPH | {"to": "CD4*CD8*", "to_nearest": True, "fibre_scale_um": 3.0}),
        ("discover", GRAPH | {"k": 3, "families": ["share", "niche"]}),
        ("tune", {"trials": 3, "k_ecm": 5}),
        ("classify", GRAPH | {"folds": 2}),
        ("survival", {"folds": 2, "models": ["logreg"]}),
    ],
)
def test_an_analysis_page(name, values, save, awkward_folder, follow, tmp_path):
    folder, analysis = awkward_folder, registry.analysis(name)
    if name == "survival":
        write_simulation(survival_cohort(patients=40, diameter_um=120), folder := tmp_path / "s")
    saved = save(folder)
    store(saved, analysis.step.settings_type, values)
    study = load_study(saved.folder)
    settings = open_page(name, saved).session_state[ON_SCREEN][name]
    assert values.items() <= settings.as_json().items()
    shown = analysis.figures(analysis.step(study, settings), Style(study))
    page = open_page(name, saved)
    assert name in ("tune", "survival") or any(figure.title in text_of(page) for figure in shown)

    def check(result):
        for ours, again in zip(shown, analysis.figures(result, Style(study)), strict=True):
            tables = (saved_table(one, Style(study)) for one in (ours, again))
            pd.testing.assert_frame_equal(*tables)

    check(follow(page, lambda: check(analysis.step.cached(study, settings)))["result"])


def test_curves_by_niche_before_any_training(save, follow, tmp_path):
    write_simulation(survival_cohort(patients=40, diameter_um=120), tmp_path / "s")
    saved = save(tmp_path / "s")
    store(saved, CurveSettings, {"k": 3, "split": "thirds"})
    store(saved, SurvivalSettings, {"folds": 2, "models": ["logreg"]})
    saved.update(DISPLAY, {"survival_kind": "niche"})
    page = open_page("survival", saved)
    shown = survival_curves(load_study(saved.folder), page.session_state[ON_SCREEN]["curves"])
    assert (shown.settings.k, shown.settings.by) == (3, "niche:IDIN-1")
    assert follow(page)["survival_curves_result"].patients.equals(shown.patients)
    written = pd.read_csv(tmp_path / "survival-results" / "groups.csv")
    assert written["value"].tolist() == pytest.approx(shown.patients["value"].tolist(), nan_ok=True)
    assert "Survival curves" in labelled(open_page("report", saved).button_group, "Section").options


def test_the_validation_page(save, small_lung_folder, follow, tmp_path):
    page = open_page("validation", save(small_lung_folder))
    result = follow(page)["result"]
    assert result.scores.equals(recover_regions(simulate_study("four-regions")).scores)
    written = pd.read_csv(tmp_path / "niches" / "niches.csv")["niche"]
    assert any(adjusted_rand_score(written, niches) == 1 for niches in result.niches)


def test_the_graph_page(save, small_lung_folder, follow, tmp_path):
    saved = save(small_lung_folder)
    store(saved, GraphSettings, GRAPH)
    page = open_page("graph", saved)
    edges = follow(page)["result"].edge_table()
    assert labelled(page.metric, "Edges").value == f"{len(edges):,}"
    assert len(edges) != len(build_graphs(load_study(saved.folder)).edge_table())
    written = pd.read_csv(tmp_path / "graph-results" / "edges.csv")
    assert (written[["source", "target"]] == edges[["source", "target"]]).all(axis=None)


def test_the_data_page(save, small_lung_folder, follow, tmp_path):
    page = open_page("data", save(small_lung_folder, ecm=("Elastin",)))
    study = follow(page)["study"]
    assert study.ecm_markers == ("Elastin",)
    assert labelled(page.metric, "Cells").value == f"{len(study.cells):,}"
    assert pd.read_csv(tmp_path / "check-results" / "as_read_cells.csv")["x_um"].equals(
        study.cells["x_um"]
    )


def test_the_report_page(save, awkward_folder, follow, tmp_path):
    saved = save(awkward_folder)
    store(saved, GraphSettings, GRAPH)
    page = open_page("report", saved)
    labelled(page.toggle, "Replace names by codes").set_value(True).run()
    report = follow(page)["result"]
    assert report.coded
    assert all(paragraph in text_of(page) for paragraph in report.methods)
    assert (tmp_path / "report-results" / "report.html").read_text() == report.html()


def test_the_export_section(save, small_lung_folder, follow, tmp_path):
    saved = save(small_lung_folder)
    store(saved, NicheSettings, GRAPH | {"k": 3})
    open_page("niches", saved)
    page = open_page("report", saved)
    page.radio[0].set_value("Export and share").run()
    nodes = follow(page)["result"].obs
    written = anndata.read_h5ad(tmp_path / "export-results" / "cellecm.h5ad").obs
    assert nodes[["roi", "label", "niche"]].equals(written[["roi", "label", "niche"]])
    assert set(nodes["niche"].dropna()) - {""} == {"IDIN-1", "IDIN-2", "IDIN-3"}
    assert len(nodes) == len(build_graphs(load_study(saved.folder), **GRAPH).node_table())


def test_the_staining_view(save, small_lung_folder, follow, tmp_path):
    saved = save(small_lung_folder)
    store(saved, GraphSettings, {"k_ecm": 5})
    page = open_page("data", saved)
    page.session_state[f"{saved.id}-data-tab"] = "Staining"
    check = follow(page.run())["result"]
    written = pd.read_csv(tmp_path / "staining-results" / "staining.csv")
    assert written["after"].tolist() == pytest.approx(check.levels["after"].tolist(), nan_ok=True)
    assert check.levels.equals(check_staining(load_study(saved.folder), k_ecm=5).levels)


def test_the_sensitivity_view(save, small_lung_folder, follow, tmp_path):
    (folder := tmp_path / "cells").mkdir()
    for name in ("cells.csv", "samples.csv"):
        shutil.copy(small_lung_folder / name, folder)
    saved = save(folder)
    store(saved, SensitivitySettings, {"dmax_cc_um": 21.5, "k": 3})
    saved.update(DISPLAY, {"tune_section": "sensitivity"})
    page = open_page("tune", saved)
    result = follow(page)["result"]
    assert result.settings == page.session_state[ON_SCREEN]["sensitivity"]
    written = pd.read_csv(tmp_path / "sensitivity-results" / "sensitivity_niches.csv")
    assert written["niche"].nunique() == 3
    assert written["q"].tolist() == pytest.approx(result.niches["q"].tolist(), nan_ok=True)


def test_the_networks_section(save, small_lung_folder, follow, tmp_path, monkeypatch):
    small = partial(paper_studies.ecm_ecm_cohort, rois_per_condition=3)
    monkeypatch.setattr(paper_studies, "ecm_ecm_cohort", small)
    saved = save(small_lung_folder)
    chosen = {"networks_seed": 7, "networks_noise": 0.2, "networks_graph_ecm-ecm": "ecm"}
    saved.update(DISPLAY, chosen)
    page = open_page("data", saved)
    page.query_params["validation"] = page.session_state["validation"] = "Networks"
    result = follow(page.switch_page(str(page_path("validation"))).run())["result"]
    own = result.settings
    assert (own.graphs.seed, own.noise, own.graph) == (7, 0.2, "ecm")
    written = pd.read_csv(tmp_path / "classify-results" / "metrics.csv")
    assert written["pooled"].tolist() == pytest.approx(result.metrics["pooled"].tolist())
