import numpy as np
import pytest

from cellecm_core import InputError
from cellecm_core.analyses.survival.clinical import clinical_inputs, clinical_table
from cellecm_core.analyses.survival.outcomes import read_outcomes
from tests.survival.cohorts import sheet_study

GOOD = {"months": ["5", "10", "20", "40"], "status": ["Dead", "Alive", "Dead", "Alive"]}


def read(settings=(), **columns):
    settings = {"time": "months", "event": "status=Dead", **dict(settings)}
    return read_outcomes(sheet_study(**GOOD | columns), **settings)


def test_a_patient_censored_before_the_threshold_has_no_label():
    outcomes = read({"threshold": 20})
    np.testing.assert_array_equal(outcomes.short, [1, np.nan, 0, 0])
    assert (
        "2 events (status=Dead), 2 censored. At 20 months: 1 short, 2 long, 1 c"
        in outcomes.summary()
    )


@pytest.mark.parametrize(
    ("status", "event"),
    [
        (["2", "1", "2", "1"], "status=2"),
        (["0", "1", "0", "1"], "status=0"),
        (["1.0", "0", "1", "0,0"], "STATUS = 1"),
        (["dead ", "ALIVE", "Dead", "alive"], "status=DEAD"),
        (["1:DECEASED", "0:LIVING", "1:DECEASED", "0:LIVING"], "status=1:deceased"),
        (["Dead, cancer", "Dead", "Dead, cancer", "Dead"], "status=Dead, cancer"),
        (["cancer", "alive", "other", "alive"], "status=cancer,other"),
    ],
)
def test_only_the_named_values_are_events(status, event):
    assert read({"event": event}, status=status).event.tolist() == [True, False, True, False]


def test_a_column_name_may_hold_an_equals_sign():
    outcomes = read({"event": "OS (1=dead)=1"}, **{"OS (1=dead)": ["1", "0", "0", "0"]})
    assert outcomes.event.sum() == 1


def test_the_summary_shows_where_a_mistyped_stage_went():
    outcomes = read({"stage": "stage=Ia,Id"}, stage=["Ia", "Ib", "II", "II"])
    assert "Stage: 1 early (Ia), 3 late (Ib, II)." in outcomes.summary()
    assert "No patient has the stage Id." in outcomes.summary()


def test_decimal_commas_and_blank_second_rows_are_read():
    outcomes = read(
        subject=list("AABC"), months=["5,5", "", "1e1", "7"], status=["Dead", "", "Dead", "Alive"]
    )
    assert outcomes.patients["time"].to_dict() == {"A": 5.5, "B": 10, "C": 7}


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({}, {"months": ["5", "-1", "20", "40"]}, "Negative time in 'months': B"),
        ({}, {"months": ["5", "10", "NA", ""]}, "Missing time in 'months': C, D"),
        ({}, {"months": ["5", "10", "20", "inf"]}, "'inf' in 'months'.*not a number: D"),
        ({}, {"status": ["Dead", "", "Dead", "Alive"]}, "Missing status in 'status': B"),
        ({}, {"status": ["Dead", "Alive", "Lost", "Alive"]}, r"'Lost' \(C\)"),
        ({}, {"subject": list("AABC")}, r"disagree on 'months': A \(5 and 10\)"),
        ({}, {"status": ["Alive"] * 4}, "no events.*are Alive"),
        ({"event": "status"}, {}, "COLUMN=VALUE.*Alive, Dead"),
        ({"time": "days"}, {}, "no column 'days'"),
        ({"threshold": 1825}, {}, "outside the follow-up times, 5 to 40"),
        ({"stage": "stage=A"}, {"stage": ["I", "II", "I", "II"]}, "no patient early"),
        ({"covariates": ["MONTHS"]}, {}, "is the outcome"),
    ],
)
def test_bad_input_is_named(settings, columns, message):
    with pytest.raises(InputError, match=message):
        read(settings, **columns)


def test_a_third_status_can_be_declared_censored():
    outcomes = read({"censored": ["alive", "lost"]}, status=["Dead", "Alive", "Lost", "Alive"])
    assert outcomes.event.sum() == 1


def test_nobody_is_left_out_or_filled_in_without_being_listed():
    outcomes = read(
        {"skip_incomplete": True, "stage": "stage=1", "covariates": ["age"]},
        months=["5", "-1", "20", "40"],
        stage=["1", "2", "", "2.0"],
        age=["", "50", "60", "70"],
        without_cells=["D"],
    )
    assert list(outcomes.patients.index) == ["A", "C", "D"]
    assert outcomes.flagged.set_index("subject")["problem"].to_dict() == {
        "A": "Missing 'age'",
        "B": "Negative time in 'months'",
        "C": "Missing stage",
        "D": "No cells",
    }


@pytest.mark.parametrize("name", ["status", "censored"])
def test_a_code_of_unclear_meaning_is_never_guessed(name):
    with pytest.raises(InputError, match="give --event"):
        read_outcomes(sheet_study(months=GOOD["months"], **{name: ["0", "1", "1", "0"]}))


def test_plain_words_are_guessed():
    settings = read_outcomes(sheet_study(**GOOD)).settings
    assert (settings.time, settings.event) == ("months", "status=Dead")


def test_the_clinical_model_sees_stage_in_full():
    settings = {"stage": "stage=Ia,ib", "covariates": ["sex"]}
    table = clinical_table(
        read(settings, stage=["Ia", "Ib", "IIIa", "IV"], sex=["F", "M", "M", "?"])
    )
    assert clinical_inputs(table, "stage").squeeze().tolist() == [0, 0, 1, 1]
    np.testing.assert_array_equal(clinical_inputs(table), [[1, 0], [1, 1], [3, 1], [4, np.nan]])
