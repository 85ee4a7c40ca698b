"""Follow-up, stage and covariates as clinical sheets really hold them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core import InputError, survival_curves
from cellecm_core.analyses.survival.clinical import clinical_inputs, clinical_table
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.staging import STAGE_NUMBER, stages_in
from cellecm_core.study.columns import Column
from tests.survival.cohorts import sheet_study

DAYS = [30, 400, 95, 800, 210, 1500, 61, 730]
DIED = [True, False, True, False, True, False, True, True]
EARLIER = [str(days // 2) for days in DAYS]
PROGRESSED = list("11011011")
VITAL = ["Dead" if died else "Alive" for died in DIED]
SOUND = {"os_days": list(map(str, DAYS)), "vital_status": VITAL}


def read(columns, **settings):
    return read_outcomes(sheet_study(**columns), **settings)


def refusal(columns, **settings):
    with pytest.raises(InputError) as raised:
        read(columns, **settings)
    return raised.value


def assert_overall_survival(outcomes):
    assert (outcomes.time.tolist(), outcomes.event.tolist()) == (DAYS, DIED)


def only(died, values=DAYS):
    return [str(value) * (own == died) for value, own in zip(values, DIED, strict=True)]


@pytest.mark.parametrize(
    ("time", "status", "values"),
    [
        ("pfs_months", "progression", PROGRESSED),
        ("DFS_MONTHS", "DFS_STATUS", [("0:DiseaseFree", "1:Recurred")[int(n)] for n in PROGRESSED]),
    ],
)
def test_several_endpoints_are_a_question_and_each_time_keeps_its_event(time, status, values):
    columns = {time: EARLIER, status: values} | SOUND
    question = refusal(columns)
    assert "--time" in str(question)
    first, second = (read(columns, **answer) for answer in question.fixes.values())
    assert first.event.tolist() == [flag == "1" for flag in PROGRESSED]
    assert first.time.tolist() == list(map(int, EARLIER))
    assert_overall_survival(second)
    assert_overall_survival(read(columns, time="os_days"))
    assert_overall_survival(read(columns, event="vital_status=Dead"))
    assert "Check the pair" in read(columns, time=time, event="vital_status=Dead").summary()


@pytest.mark.parametrize("other", ["fixation_time", "time_to_treatment", "pfs_months"])
def test_another_time_is_never_paired_with_death(other):
    outcomes = read({other: EARLIER} | SOUND)
    assert_overall_survival(outcomes)
    assert "Follow-up: 'os_days'" in outcomes.summary()
    assert "'os_days', and the event was vital_status=Dead" in outcomes.methods()
    assert other in str(refusal({other: EARLIER, "vital_status": VITAL}))


def test_the_dead_and_the_living_may_have_a_column_each():
    columns = {"days_to_death": only(True), "days_to_last_follow_up": only(False)}
    outcomes = read(columns | {"vital_status": VITAL}, skip_incomplete=True)
    assert_overall_survival(outcomes)
    assert "or 'days_to_last_follow_up' without the event" in outcomes.summary()


def test_leaving_out_all_the_living_is_neither_advised_nor_done():
    columns = {"days_to_death": only(True), "vital_status": VITAL, "seen": only(False)}
    for skip in (False, True):
        message = str(refusal(columns, skip_incomplete=skip))
        assert "3 of the 3 censored patients" in message and "--skip" not in message
    assert_overall_survival(read(columns, censored_time="seen"))


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d"],
)
def test_follow_up_from_two_dates(form):
    start = pd.date_range("2012-01-02", periods=len(DAYS))
    columns = {
        "date_of_birth": (start - pd.Timedelta(days=20_000)).strftime(form),
        "date_of_surgery": start.strftime(form),
        "date_of_last_followup": (start + pd.to_timedelta(DAYS, "D")).strftime(form),
        "vital_status": VITAL,
    }
    assert_overall_survival(read(columns))
    assert read(columns, time_unit="years").time == pytest.approx(np.array(DAYS) / 365.25)
    question = refusal(columns | {"date_of_diagnosis": columns["date_of_birth"]})
    assert question.fixes["Use date_of_surgery"] == {"time_from": "date_of_surgery"}


def test_excels_day_numbers_are_dates_and_no_durations():
    ends = [str(43_831 + days) for days in DAYS]
    columns = {"surgery_date": ["2020-01-01"] * 8, "vital_status": VITAL}
    assert_overall_survival(read(columns | {"LastContactDate": ends}))
    assert "holds dates" in str(
        refusal({"last_seen": ends, "vital_status": VITAL}, time="last_seen")
    )


def test_a_third_status_can_be_counted_either_way():
    columns = SOUND | {"vital_status": ["Dead.", *VITAL[1:]]}
    answers = refusal(columns).fixes
    assert_overall_survival(read(columns, **answers["Dead. is the event too"]))
    assert read(columns, **answers["They are all censored"]).event.sum() == sum(DIED) - 1


def test_dates_that_could_be_either_way_round_are_refused():
    columns = {
        "surgery": ["01/02/2020"] * 8,
        "last_seen": [f"0{n}/03/2021" for n in range(1, 9)],
        "vital_status": VITAL,
    }
    assert "whether the day or the month" in str(refusal(columns, time="last_seen"))


def test_a_bound_on_time_is_named_and_censors_only_on_request():
    columns = SOUND | {"time_to_treatment": EARLIER}
    columns["os_days"] = [">700" if days > 750 else str(days) for days in DAYS]
    question = refusal(columns, skip_incomplete=True)
    assert "'os_days' holds bounds in place of times: '>700' (D, F)" in str(question)
    outcomes = read(columns, **question.fixes["Censor them at the bound"])
    assert outcomes.time.tolist() == [30, 400, 95, 700, 210, 700, 61, 730]
    assert outcomes.event.tolist() == DIED


def test_an_early_death_given_as_a_bound_is_never_left_out():
    columns = SOUND | {"os_days": ["<31", *SOUND["os_days"][1:]]}
    assert "'<31' (A). Write their times" in str(refusal(columns, skip_incomplete=True))


def test_a_bare_endpoint_beside_its_time_is_offered_as_its_status():
    columns = {"OS": PROGRESSED, "OS.time": EARLIER, "PFI": PROGRESSED, "PFI.time": EARLIER}
    assert list(refusal(columns).fixes.values()) == [
        {"time": "OS.time", "event": "OS="},
        {"time": "PFI.time", "event": "PFI="},
    ]


def test_a_bound_or_a_stray_word_leaves_age_a_number_and_is_named():
    ages = [*map(str, range(50, 64)), ">89", "sixty"]
    columns = {name: own * 2 for name, own in SOUND.items()} | {"age": ages}
    outcomes = read(columns, covariates=["age"])
    np.testing.assert_array_equal(clinical_table(outcomes)["age"], [*range(50, 64), 89, np.nan])
    assert outcomes.notes() == [
        "Missing 'age', as 'sixty' is no number (1): P. Kept, with a middle value in its place.",
        "'age' given as >89 (1): O. Kept, as 89.",
    ]
    assert survival_curves(sheet_study(**columns), by="age").curves.groups["patients"].sum() == 15


@pytest.mark.parametrize(
    ("texts", "kind", "missing"),
    [
        (["1", "2", "3", "4", "n.d.", "[Not Available]", "'--"], "number", 3),
        (["ND", "HFD", "NR", "None", "Not reported"], "category", 1),
        (["<65", ">=65"], "category", 0),
        (["0", "1+", "2+", "3+"], "category", 0),
        (["1,2", "3,4", "9,10"], "category", 0),
        (["1,5", "3,25", "9"], "number", 0),
        ([*"1234"] * 5 + ["1a"], "category", 0),
        ([*"1234"] * 5 + ["vehicle"], "category", 0),
    ],
)
def test_kinds_and_spellings_of_missing(texts, kind, missing):
    column = Column.read(pd.Series(texts))
    assert (column.kind, len(column.missing)) == (kind, missing)


def test_a_stage_covers_its_spellings_and_substages():
    stage = ["I", "1", "Stage I", "IA2", "1b", "II", "stage IIB", "Ⅳ"]
    outcomes = read(SOUND | {"stage": stage}, stage="stage=I")
    assert outcomes.patients["late_stage"].tolist() == [0] * 5 + [1] * 3
    assert outcomes.stages[STAGE_NUMBER].tolist() == [1] * 5 + [2, 2, 4]


@given(
    number=st.integers(1, 4),
    roman=st.booleans(),
    prefix=st.sampled_from(["", "Stage ", "stage_", "Stage", "AJCC stage ", "p", "yp", "FIGO "]),
    substage=st.sampled_from(["", "a", "B", " C", "A1"]),
)
def test_any_usual_spelling_gives_the_stage(number, roman, prefix, substage):
    text = prefix + (["I", "II", "III", "IV"][number - 1] if roman else str(number)) + substage
    assert [stage.number for stage in stages_in(text)] == [number]


@pytest.mark.parametrize("odd", ["Not reported", "not staged", "X", "pT2", "I/II", "see notes"])
def test_one_unreadable_stage_is_named_and_the_model_keeps_its_form(odd):
    stage = ["I", "I", "II", "III", "IIIB/IV", "IV", "0", odd]
    outcomes = read(SOUND | {"stage": stage}, stage="stage=I")
    inputs = clinical_inputs(clinical_table(outcomes))
    np.testing.assert_array_equal(inputs[STAGE_NUMBER], [1, 1, 2, 3, 3.5, 4, 0, np.nan])
    np.testing.assert_array_equal(outcomes.patients["late_stage"], [0, 0, 1, 1, 1, 1, 0, np.nan])
    assert outcomes.flagged["subject"].tolist() == ["H"]


@pytest.mark.parametrize(
    ("stage", "early", "late"),
    [
        (["A", "B", "C", "X"], "A", [0, 1, 1, np.nan]),
        (["pT1a", "T2", "pT3", "pTx"], "T1", [0, 1, 1, np.nan]),
        (["I-II", "III-IV", "I-II", "IV"], "I-II", [0, 1, 0, 1]),
        (["0", "1", "1", "0"], "1", [1, 0, 0, 1]),
    ],
)
def test_other_scales_of_stage(stage, early, late):
    outcomes = read(SOUND | {"stage": stage * 2}, stage=f"stage={early}")
    np.testing.assert_array_equal(outcomes.patients["late_stage"], late * 2)
