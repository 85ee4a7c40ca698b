import numpy as np
import pandas as pd
import pytest

from cellecm_core import InputError, cluster_cells, load_study, type_cells
from cellecm_core.analyses.cell_types.proposals import Signature, propose_signatures
from cellecm_core.analyses.cell_types.signatures import types_from
from cellecm_core.cli import main
from cellecm_core.simulate.writer import write_simulation
from tests.staining.cells import POSITIVE, stained_cells

TABLE = [Signature(name, markers) for name, markers in POSITIVE.items()]


def agreement(types, study):
    return (types.cells["cell_type"].astype(str) == study.cells["truth"].astype(str)).mean()


@pytest.mark.parametrize("batch", ["", "run"])
def test_planted_types_are_found_in_both_runs_by_signatures_and_by_clustering(batch):
    study = stained_cells(5, by_marker=bool(batch)).choosing(batch=batch)
    assert agreement(type_cells(study), study) > 0.98
    clusters = cluster_cells(
        study, clusters=5, markers=("CD45", "CD20", "CD3", "CD68", "PanCK", "CD31")
    )
    assert pd.crosstab(clusters.cluster, study.cells["truth"]).max(axis=0).sum() > 0.98 * 3200


def test_cells_that_fit_nothing_stay_unassigned_and_unsure():
    study = stained_cells(6)
    cells = types_from(study, TABLE[:3], 0.5).cells
    unlisted = study.cells["truth"].isin(["Epithelial", "Endothelial"])
    assert ((cells["cell_type"] == "Unassigned") == unlisted).mean() > 0.99
    assert (
        cells["confidence"][unlisted].mean() < 0.05 < 0.95 < cells["confidence"][~unlisted].mean()
    )


def test_a_negative_marker_excludes_and_rows_of_one_name_are_alternatives():
    study = stained_cells(7)
    table = [Signature("Innate", ("CD45",), ("CD3", "CD20"))]
    table += [Signature("Lining", (marker,)) for marker in ("PanCK", "CD31")]
    names = {"Macrophage": "Innate", "Epithelial": "Lining", "Endothelial": "Lining"}
    expected = study.cells["truth"].astype(str).map(names).fillna("Unassigned")
    assert (types_from(study, table, 0.5).cells["cell_type"] == expected).mean() > 0.99


def test_one_of_two_positive_markers_is_not_enough():
    study = stained_cells(3)
    cells = types_from(study, [Signature("T cell", ("CD45", "CD3"))], 0).cells
    assert ((cells["cell_type"] == "T cell") == (study.cells["truth"] == "T cell")).mean() > 0.99


def test_a_subtype_wins_over_its_parent():
    study = stained_cells(3)
    table = [Signature("Immune", ("CD45",)), Signature("T cell", ("CD45", "CD3"))]
    names = {"T cell": "T cell", "B cell": "Immune", "Macrophage": "Immune"}
    expected = study.cells["truth"].astype(str).map(names).fillna("Unassigned")
    assert (types_from(study, table, 0.8).cells["cell_type"] == expected).mean() > 0.99


def test_a_marker_that_is_only_noise_makes_no_type():
    def with_noise(cells):
        return cells.assign(CD56=np.random.default_rng(0).gamma(6, 0.3, len(cells)))

    types = type_cells(stained_cells(8, edit=with_noise))
    assert "NK cell" in types.labels and (types.cells["cell_type"] == "NK cell").mean() < 0.01


def test_cells_without_values_join_no_type_and_no_cluster():
    def emptied(cells):
        cells.loc[cells["roi"] == "r2", "CD45":] = np.nan
        return cells

    study = stained_cells(9, edit=emptied)
    types, clusters, rows = type_cells(study), cluster_cells(study), study.cell_rows("r2")
    assert set(types.cells["cell_type"][rows]) == {"Unassigned"}
    assert np.array_equal(clusters.types({}) == "Unassigned", study.cells["roi"] == "r2")
    assert "400 cells" in types.notes[0] and "400 cells" in clusters.notes[0]


def test_the_table_is_proposed_from_names_as_instruments_write_them():
    panel = ["CD45RO", "CD31_Nd151", "8001752Sm152Di CD3epsi", "Cell: CD8a mean", "Ki-67", "CD44"]
    assert {row.cell_type: row.positive for row in propose_signatures(panel)} == {
        "T cell": (panel[2],),
        "CD8 T cell": (panel[2], panel[3]),
        "Endothelial": (panel[1],),
    }
    assert propose_signatures(["Cy3", "FITC"]) == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("A", ("CD99",), ())], "no marker 'CD99'"),
        ([("A", (), ("CD3",))], "needs a positive marker"),
        ([("A", ("CD3",), ("cd3",))], "both positive and negative"),
        ([("A", ("CD3",), ()), ("B", ("CD3",), ())], "same signature"),
        ([], "empty"),
    ],
)
def test_a_faulty_table_is_explained(rows, message):
    with pytest.raises(InputError, match=message):
        types_from(stained_cells(0, per_roi=20), [Signature(*row) for row in rows], 0.5)


@pytest.mark.parametrize(
    "text",
    [
        "cell_type,positive\nT cell,cd3;CD45\nB cell,CD20;CD45\n",
        "Cell type,Positive,Negative\nT cell,CD3; CD45,CD20;CD68;CD31\nB cell,CD20;CD45,\n",
    ],
)
def test_the_command_reads_a_table_and_follows_its_changes(tmp_path, text):
    write_simulation(stained_cells(1, per_roi=150), tmp_path / "data")
    truth, table = load_study(tmp_path / "data").cells, tmp_path / "signatures.csv"
    for name in ("T cell", "NA"):
        table.write_text(text.replace("T cell", name))
        words = ["types", tmp_path / "data", "--signatures", table, "--out", tmp_path / "out"]
        assert main(list(map(str, words))) == 0
        found = pd.read_csv(tmp_path / "out" / "cell_types.csv", keep_default_na=False)
        assert list(found) == ["roi", "cell_id", "cell_type", "confidence"]
        assert found["cell_id"].tolist() == truth["cell_id"].tolist()
        assert ((found["cell_type"] == name) == (truth["truth"] == "T cell")).mean() > 0.99
