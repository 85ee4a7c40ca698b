"""ROIs in pieces, with the sizes scaled down so that a small one is cut like a slide."""

import numpy as np
import pytest

from cellecm_core import classify, predict
from cellecm_core.analyses.classify import classifier_model as stored
from cellecm_core.analyses.classify import explain, pieces
from cellecm_core.analyses.classify.explain import explain_roi
from cellecm_core.analyses.classify.explanation_figures import explanation_view
from cellecm_core.analyses.classify.figures import classify_methods
from cellecm_core.analyses.classify.pieces import in_pieces
from cellecm_core.models.store import write_model
from cellecm_core.plotting.style import Style
from tests.learning.cohorts import paired_cells
from tests.learning.test_network import network_for


@pytest.mark.parametrize("readout", ["labels", "neighbours", "max"])
def test_pieces_give_the_whole_graphs_answer_and_explanation(lung_graph, readout, monkeypatch):
    network = network_for(lung_graph, readout, n_classes=3).requires_grad_(False)
    whole = in_pieces(lung_graph, 3)
    monkeypatch.setattr(pieces, "PIECE_NODES", lung_graph.n_nodes // 9)
    cut = in_pieces(lung_graph, 3)
    assert len(whole.pieces) == 1 and len(cut.pieces) >= 9
    assert max(len(piece.label) for piece in cut.pieces) < lung_graph.n_nodes / 2
    np.testing.assert_allclose(network.probabilities(cut), network.probabilities(whole), atol=1e-5)
    if readout != "max":
        ours, theirs = (explain_roi(network, graph, 0) for graph in (cut, whole))
        largest = np.abs(theirs.attributions).max()
        np.testing.assert_allclose(ours.attributions, theirs.attributions, atol=1e-3 * largest)
        assert ours.drop_random == pytest.approx(theirs.drop_random, abs=1e-4)


def test_a_sample_keeps_the_whole_rois_counts_and_knows_its_edges(lung_graph, monkeypatch):
    monkeypatch.setattr(pieces, "SAMPLED_TILE_NODES", lung_graph.n_nodes // 30)
    whole, sample = in_pieces(lung_graph, 3), in_pieces(lung_graph, 3, lung_graph.n_nodes // 5)
    assert 0.1 < sample.sampled_share < 0.3
    assert (sample.contacts == whole.contacts).all() and (sample.shares == whole.shares).all()
    for piece in sample.pieces:
        ends = lung_graph.label[sample.pairs[piece.edges]]
        assert (np.sort(ends) == np.sort(piece.label[piece.pairs])).all()


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_run_on_samples_says_so_and_explains_the_planted_contact(
    preset, workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(pieces, "SAMPLED_TILE_NODES", 8)
    monkeypatch.setattr(pieces, "ROI_SAMPLE_NODES", 60)
    monkeypatch.setattr(stored, "ROI_SAMPLE_NODES", 60)
    monkeypatch.setattr(explain, "MOST_KEPT_EDGES", 20)
    study = paired_cells(subjects=8)
    result = classify(study, preset=preset, epochs=2, trials=1, folds=2, repeats=1)
    assert len(result.sampled_shares) == 8 and max(result.sampled_shares) < 0.7
    assert "Of 8 large ROIs, evenly spread tiles" in classify_methods(result)
    assert result.checks["completeness_error"].max() < 0.05
    assert len(result.explanation(study.rois[0]).attributions) == 20

    write_model(stored.classifier_model(result), tmp_path / "model.json")
    applied = predict(study, model=tmp_path / "model.json")
    assert any("evenly spread tiles" in note for note in applied.notes) == (preset == "paper")
    view = explanation_view(result, Style(study), study.rois[:1], top_share=0.05)
    drawn = np.concatenate([links.pairs for links in view.panels[0].links])
    assert "strongest are kept" in view.caption and 0 < len(drawn) <= 3
    assert (np.ptp(view.panels[0].xy_um[drawn, 0], axis=1) == 8).all()
    if preset == "quick":
        assert list(applied.table["predicted"]) == list(study.samples["condition"])
        first = result.edge_types.query("rank == 1")
        assert {*(first["label_a"] + first["label_b"])} <= {"AB", "AC", "BD", "CD"}
        assert result.explanation(study.rois[0]).type_edges.sum() == 64
