import numpy as np
import pandas as pd
import pytest

from cellecm_core.analyses.cell_types import clustering as cell_typing
from cellecm_core.analyses.cell_types.gates import Gate, gated_types, suggest_threshold
from cellecm_core.analyses.cell_types.markers import with_marker_values
from cellecm_core.analyses.cohort.figures import cohort_figures, composition_chart
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.workspace.studies import load_study


@pytest.fixture
def planted():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    noise = rng.gamma(4, 0.05, (3, 900))
    cells = {
        **{"roi": "a", "x_um": rng.random(900), "y_um": rng.random(900), "truth": kind.astype(str)},
        **{"CD3": (kind == 1) + noise[0], "CD20": 1000 * ((kind == 2) + noise[1])},
        **{"area": 1e5 * noise[2], "DNA1": noise[2]},
    }
    return Study.assemble("planted", pd.DataFrame(cells))


def test_clusters_recover_planted_types_whatever_the_markers_scale(planted):
    clusters = cell_typing.cluster_cells(planted, clusters=3)
    assert clusters.markers == ("CD3", "CD20")
    assert (clusters.cluster.astype(str) == planted.cells["truth"]).mean() > 0.99
    assert clusters.hints() == ["nothing stands out", "high in CD3", "high in CD20"]
    merged = clusters.types({"Cluster 2": "Lymphocyte", "Cluster 3": " Lymphocyte"})
    assert set(merged) == {"Cluster 1", "Lymphocyte"}


def test_the_suggested_gate_splits_the_two_modes(planted):
    gate = Gate("CD3", suggest_threshold(planted, "CD3"))
    types = gated_types(planted, gate.passing(planted), "T cell")
    assert set(types) == {"T cell", "Unassigned"}
    assert ((types == "T cell") == (planted.cells["truth"] == "1")).mean() > 0.99
    assert not gate.passing(planted, ["A type that is gone"]).any()


def test_markers_are_measured_where_the_table_has_none(cohort):
    cells = with_marker_values(load_study(cohort)).cells
    assert (cells["CD3"] == 1000 + 2 * cells["x_um"]).all()


def test_composition_weighs_subjects_equally_and_can_be_coded():
    cells = pd.DataFrame({"roi": list("aaaaaaaabc"), "cell_type": list("TTTTTTTTBB")})
    samples = {"roi": list("abc"), "subject": ["Ann", "Bob", "Cy"], "condition": list("xxy")}
    study = Study.assemble("s", cells.assign(x_um=range(10), y_um=0), pd.DataFrame(samples))
    shares = composition_chart(Style(study), "condition").table.set_index(["group", "cell_type"])
    assert shares["share"].to_dict() == {
        ("x", "B"): 0.5,
        ("x", "T"): 0.5,
        ("y", "B"): 1,
        ("y", "T"): 0,
    }
    for chart in cohort_figures(Style(study, coded=True)):
        assert "Ann" not in chart.table.to_csv() + (chart.figure.to_json() if chart.figure else "")
