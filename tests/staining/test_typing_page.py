import json

import pytest

from cellecm_core import GraphSettings
from cellecm_core.analyses.cell_types.gates import Gate
from cellecm_core.analyses.cell_types.proposals import Signature
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace import edits
from cellecm_core.workspace.history import undo
from cellecm_core.workspace.stored_settings import stored_settings
from cellecm_core.workspace.studies import open_saved
from tests.staining.cells import stained_cells
from tests.support.pages import labelled, open_page, text_of


@pytest.fixture
def saved(save, tmp_path):
    write_simulation(stained_cells(2, per_roi=200), tmp_path / "data")
    return save(tmp_path / "data")


class Tools:
    """AppTest forgets the open tab at each run."""

    def __init__(self, saved):
        self.page, self.saved = open_page("data", saved), saved

    def run(self, tool=None):
        self.page.session_state[f"{self.saved.id}-data-tab"] = "Cell types"
        if tool:
            self.page.session_state[f"{self.saved.id}-typing-tool"] = tool
        assert not self.page.run().exception and not self.page.error

    def click(self, start):
        next(one for one in self.page.button if one.label.startswith(start)).click()
        self.run()


def test_signatures_come_first_and_an_edited_table_is_kept(saved):
    tools = Tools(saved)
    tools.run()
    assert "Proposed from the markers' names" in text_of(tools.page)
    edits.set_signatures(saved, [Signature("Tumour", ("PanCK",)), Signature("Unfinished", ())])
    tools.run()
    assert "are not used" in text_of(tools.page)
    tools.click("Use as cell types")
    cells = open_saved(saved).cells
    assert ((cells["cell_type"] == "Tumour") == (cells["truth"] == "Epithelial")).mean() > 0.99


def test_a_second_click_on_a_gate_overwrites_no_other_type(saved):
    tools = Tools(saved)
    tools.run()
    tools.click("Use as cell types")
    before = open_saved(saved).cells["cell_type"].astype(str)
    tools.run("Gate")
    labelled(tools.page.multiselect, "Among").set_value(["T cell"])
    labelled(tools.page.text_input, "Name for these cells").set_value("Gated")
    tools.click("Label")
    assert "Labelled" in text_of(tools.page)
    assert labelled(tools.page.multiselect, "Among").value == ["T cell"]
    assert tools.page.button(key="gate").disabled
    assert edits.gate_cells(saved, Gate("CD45", 0), ["No longer a type"], "Gated") == 0
    study = open_saved(saved)
    assert set(before[study.cells["cell_type"] == "Gated"]) == {"T cell"}
    assert {"Gated", "B cell"} <= set(study.immune_types)


def test_a_subtype_stays_in_its_group_and_is_immune_only_if_its_type_is(saved):
    edits.set_types(saved, "typed", lambda study: study.cells["truth"])
    edits.set_group(saved, "Lymphocytes", ["B cell", "T cell"])
    edits.gate_cells(saved, Gate("Ki67", 6), ["T cell"], "Cycling")
    edits.gate_cells(saved, Gate("Ki67", 6), ["Epithelial"], "Dividing")
    study = open_saved(saved)
    assert set(study.immune_types) == {"B cell", "T cell", "Macrophage", "Cycling"}
    assert set(study.type_groups["Lymphocytes"]) == {"B cell", "T cell", "Cycling"}


def test_a_state_leaves_the_types_and_can_be_undone(saved):
    tools = Tools(saved)
    tools.run("Gate")
    labelled(tools.page.selectbox, "Marker").set_value("Ki67")
    labelled(tools.page.segmented_control, "Make").set_value("A state")
    tools.run()
    tools.click("Mark")
    study = open_saved(saved)
    assert study.cell_types == ("Cell",)
    assert (study.cells["Ki67+"] == (study.cells["cycling"] == "yes")).mean() > 0.99
    undo(saved)
    assert "Ki67+" not in open_saved(saved).cells


@pytest.mark.parametrize("has_settings", [False, True])
def test_a_study_of_the_first_format_keeps_the_percentile(saved, has_settings):
    assert stored_settings(saved, GraphSettings).scaling == "fitted"
    documents = {"study": saved.read("study")}
    documents |= {"settings": {"GraphSettings.n_edge": 4}} if has_settings else {}
    for name, entries in documents.items():
        (saved.folder / f"{name}.json").write_text(json.dumps({"format": 1, "entries": entries}))
    saved.mark_opened()
    saved.update("settings", {"graph.seed": 3})
    assert stored_settings(saved, GraphSettings).scaling == "percentile"
