import json

import pandas as pd
import pytest

from cellecm_core.cli import main
from cellecm_core.simulate.writer import write_simulation
from tests.survival.cohorts import small_cohort

OUTCOME = ["--time", "time_months", "--event", "event=1"]


@pytest.fixture
def folder(tmp_path):
    write_simulation(small_cohort(), tmp_path / "data")
    return tmp_path / "data"


def run(*words):
    try:
        return main([str(word) for word in words]) or 0
    except SystemExit as stop:
        return stop.code


def edit_sheet(folder, change):
    sheet = pd.read_csv(folder / "samples.csv", dtype=str)
    change(sheet)
    sheet.to_csv(folder / "samples.csv", index=False)


def test_the_command_writes_its_tables_and_a_model_for_predict(brief, folder, tmp_path, capsys):
    def add_gaps(sheet):
        sheet.loc[0, "stage"] = ""
        sheet.loc[len(sheet)] = sheet.loc[1].to_dict() | {"roi": "lost", "subject": "P999"}

    edit_sheet(folder, add_gaps)
    out = tmp_path / "out"
    assert (
        run("survival", folder, "--out", out, *OUTCOME, "--stage", "stage=I", "--folds", "3") == 0
    )
    said = capsys.readouterr()
    assert "No cells (1): P999" in said.err
    assert "Missing stage (1): P001" in said.err
    assert "The tissue adds" in said.out
    metrics, predictions = (pd.read_csv(out / f"{name}.csv") for name in ("metrics", "predictions"))
    assert list(metrics)[:4] == ["model", "metric", "mean", "sd"]
    assert list(predictions)[:4] == ["model", "subject", "fold", "risk"]
    assert {"stage", "clinical", "gin", "higine", "higine+stage"} <= set(metrics["model"])
    assert set(predictions.groupby("model")["risk"].count()) == {40}
    start = pd.read_csv(out / "kaplan_meier.csv").query("time == 0")
    assert set(start.groupby("model")["at_risk"].sum()) == {40}
    assert "Training HiGINE" in json.loads((out / "run.json").read_text())["seconds"]

    assert run("predict", folder, "--out", tmp_path / "new", "--model", out / "model.json") == 0
    assert pd.read_csv(tmp_path / "new" / "predictions.csv")["risk"].count() == 40


def test_a_bad_time_stops_the_command_until_the_user_consents(folder, tmp_path, capsys):
    edit_sheet(folder, lambda sheet: sheet.update(pd.DataFrame({"time_months": ["-3"]}, [4])))
    words = ["survival", folder, "--out", tmp_path / "out", *OUTCOME, "--no-train", "--by", "sex"]
    assert run(*words) == 2
    assert "Negative time in 'time_months': P005" in capsys.readouterr().err
    assert run(*words, "--skip-incomplete") == 0
    assert pd.read_csv(tmp_path / "out" / "flagged_patients.csv")["subject"].tolist() == ["P005"]
    assert len(pd.read_csv(tmp_path / "out" / "groups.csv")) == 39
