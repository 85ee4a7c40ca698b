"""What users stored must open in every later release.

Each .cellecm file here is a synthetic study as one release packed it, with edits, pins, a view,
runs and models. The .json beside it holds numbers from that release. Never regenerate either.
"""

import json
from pathlib import Path

import pytest

from cellecm_core import build_report, load_study, predict
from cellecm_core.report.analyses import ANALYSES
from cellecm_core.workflow.packing import unpack_study
from cellecm_core.workflow.stored_settings import LAST_SHOWN
from cellecm_core.workflow.views import views_of
from tests.support.pages import labelled, open_page


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.cellecm")), ids=lambda path: path.stem)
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
    assert [(item["kind"], item["caption"]) for item in pinned] == [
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
        settings = ANALYSES[name].step.settings_type(**saved.read(LAST_SHOWN)[name])
        result = ANALYSES[name].stored_result(study, settings, saved)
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
