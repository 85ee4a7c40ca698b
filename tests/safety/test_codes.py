"""A coded report holds no real name, whatever was typed and whoever drew the figure."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from cellecm_core import build_report, load_study
from cellecm_core.analyses.cohort.figures import cells_view, subject_shares_chart
from cellecm_core.cli import main
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.portable import portable
from cellecm_core.plotting.style import Style
from cellecm_core.report.coded_figures import coded_figure, with_lasting_codes
from cellecm_core.report.codes import NameCoder
from cellecm_core.study import Study
from cellecm_core.study.codes import CODE, ROI, SUBJECT, Codes
from cellecm_core.workspace import views
from cellecm_core.workspace.code_book import code_book, key_table
from cellecm_core.workspace.pins import add_pin
from cellecm_core.workspace.store import RECORD
from cellecm_core.workspace.stored_settings import CODED, NAMES, SETTINGS
from tests.support.pages import labelled, open_page


def cohort(folder, rois, subjects, types=("T", "B"), **columns):
    folder.mkdir()
    xy = np.random.default_rng(0).uniform(0, 80, (2, 60 * len(rois)))
    cells = {"roi": np.repeat(rois, 60), "x_um": xy[0], "y_um": xy[1]}
    pd.DataFrame(cells | {"cell_type": np.resize(types, xy.shape[1])}).to_csv(
        folder / "cells.csv", index=False
    )
    sheet = {"roi": rois, "subject": subjects, "condition": np.resize(["ill", "well"], len(rois))}
    pd.DataFrame(sheet | columns).to_csv(folder / "samples.csv", index=False)
    return folder


def pin(saved, build, caption="", **options):
    style = Style(load_study(saved.folder), **options)
    with code_book(saved, style.study) as codes:
        both = build(style), build(replace(style, coded=True, codes=codes))
    add_pin(saved, *(portable(figure, synthetic=False) for figure in both), caption, [caption])


def careless(style):
    """A figure whose author never heard of codes."""
    sheet = style.study.samples.reset_index()
    names = [*sheet["roi"], *sheet["subject"]]
    figure = go.Figure(go.Bar(x=names, y=np.arange(len(names)), name=names[0], customdata=names))
    figure.add_annotation(text=f"Without {names[-1]}")
    return Chart(f"About {names[0]}", f"Not drawn: {names[1]}.", figure, sheet.set_index("roi").T)


def words_of(report):
    """All of the file but Plotly's own script."""
    html = report.html()
    return html[: html.index("</main>")] + json.dumps(report.items, ensure_ascii=False)


FORMS = ["Zq{}", "zq-{} b", "{}_Zq", "Müller{}", "O'Zq & <{}>", "9{}"]
# A round number may stand in a report for its own sake, as in its style sheet.
MARKS = st.integers(10**6, 10**7 - 1).filter(lambda mark: len(set(str(mark))) > 3)


@settings(max_examples=5, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    st.lists(MARKS, min_size=24, max_size=24, unique=True),
    st.randoms(use_true_random=False),
)
def test_names_planted_in_every_field_are_nowhere_in_the_report(save, tmp_path, marks, random):
    names = [FORMS[(n + marks[0]) % len(FORMS)].format(mark) for n, mark in enumerate(marks)]
    rois, subjects, surnames = names[:8], names[8:16], names[16:]

    def some():
        name = random.choice([*rois, *subjects, *surnames[2:]])
        return random.choice([name, name.upper(), f"near {name}", f"x_{name}_y", f"pt{name}"])

    folder = Path(tempfile.mkdtemp(dir=tmp_path)) / rois[2]
    columns = {"surname": surnames, f"note {some()}": [some(), *[""] * 7]}
    cohort(folder, rois, subjects, ["T", f"like {some()}", "B"], **columns)
    (folder / f"{subjects[3]} notes.csv").write_text("a\n1\n")
    saved = save(folder, leave_out=[rois[0]])
    saved.update(RECORD, {"name": some()})
    saved.update(SETTINGS, {"design.where": [f"subject!={subjects[1]}"]})
    saved.update(NAMES, {"key": {"T": (label := some())}})
    pin(saved, lambda style: cells_view(style, rois[2], []), some(), names={"T": label})
    pin(saved, lambda style: subject_shares_chart(style, "surname"), f"{rois[0]}, {subjects[0]}")
    pin(saved, careless, f"{rois[1]} and {subjects[1]}")
    for options in ({}, {"pins": False, "run_quick": False, "title": some()}):
        named, coded = (
            build_report(load_study(saved.folder), saved, codes=on, **options)
            for on in (False, True)
        )
        assert str(marks[0]) in words_of(named)
        text = words_of(coded) + coded.file_name
        found = [re.search(f".{{0,60}}{mark}", text) for mark in marks[:16] + marks[18:]]
        assert not [one[0] for one in found if one]


def test_every_analysis_of_the_report_with_numbers_for_names(save, tmp_path):
    rois, subjects = ([str(first + n) for n in range(8)] for first in (7351, 8461))
    saved = save(cohort(tmp_path / "d", rois, subjects), leave_out=[rois[0]])
    report = build_report(load_study(saved.folder), saved, codes=True, permutations=100)
    assert len(report.sections) > 3
    assert not re.findall(
        rf"(?<![\w./+])(?:{'|'.join(rois + subjects)})(?![\w/+])", words_of(report)
    )


def test_a_code_means_one_patient_for_good_and_follows_no_order(save, tmp_path):
    rois, subjects = ([f"{kind}{n:02}" for n in range(12)] for kind in ("core", "patient"))
    saved, other = save(cohort(tmp_path / "d", rois, subjects)), save(tmp_path / "d")
    pin(saved, lambda style: subject_shares_chart(style, "condition"))
    key = key_table(saved).set_index("name")["code"]
    saved.update(RECORD, {"options": {"leave_out": [rois[0]]}})
    report = build_report(load_study(saved.folder), saved, codes=True)
    assert key_table(saved).set_index("name")["code"].equals(key) and key.is_unique
    assert key[rois[0]] in " ".join(report.notes)
    *_, now, pinned = (re.findall(CODE, item["csv"]) for item in report.items)
    assert set(pinned) == set(key[subjects]) and set(now) == set(key[subjects[1:]])
    assert pinned == sorted(pinned) and not key[subjects].is_monotonic_increasing
    for box in report.items[-1]["figure"]["data"]:
        assert box["text"][:6] == sorted(set(box["text"]))
    build_report(load_study(other.folder), other, codes=True, run_quick=False)
    assert not key_table(other).equals(key_table(saved))


@pytest.fixture
def code():
    rois = ["P7", "P77", "A1", "PT-0415"]
    samples = pd.DataFrame(
        {"roi": [*rois, "Gone"], "subject": ["2000", "1072", "B", "2", "Ann Lee"]}
    )
    study = Study.assemble("s", pd.DataFrame({"roi": rois, "x_um": 0, "y_um": 0}), samples)
    kinds = {ROI: samples["roi"], SUBJECT: samples["subject"]}
    own = {k: {n: f"{k} BB{2 + at}BB" for at, n in enumerate(names)} for k, names in kinds.items()}
    return NameCoder(study, Codes(own))


@pytest.mark.parametrize(
    ("origin", "text", "expected"),
    [
        ("typed", "p77_mask and P7, of ann-lee", "ROI BB3BB_mask and ROI BB2BB, of Subject BB6BB"),
        ("typed", "pt1072, n = 2000", "pt Subject BB3BB, n = 2000"),
        ("typed", "pt0415 and patient 2", "ROI BB5BB and patient Subject BB5BB"),
        ("typed", "B cells on COL1A1, A10, a 1 µm gap, ECM-2, 2.5 µm", None),
        ("figure", "2 of 2000 B cells", None),
        ("note", "2 ROIs lack it: 1072, B", "2 ROIs lack it: [withheld], [withheld]"),
        ("note", "Smith_J.csv and cells.csv", "a .csv file and cells.csv"),
    ],
)
def test_free_text(code, origin, text, expected):
    assert code(text, origin) == (expected or text)


def test_sorting_keeps_each_point_with_its_values(code):
    trace = go.Scatter(
        x=np.array([1.0, 2, 3]), y=[4, 5, 6], text=["A1", "P7", "P77"], mode="markers"
    )
    chart = Chart("t", "c", go.Figure(trace), pd.DataFrame({"subject": [2, 2000], "n": [2000, 2]}))
    item = coded_figure(portable(chart, synthetic=False), code)
    expected = trace.update(
        x=np.array([2.0, 3, 1]), y=[5, 6, 4], text=[f"ROI BB{n}BB" for n in "234"]
    )
    assert item["figure"]["data"] == json.loads(go.Figure(expected).to_json())["data"]
    assert item["csv"] == "subject,n\nSubject BB2BB,2\nSubject BB5BB,2000\n"


def test_bars_that_are_placed_by_their_order_are_left_in_it(code):
    figure = go.Figure(go.Bar(y=[4, 5], hovertext=["A1", "P7"]))
    item = coded_figure(
        portable(Chart("t", "c", figure, pd.DataFrame({"n": [1]})), synthetic=False), code
    )
    assert item["figure"]["data"][0]["y"] == [4, 5]


def test_no_axis_lists_the_codes_in_the_order_of_the_names(save, small_lung_folder):
    saved = save(small_lung_folder)
    # Eight names are too few to tell an order from chance, so the codes run exactly backwards.
    study = load_study(saved.folder)
    names = {ROI: study.rois, SUBJECT: study.samples["subject"]}
    backwards = {
        k: {n: f"{k} BB{9 - at}BB" for at, n in enumerate(own)} for k, own in names.items()
    }
    saved.replace("codes", backwards)
    report = build_report(study, saved, codes=True, run_quick=False)
    layouts = [item["figure"]["layout"] for item in report.items if "figure" in item]
    axes = [re.findall(CODE, str(layout.get("xaxis", {}).get("ticktext"))) for layout in layouts]
    assert any(axes)
    assert all(codes[:4] == sorted(codes[:4]) for codes in axes)


def test_a_pin_of_the_first_release_gets_the_lasting_codes(code):
    named, numbered = {"text": ["P77 of 2", "x"]}, {"text": ["ROI 1 of Subject 1", "x"]}
    assert with_lasting_codes(numbered, named, code) == {
        "text": ["ROI BB3BB of Subject BB5BB", "x"]
    }


def test_codes_stay_on_and_the_users_words_are_shown(save, tmp_path, capsys):
    saved = save(cohort(tmp_path / "d", ["r1", "r2"], ["m1", "m2"]))
    pin(saved, lambda style: cells_view(style, "r1", []), "The tall baker from Leeds")
    view = views.current_view(saved, "before", "graph")
    assert build_report(load_study(saved.folder), saved).file_name == "d-named.html"
    labelled(open_page("report", saved).toggle, "Replace names by codes").set_value(True).run()
    views.restore_view(saved, view)
    assert saved.read(SETTINGS)[CODED] is True
    assert any("baker from Leeds" in text.value for text in open_page("report", saved).markdown)
    assert main(["report", str(saved.folder), "--out", str(tmp_path / "out")]) == 0
    assert "baker from Leeds" in capsys.readouterr().out
    assert (tmp_path / "out" / "report-coded.html").exists()
    assert set(pd.read_csv(saved.folder / "key.csv")["name"]) == {"r1", "r2", "m1", "m2"}
