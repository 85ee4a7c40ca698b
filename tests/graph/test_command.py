import json

import numpy as np
import pandas as pd
import pytest

from cellecm_core import build_graphs, load_study
from cellecm_core.cli import main
from cellecm_core.simulate.lung import demo_cohort


def run(*words):
    return main([str(word) for word in words])


def test_graph_writes_the_contract(small_lung_folder, tmp_path):
    (tmp_path / "s.toml").write_text("n_edge = 3\ndmax_cc_um = 30\n")
    words = ["--settings", tmp_path / "s.toml", "--dmax-cc", "9", "--k-ecm", "auto"]
    assert run("graph", small_lung_folder, "--out", tmp_path, *words) == 0
    nodes, edges = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("nodes", "edges"))
    assert list(nodes) == ["roi", "node", "kind", "label", "x_um", "y_um"]
    assert list(edges) == ["roi", "source", "target", "kind", "distance_um"]
    assert set(nodes.query("kind == 'ecm'")["label"]) == {"ECM-1", "ECM-2", "ECM-3"}
    assert (edges["source"] < edges["target"]).all()
    assert not edges.duplicated(["roi", "source", "target"]).any()
    by_id = nodes.set_index(["roi", "node"])
    source, target = (
        by_id.loc[pd.MultiIndex.from_frame(edges[["roi", end]])].reset_index(drop=True)
        for end in ("source", "target")
    )
    assert (source["kind"] + "-" + target["kind"]).equals(edges["kind"])
    lengths = np.hypot(source["x_um"] - target["x_um"], source["y_um"] - target["y_um"])
    assert np.allclose(lengths, edges["distance_um"], atol=1e-5)
    assert 8.9 < edges.query("kind == 'cell-cell'")["distance_um"].max() <= 9

    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["settings"]["n_edge"], record["seed"], record["synthetic"]) == (3, 0, True)
    assert record["input_digests"]["cells"] == load_study(small_lung_folder).digest("cells")
    assert record["seconds"]["Total"] >= record["seconds"]["Writing"] > 0


def test_a_cohort_without_images_gets_cell_graphs(real_data, tmp_path):
    assert run("graph", real_data / "breast_imc", "--out", tmp_path) == 0
    assert pd.read_csv(tmp_path / "nodes.csv")["kind"].value_counts().to_dict() == {"cell": 285_851}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--n-edge", "0"], "N_edge (--n-edge) cannot be '0'"),
        (["--k-ecm", "many"], "'auto'"),
        (["--dmax-cc", "nan"], "Dmax_CC"),
        (["--ecm", "Nothing"], "Nothing"),
        (["--column", "x"], "ROLE=NAME"),
        (["--settings", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_options_exit_2_with_a_message(small_lung_folder, tmp_path, capsys, words, message):
    assert run("graph", small_lung_folder, "--out", tmp_path, *words) == 2
    assert message in capsys.readouterr().err


def test_a_misspelt_setting_is_not_ignored(small_lung_folder, tmp_path, capsys):
    (tmp_path / "s.toml").write_text("n_edges = 3")
    assert (
        run("graph", small_lung_folder, "--out", tmp_path, "--settings", tmp_path / "s.toml") == 2
    )
    assert "no setting 'n_edges'" in capsys.readouterr().err


def test_simulate_is_seeded_and_never_overwrites(tmp_path, capsys):
    assert run("simulate", "demo", "--out", tmp_path / "demo", "--seed", "4") == 0
    written, direct = load_study(tmp_path / "demo"), demo_cohort(4)
    assert written.synthetic
    assert written.samples.groupby("condition")["subject"].nunique().min() >= 5
    assert build_graphs(written).node_table().equals(build_graphs(direct).node_table())
    assert run("simulate", "demo", "--out", tmp_path / "demo") == 2
    assert "not empty" in capsys.readouterr().err
