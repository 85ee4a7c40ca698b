import pytest
from playwright.sync_api import expect

from cellecm_core import classify, load_study
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.stored_settings import SETTINGS
from tests.learning.cohorts import paired_cells, with_column
from tests.support.dashboard import settle
from tests.support.pages import labelled, open_page, text_of


def saved_pairs(save, folder, subjects=12):
    write_simulation(paired_cells(subjects=subjects), folder)
    return save(folder)


def test_too_few_subjects_get_an_explanation_and_no_train_button(save, tmp_path):
    page = open_page("classify", saved_pairs(save, tmp_path / "pairs", subjects=4))
    assert "Only 4 subjects" in text_of(page)
    assert "Train" not in [button.label for button in page.button]


def test_a_study_without_conditions_can_still_use_a_saved_model(save, tmp_path):
    write_simulation(with_column(paired_cells(), condition=""), tmp_path / "pairs")
    page = open_page("classify", save(tmp_path / "pairs"))
    assert "nothing to predict" in text_of(page)
    assert labelled(page.button, "Apply to this study")


def test_a_trained_model_is_shown_and_saved(save, small_lung_folder, workspace):
    saved = save(small_lung_folder)
    saved.update(SETTINGS, {"classify.epochs": 5, "classify.repeats": 1})
    page = open_page("classify", saved)
    assert labelled(page.button, "Train") and "What the network sees" in text_of(page)
    result = classify(load_study(saved.folder), target="condition", epochs=5, repeats=1)
    assert result.verdict in text_of(page.run())
    for name, title in {
        "Predictions": "How far to trust a probability",
        "Checks": "Agreement between folds",
        "Training": "Learning curves",
    }.items():
        page.session_state["classify-tab"] = name
        assert title in text_of(page.run())
    labelled(page.select_slider, "Top share of edges").set_value(10.0).run()
    assert "The 10% of edges" in text_of(page)
    labelled(page.text_input, "Model name").set_value("mine")
    labelled(page.button, "Save model").click().run()
    assert (workspace.models / "mine.safetensors").exists()


def test_the_validation_page_follows_its_noise_slider(save, small_lung_folder):
    page = open_page("validation", save(small_lung_folder))
    page.session_state["validation"] = "Networks"
    labelled(page.run().select_slider, "Noise").set_value(0.4).run()
    assert not page.exception
    assert "ground truth at noise 0.4" in text_of(page) and "F1 against noise" in text_of(page)


@pytest.mark.browser
def test_train_save_and_apply_in_a_browser(save, tmp_path, server, tab):
    saved = saved_pairs(save, tmp_path / "pairs")
    tab.goto(f"{server}/classify?study={saved.id}")
    tab.get_by_test_id("stBaseButton-primary").filter(has_text="Train").click()
    expect(tab.get_by_text("macro F1 is 1.00 for the GNN")).to_be_visible()
    tab.wait_for_selector("canvas[data-paints]")
    settle(tab)
    tab.get_by_role("button", name="Save model").click()
    expect(tab.get_by_text("Saved as")).to_be_visible()
    settle(tab)
    tab.get_by_role("button", name="Apply to this study").click()
    expect(tab.get_by_text("The saved model's predictions")).to_be_visible()
    settle(tab)
