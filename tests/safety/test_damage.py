"""A broken document costs only itself, and following a message's advice works."""

import re
import shutil

import pytest

from cellecm_core import InputError, build_report, load_study
from cellecm_core.analyses.cohort.figures import cells_view
from cellecm_core.workspace import views
from cellecm_core.workspace.store import RECORD
from cellecm_core.workspace.stored_settings import SETTINGS
from tests.safety.test_codes import cohort, pin
from tests.support.pages import labelled, open_page, text_of

DAMAGE = ['{"format": 2, "ent', '{"format": 2, "entries": null}', "[]", '{"format": "2"}', "\0\0"]


@pytest.fixture
def saved(save, tmp_path):
    saved = save(cohort(tmp_path / "d", ["r1", "r2"], ["m1", "m2"]))
    for roi in ("r1", "r2"):
        pin(saved, lambda style, roi=roi: cells_view(style, roi, []), f"About {roi}")
    saved.update(SETTINGS, {"graph.dmax_cc_um": 23})
    views.save_view(saved, views.current_view(saved, "mine", "graph"))
    return saved


@pytest.mark.parametrize("text", DAMAGE)
def test_the_good_copy_of_any_document_is_its_latest_state(saved, text):
    documents = [path.stem for path in saved.folder.glob("*.json")]
    assert len(documents) >= 7
    for document in documents:
        before = saved.read(document)
        (saved.folder / f"{document}.json").write_text(text)
        assert saved.damaged_documents() == [document]
        assert saved.workspace.recent_studies() == [saved]
        saved.restore(document)
        assert saved.read(document) == before and not saved.damaged_documents()


def test_a_pin_that_is_lost_costs_only_itself(saved):
    lost = next(saved.folder.glob("pin-*.json"))
    lost.write_text(DAMAGE[0])
    assert [one["kind"] for one in build_report(load_study(saved.folder), saved).items[-2:]] == [
        "tissue"
    ] * 2
    shutil.rmtree(saved.folder / ".last-good")
    page = open_page("report", saved)
    assert "A pinned figure is damaged" in text_of(page) and "A lost figure" in text_of(page)
    assert "is damaged or missing" not in text_of(
        labelled(page.button, "Go on without it").click().run()
    )
    for codes in (False, True):
        items = build_report(load_study(saved.folder), saved, codes=codes).items
        assert sorted(item["kind"] for item in items[-2:]) == ["table", "tissue"]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_broken_record_is_offered_back_and_spares_other_studies(saved, save, tmp_path, deleted):
    other, record = save(tmp_path / "d"), saved.folder / f"{RECORD}.json"
    record.unlink() if deleted else record.write_text(DAMAGE[1])
    assert not open_page("data", other).error
    with pytest.raises(InputError, match="last good copy") as refusal:
        load_study(saved.folder)
    page = labelled(open_page("report", saved).button, "Restore its last good copy").click().run()
    assert not page.exception and not page.warning and len(page.text_area) == 2

    record.write_text(DAMAGE[0])
    shutil.copy(re.search(r"copy is (.*): copy", str(refusal.value))[1], record)
    assert load_study(saved.folder).rois == ("r1", "r2")


def test_without_a_copy_the_advice_still_works(saved):
    shutil.rmtree(saved.folder / ".last-good")
    (saved.folder / "design.json").write_text(DAMAGE[0])
    with pytest.raises(InputError, match="delete it"):
        load_study(saved.folder)
    (saved.folder / "design.json").unlink()
    assert load_study(saved.folder).rois == ("r1", "r2")
    (saved.folder / f"{RECORD}.json").unlink()
    with pytest.raises(InputError, match=r"lost its study\.json"):
        load_study(saved.folder)
