"""What a user types is never lost or misplaced."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.workspace import edits, history
from cellecm_core.workspace.stored_settings import NAMES, SETTINGS
from cellecm_core.workspace.studies import load_study, open_saved
from tests.io.cohorts import cell_table, write
from tests.support.pages import labelled, open_page, text_of


def sheet(saved, name, text):
    edits.add_sheet(saved, name, io.BytesIO(text.encode()))


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(
    "columns", [{"x": "y", "y": "x"}, {"cell_id": "tag"}, {"x_um": "x", "y_um": "y"}], ids=str
)
def test_labels_and_marks_outlive_a_corrected_column_or_unit(save, cohort, columns, has_ids):
    for folder in ("masks", "images"):
        shutil.rmtree(cohort / folder)
    table = cell_table().assign(tag=range(108, 100, -1), value=range(8))
    write(cohort / "cells.csv", table.drop(columns=["cell_type", *["cell_id"] * (not has_ids)]))
    saved = save(cohort, columns={"cell_type": "none"})
    edits.set_types(
        saved, "typed", lambda study: ("v" + study.cells["value"].astype(str)).astype("category")
    )
    edits.mark_immune(saved, {"v3": True})
    before = open_saved(saved)
    edits.correct_reading(saved, "corrected", {"columns": columns})
    study = open_saved(saved)
    assert study.digest("cells") != before.digest("cells")
    assert study.cells["cell_type"].tolist() == [f"v{value}" for value in study.cells["value"]]
    assert study.immune_types == ("v3",)


def test_labels_outlive_a_correction_after_the_file_was_saved_again(save, cohort):
    for folder in ("masks", "images"):
        shutil.rmtree(cohort / folder)
    edits.rename_types(saved := save(cohort), {"T cell": "Helper"})
    write(cohort / "cells.csv", cell_table().iloc[::-1])
    edits.correct_reading(saved, "swapped", {"columns": {"x": "y", "y": "x"}})
    assert (open_saved(saved).cells["cell_type"] == "Helper").sum() == 4


def test_a_sheet_fills_an_empty_column_and_a_corrected_one_replaces_it(save, cohort):
    edits.add_column(saved := save(cohort), "diet")
    sheet(saved, "a.csv", "roi,Diet\n001,fat\n002,lean\n")
    assert open_saved(saved).design.column("diet").texts.tolist() == ["fat", "lean"]
    sheet(saved, "b.csv", "roi,condition,diet\n001,well,fat\n002,ill,fat\n")
    study = open_saved(saved)
    assert study.samples[["condition", "Diet"]].values.tolist() == [["well", "fat"], ["ill", "fat"]]
    assert study.design.names == ["patient", "condition", "Diet"]
    assert "b.csv corrects 2 values of 'condition'." in study.notes
    history.undo(saved)
    assert open_saved(saved).samples["condition"].tolist() == ["ill", "well"]


def test_a_patient_column_added_here_becomes_the_subject(save, cohort):
    write(cohort / "samples.csv", "roi,pixel_size_um\n001,0.5\n002,0.5\n")
    edits.add_column(saved := save(cohort), "patient")
    edits.edit_samples(saved, {"001": {"patient": "p1"}, "002": {"patient": "P1"}})
    assert load_study(saved.folder).design.subject.nunique() == 1
    edits.set_role(saved, "subject", "")
    assert open_saved(saved).design.subject.nunique() == 2


def test_undo_and_redo_go_one_action_at_a_time(save, cohort):
    saved = save(cohort)
    edits.rename_types(saved, {"NA": "None"})
    edits.mark_immune(saved, {"None": True})
    page = open_page("data", saved)
    labelled(page.button, "Undo").click().run()
    assert (open_saved(saved).cell_types, open_saved(saved).immune_types) == (
        ("None", "T cell"),
        (),
    )
    labelled(page.button, "Redo").click().run()
    assert open_saved(saved).immune_types == ("None", "T cell")
    edits.add_column(saved, "from another tab")
    labelled(page.button, "Undo").click().run()
    assert (
        "another tab has since" in text_of(page) and "from another tab" in open_saved(saved).samples
    )


ACTIONS = [
    lambda saved, n: edits.edit_samples(saved, {"001": {"condition": f"c{n}"}}),
    lambda saved, n: edits.rename_types(saved, {open_saved(saved).cell_types[0]: f"t{n}"}),
    lambda saved, n: edits.add_column(saved, f"column {n}"),
    lambda saved, n: edits.set_group(saved, f"g{n}", open_saved(saved).cell_types[:2]),
    lambda saved, n: edits.correct_reading(saved, "size", {"pixel_size_um": n + 1}),
    lambda saved, n: sheet(saved, "s.csv", f"roi,age\n001,{n}\n002,1\n"),
]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(ACTIONS), min_size=1, max_size=5))
def test_undo_and_redo_retrace_any_edits(save, cohort, actions):
    def state():
        return open_saved(saved).digests(), open_saved(saved).type_groups

    saved, states = save(cohort), []
    for number, action in enumerate(actions):
        states.append(state())
        action(saved, number)
    last = state()
    for before in reversed(states):
        history.undo(saved)
        assert state() == before
    for _ in actions:
        history.redo(saved)
    assert state() == last


def test_simultaneous_edits_all_count(save, cohort):
    saved = save(cohort)
    list(
        ThreadPoolExecutor(4).map(
            lambda n: edits.name_label(saved, "key", f"ECM-{n}", "x"), range(20)
        )
    )
    assert len(saved.read(NAMES)["key"]) == len(saved.read(history.HISTORY)["done"]) == 20


def test_cluster_names_outlive_a_marker_that_comes_back_and_the_same_k_by_auto(
    save, small_lung_folder
):
    saved = save(small_lung_folder)
    markers, k = (
        list(open_saved(saved).ecm_markers),
        ecm_clusters(open_saved(saved), k_ecm="auto").k,
    )
    saved.update(SETTINGS, {"graph.k_ecm": k})
    labelled(open_page("graph", saved).text_input, "Name for ECM-1").set_value("Wall").run()
    for chosen in (markers[1:], [*markers[1:], markers[0]]):
        labelled(open_page("data", saved).multiselect, "ECM markers").set_value(chosen).run()
    saved.update(SETTINGS, {"graph.k_ecm": "auto"})
    assert labelled(open_page("graph", saved).text_input, "Name for ECM-1").value == "Wall"
