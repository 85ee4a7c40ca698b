import pytest
from playwright.sync_api import expect

from cellecm_core import predict_outcomes
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.stored_settings import SETTINGS, stored_settings
from cellecm_core.workspace.studies import open_saved
from tests.support.dashboard import settle
from tests.support.pages import labelled, open_page, text_of
from tests.survival.cohorts import small_cohort, with_columns


@pytest.fixture
def saved_with(save, tmp_path):
    def saved(**columns):
        write_simulation(with_columns(small_cohort(), **columns), tmp_path / "data")
        return save(tmp_path / "data")

    return saved


def test_a_study_without_outcomes_leads_to_the_demo_which_opens_on_curves(save, small_lung_folder):
    page = open_page("survival", save(small_lung_folder))
    assert "no outcomes" in text_of(page)
    labelled(page.button, "Open the survival demo").click().run()
    assert "160 patients" in text_of(page)
    assert "Survival by stage" in text_of(page)


def test_the_user_names_an_unclear_event_and_sees_the_counts(saved_with):
    saved = saved_with(event=["2"] * 25 + ["1"] * 15)
    page = open_page("survival", saved)
    assert "value in it that means the event" in text_of(page)
    labelled(page.selectbox, "Status").select("event").run()
    labelled(page.multiselect, "Value that means event").select("2").run()
    assert "25 events (event=2), 15 censored" in text_of(open_page("survival", saved))


def test_a_threshold_can_be_cleared_again(saved_with):
    saved = saved_with()
    labelled(open_page("survival", saved).number_input, "Threshold").set_value(12).run()
    box = labelled(open_page("survival", saved).number_input, "Threshold")
    # The browser lets a box be emptied only if it has no default.
    assert box.value == 12 and not box.proto.HasField("default")
    box.set_value(None).run()
    assert stored_settings(saved, SurvivalSettings).outcomes.threshold == "auto"


def test_incomplete_patients_are_named_and_left_out_only_on_request(saved_with):
    page = open_page("survival", saved_with(time_months=["", *map(str, range(1, 40))]))
    assert "Missing time in 'time_months': P001" in text_of(page)
    labelled(page.button, "Leave these patients out").click().run()
    assert "39 patients" in text_of(page)
    assert "P001. Left out of everything" in text_of(page)


@pytest.mark.parametrize(
    ("kind", "title"),
    [("share", "B cell share"), ("niche", "proportion"), ("interaction", "contact")],
)
def test_curves_by_tissue_need_no_training(saved_with, kind, title):
    saved = saved_with()
    saved.update("display", {"survival_kind": kind})
    page = open_page("survival", saved)
    assert not page.error
    assert title in next(line for line in text_of(page).split("\n") if "Survival by" in line)


def test_a_finished_run_shows_every_result(saved_with, brief):
    saved = saved_with()
    open_page("survival", saved)
    predict_outcomes(open_saved(saved), stored_settings(saved, SurvivalSettings))
    text = text_of(open_page("survival", saved))
    for title in (
        "The tissue adds",
        "by HiGINE + clinical",
        "All models",
        "Risk map",
        "windows apart",
    ):
        assert title in text


@pytest.mark.browser
def test_training_in_the_browser_ends_in_an_answer_and_a_saved_model(saved_with, server, tab):
    saved = saved_with()
    chosen = {"survival.models": ["higine"], "survival.folds": 3}
    saved.update(SETTINGS, chosen | {"survival.preset": "paper"})
    tab.goto(f"{server}/survival?study={saved.id}")
    expect(tab.get_by_text("At risk", exact=True)).to_be_visible()
    tab.get_by_text("Train HiGINE and its baselines").click()
    expect(tab.get_by_text("Risk map", exact=True)).to_be_visible()
    settle(tab)
    expect(tab.get_by_test_id("stAlert").filter(has_text="The tissue adds")).to_be_visible()
    tab.get_by_text("Save and apply models").click()
    tab.get_by_role("button", name="Save model").click()
    expect(tab.get_by_text("Saved as")).to_be_visible()
