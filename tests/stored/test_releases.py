"""What users stored must open in every later release.

Each .cellecm file here is a synthetic study as one release packed it, with edits, pins, a view,
runs and models. A .json beside it holds numbers from that release. Never regenerate either once
it is released. `make.py` writes those of the next.
"""

import json
from pathlib import Path

import pytest

from cellecm_core import build_report, load_study, predict
from cellecm_core.analyses import registry
from cellecm_core.plotting.style import Style
from cellecm_core.workspace.edits import edit_samples, mark_immune
from cellecm_core.workspace.history import next_steps, undo
from cellecm_core.workspace.old_documents import ANALYSIS_OF_STEP
from cellecm_core.workspace.packing import unpack_study
from cellecm_core.workspace.region_edits import slide_regions
from cellecm_core.workspace.results import finished_result
from cellecm_core.workspace.runs import runs_of
from cellecm_core.workspace.stored_settings import LAST_SHOWN
from cellecm_core.workspace.studies import open_saved
from cellecm_core.workspace.views import views_of
from tests.support.pages import in_menu, labelled, open_page, text_of

HERE = Path(__file__).parent


@pytest.fixture(
    params=[path.with_suffix(".cellecm") for path in sorted(HERE.glob("*.json"))],
    ids=lambda path: path.stem,
)
def stored(request, workspace):
    expected = json.loads(request.param.with_suffix(".json").read_text())
    return unpack_study(request.param, workspace), expected


def test_the_study_keeps_its_edits_settings_pins_and_views(stored):
    saved, expected = stored
    study = load_study(saved.folder)
    assert len(study.cells) == expected["cells"]
    assert "Pneumocyte" in study.cell_types
    assert study.immune_types == ("B cell", "Monocyte")
    assert study.samples.at["A1-1", "cage"] == "7"
    assert [view.name for view in views_of(saved).values()] == ["Four neighbours"]
    pinned = build_report(study, saved).sections[-1].items
    assert [(item["kind"], item["users_caption"]) for item in pinned] == [
        ("tissue", "Caption 1"),
        ("chart", "Caption 2"),
    ]
    page = open_page("graph", saved)
    assert labelled(page.slider, "N_edge").value == 4
    assert labelled(page.text_input, "Name for ECM-1").value == "Airway"


def test_its_runs_are_found_and_drawn_without_training(stored):
    saved, expected = stored
    study = load_study(saved.folder)
    for name, means in expected["metrics"].items():
        analysis = registry.analysis(ANALYSIS_OF_STEP[name])
        settings = analysis.settings_type.recorded(saved.read(LAST_SHOWN)[analysis.id])
        result = finished_result(saved, analysis, study, settings)
        assert result.metrics["mean"].tolist() == pytest.approx(means, abs=1e-6)
    report = build_report(study, saved, pins=False, run_quick=False, codes=True)
    drawn = {section.title for section in report.sections if section.items}
    assert {"Tuning", "Classification", "Survival"} <= drawn
    assert not [roi for roi in study.rois if roi in json.dumps(report.items)]


def test_its_models_predict_as_they_did(stored):
    saved, expected = stored
    study = load_study(saved.folder)
    for model, column in (("stored-classifier", "p_allergic"), ("stored-survival", "risk")):
        values = predict(study, model=model).table[column].tolist()
        assert values == pytest.approx(expected["predictions"][model], abs=1e-3)


def test_a_comment_or_an_immune_mark_loses_no_run(stored):
    saved, _ = stored
    edit_samples(saved, {"A1-1": {"comment": "folded"}})
    mark_immune(saved, {"B cell": False})
    whole = open_saved(saved)
    changes = {
        run.record.analysis: run.standing(whole, run.settings, run.cohort_choices).data
        for run in runs_of(saved)
    }
    assert [changes[name] for name in ("tune", "classify", "survival")] == [[], [], []]
    assert not [file for file in saved.runs.rglob("*.json") if "cellecm_core" in file.read_text()]


@pytest.mark.parametrize("name", ["tune", "classify", "survival"])
def test_each_run_opens_on_its_page(stored, name):
    page = in_menu(open_page(name, stored[0]), "runs-menu")
    next(button for button in page.button if button.label == "Open").click().run()
    assert not page.exception and not page.error
    assert "An earlier run" in text_of(page) and page.get("plotly_chart")


def test_its_merge_can_still_be_undone(stored):
    saved, _ = stored
    while "AT1" not in (last := next_steps(saved)[0]) and last:
        undo(saved)
    assert "AT1" not in open_saved(saved).cell_types
    undo(saved)
    assert "AT1" in open_saved(saved).cell_types


def test_the_design_regions_and_quick_runs_of_the_second_release_open(workspace):
    saved = unpack_study(HERE / "0.2.0.cellecm", workspace)
    study, expected = open_saved(saved), json.loads((HERE / "0.2.0.json").read_text())
    assert study.choices.batch == "slide"
    assert set(study.types_named("Lymphocytes")) == {"B cell", "T cell"}
    assert study.cells["Ki67+"].mean() == pytest.approx(0.5, abs=0.05)
    regions = slide_regions(saved)
    (fold,), (wall,) = regions["A1-1"], regions["C1-1"]
    assert fold.is_left_out and not wall.is_left_out and wall.outline.area == 130**2
    assert study.cell_xy_um("A1-1").sum(axis=1).min() > 89
    rows = {}
    for run in runs_of(saved):
        assert run.compared_with(study, run.settings)[0] == []
        assert run.analysis.figures(run.result(), Style(study))
        tables = run.analysis.tables(run.result())
        rows[run.record.analysis] = {stem: len(table) for stem, table in tables.items()}
    assert expected["rows"].items() <= rows.items()


def test_every_other_kind_of_job_of_the_first_release_opens(workspace):
    saved = unpack_study(HERE / "0.1.0-other-jobs.cellecm", workspace)
    study, runs = open_saved(saved), runs_of(saved)
    kinds = "silhouettes permutations communities sensitivity noise_curve predict"
    assert {run.record.analysis for run in runs} == set(kinds.split())
    for run in runs:
        assert run.compared_with(study, run.settings)[0] == []
        assert all(len(table) for table in run.analysis.tables(run.result()).values())
        assert not run.analysis.figures or run.analysis.figures(run.result(), Style(study))
    assert {"condition", "condition (more)", "weight"} <= set(study.samples)
    assert labelled(open_page("graph", saved).text_input, "Name for ECM-1").value == "Wall"
    assert labelled(open_page("niches", saved).slider, "K").value == 3
