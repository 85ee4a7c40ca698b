"""One sheet gives the same groups, order and reference in every analysis."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core import (
    build_report,
    feature_table,
    find_niches,
    load_study,
    measure_interactions,
    survival_curves,
)
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.classify.target import read_target
from cellecm_core.analyses.cohort.figures import counts_table
from cellecm_core.analyses.interactions.figures import measure_interactions_figures
from cellecm_core.cli import main
from cellecm_core.engine.errors import InputError
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.study.columns import Column, ColumnChoice
from cellecm_core.study.names import find_name
from tests.support.pages import labelled, open_page, text_of


def cohort_of(**columns):
    size, rng = len(next(iter(columns.values()))), np.random.default_rng(0)
    rois = [f"r{number}" for number in range(size)]
    cells = pd.DataFrame(rng.uniform(0, 60, (60 * size, 2)), columns=["x_um", "y_um"])
    cells = cells.assign(roi=np.repeat(rois, 60), cell_type=rng.choice(list("ABCD"), 60 * size))
    sheet = {"roi": rois, "months": np.arange(size) + 1, "event": 1, **columns}
    return Study.assemble("s", cells, pd.DataFrame(sheet))


def levels_everywhere(study):
    curves = survival_curves(study, by="g", time="months", event="event=1").curves
    found = {
        find_niches(study).comparison.conditions,
        measure_interactions(study, permutations=20).comparison.conditions,
        read_target(study, ClassifySettings()).classes,
        tuple(curves.groups["group"]),
        tuple(counts_table(Style(study), "g").table["g"].loc[lambda g: g != "(blank)"]),
    }
    assert len(found) == 1, found
    return found.pop()


@pytest.mark.parametrize(
    ("typed", "levels"),
    [
        (["aa", "Aa", "AA"], ("AA", "Aa", "aa")),
        (["day 14", "day 2", "unknown", "?", "NA"], ("day 2", "day 14")),
        (["Treated", "treated ", "Treated", "untreated"], ("untreated", "Treated")),
        (["drug", "vehicle"], ("vehicle", "drug")),
        (["bleomycin", "sham"], ("sham", "bleomycin")),
        (["post", "pre"], ("pre", "post")),
        (["10", "2.0", "2", "-1"], ("-1", "2", "10")),
        (["+", "-"], ("-", "+")),
    ],
)
def test_one_reading_everywhere(typed, levels):
    study = cohort_of(g=typed * 4).choosing(by="g")
    assert levels_everywhere(study) == levels
    assert levels_everywhere(study.choosing(reference=levels[-1])) == (levels[-1], *levels[:-1])


def test_the_user_overrules_the_reading():
    choice = ColumnChoice(missing=["lost"], order=["NA"])
    study = replace(cohort_of(g=["EU", "NA", "lost"] * 4), column_choices={"g": choice})
    assert levels_everywhere(study) == ("NA", "EU")
    with pytest.raises(InputError, match="reference 'Asia' is no value of 'g'"):
        find_niches(study, reference="Asia")


@given(st.permutations(["ctrl", "Ctrl", "ctrl", "b 10", "b 9", "NA", "", " b 9"]))
def test_the_order_of_the_rows_changes_nothing(typed):
    assert Column.read(pd.Series(typed, name="g")).levels == ("ctrl", "b 9", "b 10")


SHEET = {
    "sex": ["F", "m", "M", "?"],
    "age": ["70", "9,5", "60", "61"],
    "seen": ["31.01.2020", "01.02.2020", "", "03.04.2021"],
    "Status (1=dead)": ["1", "0", "1.0", "0"],
}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("SEX=M", "12"),
        ("sex!=f", "12"),
        ("age>60", "03"),
        (["age>=60", "age<70"], "23"),
        ("seen<2020-02-01", "0"),
        ("Status (1=dead)=1", "02"),
        ("roi=r3,r1", "13"),
    ],
)
def test_filters_by_hand(where, kept):
    study = cohort_of(**SHEET).choosing(where=where)
    assert study.rois == tuple(f"r{digit}" for digit in kept)
    assert len(study.cells) == 60 * len(kept) and "Cohort filter" in study.notes[-1]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("sex=X", "No ROI has 'sex' = X"),
        ("sex!=X", "No ROI has 'sex' = X"),
        ("age>99", "No ROI passes"),
        ("sex>1", "cannot be filtered with >"),
        ("age>old", "takes a number"),
        ("weight=1", "no column 'weight'"),
        ("sex", "needs the form"),
    ],
)
def test_a_filter_that_cannot_work_is_an_error(where, message):
    with pytest.raises(InputError, match=message):
        cohort_of(**SHEET).choosing(where=where)


def test_a_filter_equals_leaving_the_others_out_and_is_stated(small_lung_folder, tmp_path, capsys):
    others = [roi for roi in load_study(small_lung_folder).rois if roi.startswith("C")]
    ways = {"a": ["--where", "condition=allergic"], "b": ["--leave-out", ",".join(others)]}
    for out, words in ways.items():
        assert main(["niches", str(small_lung_folder), "--out", str(tmp_path / out), *words]) == 0
    assert (tmp_path / "a" / "niches.csv").read_text() == (
        tmp_path / "b" / "niches.csv"
    ).read_text()
    assert json.loads((tmp_path / "a" / "run.json").read_text())["design"]["where"] == [
        ways["a"][1]
    ]
    report = build_report(
        load_study(small_lung_folder), where="condition=allergic", run_quick=False
    )
    assert "Cohort filter: condition=allergic" in report.sections[0].remark
    assert report.facts["ROIs"] == "4"
    assert (
        main(
            [
                "check",
                str(small_lung_folder),
                "--out",
                str(tmp_path / "c"),
                "--leave-out",
                "condition=allergic",
            ]
        )
        == 2
    )
    assert "--where" in capsys.readouterr().err


def test_a_group_stands_wherever_a_type_can():
    plain = cohort_of(g=["x", "y"] * 4)
    study = plain.choosing(group={"AB": "a,B", "CD": ["C", "D"], "BC": "B,C"})
    assert find_niches(study, types=["ab"]).types == ("A", "B")
    shares = survival_curves(study, by="share:AB", time="months", event="event=1").patients["value"]
    is_member = plain.cells["cell_type"].isin(["A", "B"])
    assert shares.tolist() == pytest.approx(
        is_member.groupby(plain.cells["roi"].astype(str)).mean().tolist()
    )

    def observed(study, source, target):
        table = measure_interactions(study, permutations=20).table
        return table[(table["from_label"] == source) & (table["to_label"] == target)][
            "observed"
        ].tolist()

    def merged(names):
        cells = plain.cells.assign(cell_type=plain.cells["cell_type"].astype(str).replace(names))
        return Study.assemble("m", cells, plain.samples.reset_index())

    first = {"A": "AB", "B": "AB"}
    assert observed(study, "A", "C") == observed(plain, "A", "C")
    for pair in (("AB", "C"), ("D", "AB"), ("AB", "AB")):
        assert observed(study, *pair) == observed(merged(first), *pair)
    assert observed(study, "AB", "CD") == observed(
        merged(first | {"C": "CD", "D": "CD"}), "AB", "CD"
    )
    assert np.isnan(observed(study, "AB", "A") + observed(study, "AB", "BC")).all()
    assert measure_interactions_figures(measure_interactions(study, permutations=20), Style(study))
    with pytest.raises(InputError, match="a name that no cell type"):
        plain.choosing(group={"a": "B,C"})


def test_a_subjects_share_is_one_number_everywhere():
    study = cohort_of(subject=list("aabbccdd"), g=list("xxxxyyyy"))
    study = Study.assemble("s", study.cells.iloc[50:], study.samples.reset_index())
    niches = find_niches(study)
    pooled = (
        (niches.cells["niche"] == "IDIN-1")
        .groupby(niches.cells["roi"].map(study.design.subject))
        .mean()
    )
    compared = niches.comparison.subjects.query("niche == 'IDIN-1'")["value"]
    sheet = study.samples.assign(months=study.samples["subject"].map("_abcd".index).astype(str))
    curves = survival_curves(
        replace(study, samples=sheet), by="niche:idin-1", time="months", event="event=1"
    )
    table = feature_table(study).query("feature == 'IDIN-1'")
    sums = (
        table.assign(cells=table["value"] * table["weight"])
        .groupby(list("aabbccdd"))[["cells", "weight"]]
        .sum()
    )
    for values in (compared, curves.patients["value"], sums["cells"] / sums["weight"]):
        assert values.tolist() == pytest.approx(pooled.tolist())


def test_a_pairing_column_pairs_different_subjects():
    study = cohort_of(g=list("xy" * 4), litter=list("11223344"))
    for pairing, pairs in (("", 0), ("litter", 4)):
        assert set(find_niches(study, by="g", pairing=pairing).comparison.tests["n_paired"]) == {
            pairs
        }


def test_names_match_loosely_but_keep_their_sign():
    among = ["CD8+ T", "CD8- T", "Centroid X µm", "DNA", "Dna"]
    found = [
        find_name(name, among)
        for name in ("cd8-_t", "CD8 T", "Centroid.X.um", "CD8+t", "dna", "Dna")
    ]
    assert found == ["CD8- T", None, "Centroid X µm", "CD8+ T", None, "Dna"]


def test_the_choices_on_one_page_hold_on_all(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("data", saved)
    labelled(page.selectbox, "Reference").set_value("allergic").run()
    labelled(page.selectbox, "Keep ROIs whose").set_value("roi").run()
    labelled(page.selectbox, "Rule").set_value("!=").run()
    labelled(page.multiselect, "Values").set_value(["A1-1"]).run()
    labelled(page.button, "Apply the filter").click().run()
    assert labelled(page.metric, "ROIs").value == "7"
    page = open_page("interactions", saved)
    assert "control against allergic" in text_of(page)
    assert "--where 'roi!=A1-1'" in page.code[-2].value
    assert "allergic (3 subjects, 3 ROIs), control" in text_of(open_page("classify", saved))


@pytest.mark.parametrize(
    ("columns", "compared"),
    [
        (["tma", "immune_pattern"], "immune_pattern"),
        (["Slide ID", "run2", "fold", "Sex", "OS_Censor", "stage"], "stage"),
        (["tissue", "treatment_arm"], "treatment_arm"),
        (["staining group", "age_group", "response", "Group"], "Group"),
        (["batch", "sex"], "sex"),
        (["plate", "platelets"], "platelets"),
    ],
)
def test_the_default_comparison_is_a_question_and_not_a_batch(columns, compared):
    study = cohort_of(**{name: list("aabb") for name in columns}, months=1)
    assert study.design.by == compared
    assert set(study.design.groupings) == set(columns)


def test_coded_groups_give_way_to_their_names_and_a_patients_number_is_no_quantity():
    numbers, codes = np.arange(101, 115), [1, 2] * 7
    sheet = {"run": list("ab") * 7, "pattern": ["CLR", "DII"] * 7, "sex": list("FFFFFFFMMMMMMM")}
    design = cohort_of(subject=numbers, patient=numbers, Group=codes, **sheet).design
    assert design.groupings == ("pattern", "Group", "sex", "run")
    assert design.quantities == ["months"]
