import json
from urllib.parse import parse_qs, urlsplit

from cellecm_core import build_report, load_study
from cellecm_core.analyses import registry
from cellecm_core.analyses.classify.crossvalidation import classify
from cellecm_core.engine.settings import leaves
from cellecm_core.plotting.tissue_table import tissue_table
from cellecm_core.ui import display
from cellecm_core.ui.session import ON_SCREEN
from cellecm_core.workspace.stored_settings import SETTINGS, note_shown
from tests.support.pages import labelled, open_page, text_of


def test_a_view_is_named_compared_and_restored_by_its_link(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("graph", saved)
    labelled(page.slider, "N_edge").set_value(9).run()
    labelled(page.text_input, "Name the current settings").set_value("Dense")
    labelled(page.button, "Save view").click().run()
    link = urlsplit(page.code[0].value)
    assert link.path.endswith("graph")
    labelled(page.slider, "N_edge").set_value(2).run()
    labelled(page.slider, "Dmax_CE").set_value(11.0).run()

    report = open_page("report", saved)
    labelled(report.radio, "Section").set_value("Compare views").run()
    assert not report.exception
    assert report.dataframe[0].value.values.tolist() == [
        ["N_edge", "9", "2"],
        ["Dmax_CE", "7", "11"],
    ]

    page = open_page("graph", saved)
    page.query_params.update(parse_qs(link.query))
    page.run()
    assert [labelled(page.slider, name).value for name in ("N_edge", "Dmax_CE")] == [9, 7.0]
    page.button(key="Restore-previous").click().run()
    assert [labelled(page.slider, name).value for name in ("N_edge", "Dmax_CE")] == [2, 11.0]


def test_every_analysis_can_be_compared_and_reported_under_codes(save, awkward_folder):
    saved = save(awkward_folder)
    study = load_study(saved.folder)
    quick = {"permutations": 100, "trials": 2, "epochs": 2, "folds": 2}
    analyses = [one for one in registry.analyses()[1:] if one.figures and one.page != "survival"]
    for analysis in analyses:
        model = analysis.step.settings_type
        settings = model(**{name: quick[name] for name in quick if name in leaves(model)})
        analysis.step(study, settings)
        note_shown(saved, analysis.id, settings)
    page = open_page("report", saved)
    labelled(page.radio, "Section").set_value("Compare views").run()
    assert not page.exception
    report = build_report(study, saved, codes=True)
    assert [section.title for section in report.sections[2:]] == [one.title for one in analyses]
    assert "Secret" not in json.dumps([report.items, report.methods])


def test_a_view_shows_only_its_own_results(save, small_lung_folder, monkeypatch):
    saved, drawn = save(small_lung_folder), {}
    saved.update(SETTINGS, {"classify.folds": 2, "classify.epochs": 1})
    settings = open_page("classify", saved).session_state[ON_SCREEN]["classify"]
    classify(load_study(saved.folder), settings)
    for name in ("classify", "niches"):
        open_page(name, saved)
    page = open_page("graph", saved)
    labelled(page.select_slider, "K_ECM").set_value(6).run()
    labelled(page.button, "Save view").click().run()
    monkeypatch.setattr(
        display, "figure_menu", lambda _, shown, style, key: drawn.update({key: shown})
    )
    report = open_page("report", saved)
    labelled(report.radio, "Section").set_value("Compare views").run()
    assert "Classification: not computed with this view's settings" in text_of(report)
    assert tissue_table(drawn["compare-0-niches-0"])["layer"].str.startswith("ECM-5").any()
