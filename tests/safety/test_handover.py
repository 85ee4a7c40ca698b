"""A pack or a share carries all that the sender saw; nothing else crosses between users."""

import shutil
import zipfile
from contextvars import copy_context

import pytest

from cellecm_core import build_report, load_study
from cellecm_core.analyses import registry
from cellecm_core.analyses.predict.apply import pinned
from cellecm_core.analyses.predict.declaration import PREDICT
from cellecm_core.cli import main
from cellecm_core.engine import cache
from cellecm_core.io.options import ImportOptions
from cellecm_core.models.store import list_models, load_model, save_model
from cellecm_core.ui import damage
from cellecm_core.workspace import lab
from cellecm_core.workspace.packing import unpack_study
from cellecm_core.workspace.results import finished_result
from cellecm_core.workspace.runs import runs_of
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.stored_settings import note_shown
from cellecm_core.workspace.studies import save_study
from tests.support.pages import labelled, open_page, text_of


def with_applied_model(workspace, folder):
    """The result is in the cache alone, as after a command on the same folder."""
    saved = save_study(workspace, folder, ImportOptions())
    settings = pinned(str(save_model(load_model("demo-classifier"), "mine", workspace.root)))
    note_shown(saved, PREDICT.id, settings)
    return saved, PREDICT.step(load_study(saved.folder), settings).table


def applied_in(saved):
    """What the page finds when the reader picks the model."""
    cache.forget_memory()
    (model,) = [entry for entry in list_models(home=saved.workspace.root) if not entry.shipped]
    return finished_result(saved, PREDICT, load_study(saved.folder), pinned(str(model.path))).table


def test_a_pack_gives_the_same_report_elsewhere_and_holds_no_path(
    workspace, small_lung_folder, tmp_path, monkeypatch
):
    saved, table = with_applied_model(workspace, small_lung_folder)
    for name in ("niches", "interactions"):
        note_shown(
            saved,
            name,
            registry.analysis(name).settings_type(permutations=100)
            if name == "interactions"
            else registry.analysis(name).settings_type(),
        )
    before = build_report(load_study(saved.folder), saved, run_quick=False)
    assert {"Niches", "Interactions"} <= {section.title for section in before.sections}
    assert main(["pack", str(saved.folder), "--out", str(tmp_path / "s.cellecm")]) == 0
    with zipfile.ZipFile(tmp_path / "s.cellecm") as archive:
        private = str(tmp_path.parent).encode()
        assert not [name for name in archive.namelist() if private in archive.read(name)]
    shutil.rmtree(workspace.root)
    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "colleague"))
    arrived = unpack_study(tmp_path / "s.cellecm", Workspace.default())
    assert applied_in(arrived).equals(table)
    assert build_report(load_study(arrived.folder), arrived, run_quick=False).items == before.items


def test_a_share_is_one_copy_with_its_models_that_can_be_removed(
    workspace, small_lung_folder, monkeypatch
):
    saved, table = with_applied_model(lab.user_workspace("ann"), small_lung_folder)
    lab.share(saved, "ann", ["bo"])
    copy = lab.open_shared(saved, "bo")
    copy.update("display", {"title": "Bo's own"})
    assert lab.open_shared(saved, "bo") == copy and copy.read("display") == {"title": "Bo's own"}
    assert lab.user_workspace("bo").recent_studies() == [copy] and len(runs_of(copy)) == 1
    assert applied_in(copy).equals(table)

    lab.share(saved, "ann", [])
    monkeypatch.setattr(damage, "signed_in_user", lambda: "bo")
    monkeypatch.setattr(Workspace, "default", lambda: copy.workspace)
    other = save_study(copy.workspace, small_lung_folder, ImportOptions())
    page = open_page("graph", copy)
    assert "no longer shared" in page.subheader[0].value
    assert "no longer" not in text_of(labelled(page.button, "Remove my copy").click().run())
    assert copy.workspace.recent_studies() == [other] and len(runs_of(saved)) == 1


@pytest.mark.usefixtures("workspace")
def test_a_colleagues_result_on_the_same_folder_is_not_offered(small_lung_folder):
    study, niches = load_study(small_lung_folder), registry.analysis("niches")

    def as_user(user, work):
        return copy_context().run(lambda: (cache.work_for(user), work())[1])

    def offered():
        return finished_result(None, niches, study, niches.settings_type()) is not None

    as_user("ann", lambda: niches.step(study))
    assert [as_user("ann", offered), as_user("bo", offered), offered()] == [True, False, False]
