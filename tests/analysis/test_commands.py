import json
import shutil
import tomllib

import pandas as pd
import pytest

from cellecm_core.cli import main
from cellecm_core.graph.settings import GraphSettings

CONTRACT = {
    "niches": {
        "niches.csv": "roi node label x_um y_um niche",
        "proportions.csv": "roi niche proportion",
    },
    "interactions": {
        "interactions.csv": "roi from_label to_label observed expected z p_gt p_lt sigval q",
        "comparison.csv": "from_label to_label effect p q",
    },
    "tune": {"trials.csv": "graph trial n_edge dmax_cc_um dmax_ce_um"},
}


def run(command, data, out, *words):
    return main([command, str(data), "--out", str(out), *map(str, words)])


@pytest.mark.parametrize(
    "words",
    [
        ["niches", "--types", "B cell,T cell", "--k", 3, "--by", "Condition"],
        ["niches", "--clustering", "leiden"],
        ["niches", "--clustering", "spectral"],
        ["interactions", "--permutations", 300, "--method", "patch", "--null", "shift"],
        ["tune", "--trials", 12],
    ],
)
def test_same_files_whatever_the_row_order_or_workers(
    small_lung_folder, tmp_path, monkeypatch, words
):
    reordered = shutil.copytree(small_lung_folder, tmp_path / "reordered")
    for name in ("cells.csv", "samples.csv"):
        table = pd.read_csv(reordered / name, dtype=str)
        table.sample(frac=1, random_state=0).to_csv(reordered / name, index=False)
    for workers, data in (("1", small_lung_folder), ("3", reordered)):
        monkeypatch.setenv("CELLECM_WORKERS", workers)
        monkeypatch.setenv("CELLECM_HOME", str(tmp_path / f"home-{workers}"))
        assert run(words[0], data, tmp_path / workers, *words[1:]) == 0
    for name, columns in CONTRACT[words[0]].items():
        table = pd.read_csv(tmp_path / "1" / name)
        assert len(table) and set(columns.split()) <= set(table)
    for path in (tmp_path / "1").glob("*.csv"):
        assert path.read_bytes() == (tmp_path / "3" / path.name).read_bytes()


def test_the_best_settings_drive_other_commands(small_lung_folder, tmp_path):
    assert run("tune", small_lung_folder, tmp_path, "--trials", 4, "--patch-size", 6) == 0
    best = tomllib.loads((tmp_path / "best.toml").read_text())
    assert set(best) == set(GraphSettings.model_fields) and best["patch_size_um"] == 6
    trials = pd.read_csv(tmp_path / "trials.csv").query("graph == 'cell-ecm'")
    assert best["n_edge"] == trials.loc[trials["tuning_f1"].idxmax(), "n_edge"]
    for command in ("graph", "niches", "interactions"):
        out = tmp_path / command
        assert run(command, small_lung_folder, out, "--settings", tmp_path / "best.toml") == 0
        assert best.items() <= json.loads((out / "run.json").read_text())["settings"].items()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["niches", "--types", "Unicorn"], "no cell type 'Unicorn'"),
        (["niches", "--k", 1], "--k"),
        (["interactions", "--by", "weight"], "no column 'weight'"),
        (["interactions", "--null", "pooled"], "--null"),
        (["tune", "--trials", 0], "--trials"),
    ],
)
def test_bad_input_exits_2_with_the_cause(small_lung_folder, tmp_path, capsys, words, cause):
    assert run(words[0], small_lung_folder, tmp_path, *words[1:]) == 2
    assert cause in capsys.readouterr().err
