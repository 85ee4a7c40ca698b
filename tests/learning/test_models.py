import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellecm_core import InputError, Study, build_graphs, classify, predict, simulate_study
from cellecm_core.analyses.classify.classifier_model import classifier_model, predict_classes
from cellecm_core.cli import main
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.models.matching import graph_card, graphs_for_card, matching_names
from cellecm_core.models.store import StoredModel, list_models, load_model, save_model, write_model
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.study import ArrayImage


@pytest.fixture(scope="module")
def model(lung_result):
    return classifier_model(lung_result)


def small(value):
    return StoredModel("survival", {"sizes": (1, 2)}, {"w": np.full((2, 3), value).T})


def retyped(study, rename):
    cells = study.cells.assign(cell_type=study.cells["cell_type"].astype(str).map(rename))
    samples = study.samples.reset_index()
    return Study.assemble("", cells, samples, images=study.images, ecm_markers=study.ecm_markers)


def reimaged(study, rename=str, gain=1, channels=slice(None)):
    names = study.channels[channels]
    renamed = tuple(map(rename, names))
    images = {
        roi: ArrayImage(renamed, image.shape, image.read(names) * np.float32(gain))
        for roi, image in study.images.items()
    }
    return replace(study, images=images, ecm_markers=renamed)


def test_a_name_is_safe_and_never_changes_its_meaning(workspace):
    card = save_model(small(1), "../My model?")
    assert card == workspace.models / "My-model.json" == save_model(small(1), "my model")
    for name in ("MY MODEL", "demo-classifier"):
        with pytest.raises(InputError, match="already called"):
            save_model(small(2), name)
    for way in ("my model", card, card.with_suffix(".safetensors"), card.parent):
        np.testing.assert_array_equal(load_model(way).arrays["w"], small(1).arrays["w"])
    assert [entry.name for entry in list_models("survival") if not entry.shipped] == ["My-model"]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".safetensors", pickle.dumps({"w": 1}), "missing or damaged"),
        (".safetensors", b"", "missing or damaged"),
        (".json", b"[1", "damaged"),
        (".json", b'{"format": 99, "kind": "classifier"}', "newer"),
        (".json", b'{"format": 1, "kind": "classifier"}', "not the file"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, suffix, content, message):
    card = write_model(small(1), tmp_path / "model.json")
    card.with_suffix(suffix).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(card)


def test_the_card_describes_the_model_and_names_no_subject(model, lung, tmp_path):
    text = write_model(model, tmp_path / "model.json").read_text()
    card = json.loads(text)
    assert {"format", "labels", "classes", "metrics", "data_digest"} <= set(card)
    assert np.shape(card["graph"]["ecm"]["centres"]) == (4, len(lung.ecm_markers))
    assert card["graph"]["settings"]["n_edge"] == 5
    assert not any(roi in text for roi in lung.rois)


def test_a_stored_network_repeats_its_held_out_predictions(model, lung, lung_result):
    first = replace(
        model, card=model.card | {"networks": model.card["networks"][:1], "sharpness": 1}
    )
    table = predict_classes(lung, first)[lung_result.target.fold == 0]
    np.testing.assert_allclose(table.filter(like="p_"), lung_result.folds[0].probabilities, 1e-4)
    assert "flatter" in table.attrs["notes"][0]


def test_one_roi_gets_the_stored_clusters_and_not_its_own(model, lung):
    roi = lung.rois[-1]
    alone = Study.assemble(
        "",
        lung.cells[lung.cells["roi"] == roi],
        lung.samples.reset_index(),
        images={roi: lung.images[roi]},
    )
    graph = graphs_for_card(alone, model.card["graph"])[0].rois[roi]
    np.testing.assert_array_equal(graph.label, build_graphs(lung).rois[roi].label)


def test_other_spellings_and_another_channel_order_give_the_same_predictions(model, lung):
    other = retyped(lung, lambda name: name.upper().replace(" ", "_"))
    other = reimaged(other, str.lower, channels=slice(None, None, -1))
    pd.testing.assert_frame_equal(predict_classes(other, model), predict_classes(lung, model))
    assert not matching_names(["CD8- T", "CD4-T"], ["CD8+ T", "CD8 T", "CD4+T"])


def test_mismatches_are_explained(model, lung):
    rare = retyped(lung, lambda name: name.replace("Neutrophil", "Basophil"))
    notes = " ".join(predict_classes(rare, model).attrs["notes"])
    assert "does not know Basophil" in notes and "trained with Neutrophil" in notes
    assert "Intensities differ" in predict_classes(reimaged(lung, gain=3), model).attrs["notes"][0]
    for study, message in [
        (retyped(lung, lambda name: name[:4]), "does not know: Airw"),
        (reimaged(lung, channels=slice(1, None)), "needs images of Collagen VI to"),
        (replace(lung, images={}), "has no images"),
    ]:
        with pytest.raises(InputError, match=message):
            predict_classes(study, model)


def test_a_new_cohort_is_corrected_to_the_staining_of_the_model(model, lung):
    graphs = graphs_for_card(reimaged(lung, gain=257), model.card["graph"])[0]
    for roi, graph in build_graphs(lung).rois.items():
        np.testing.assert_array_equal(graphs.rois[roi].label, graph.label)
    uncorrected = graph_card(lung, GraphSettings(scaling="percentile"))
    with pytest.raises(InputError, match="same units"):
        graphs_for_card(reimaged(lung, gain=257), uncorrected)


def test_a_model_needs_only_what_its_graph_holds(lung):
    for graph, study in {"cell": replace(lung, images={}), "ecm": retyped(lung, len)}.items():
        model = classifier_model(classify(lung, graph=graph, epochs=1, folds=2, repeats=1))
        pd.testing.assert_frame_equal(predict_classes(study, model), predict_classes(lung, model))


def test_a_file_that_now_holds_another_model_is_not_answered_from_the_cache(model, lung, tmp_path):
    card = write_model(model, tmp_path / "model.json")
    assert "control" in set(predict(lung, model=card).table["predicted"])
    write_model(replace(model, card=model.card | {"classes": ["a", "b"]}), card)
    assert set(predict(lung, model=card).table["predicted"]) == {"a", "b"}
    write_model(replace(model, card=model.card | {"labels": ["a"]}), card)
    with pytest.raises(InputError, match="restore it"):
        predict(lung, model=card)


def test_the_included_model_recognises_new_mice():
    study = lung_cohort(7, mice=(3, 3), rois_per_mouse=1)
    prediction = predict(study, model="demo-classifier")
    assert list(prediction.table["predicted"]) == list(study.samples["condition"])
    assert not prediction.notes
    assert load_model("demo-classifier").card["graph"]["cell_types"] == list(
        simulate_study("demo").cell_types
    )


def test_the_commands_save_and_apply_a_model(workspace, small_lung_folder, tmp_path, capsys):
    data = [str(small_lung_folder), "--out", str(tmp_path / "out")]
    assert (
        main(["classify", *data, "--epochs", "2", "--repeats", "1", "--save-model", "lungs"]) == 0
    )
    # These predictions must not replace the cross-validated ones, beside their metrics.
    assert main(["predict", *data, "--model", "lungs"]) == 2
    data[-1] = str(tmp_path / "applied")
    assert main(["predict", *data, "--model", "lungs"]) == 0
    table = pd.read_csv(tmp_path / "applied" / "predictions.csv")
    assert list(table["predicted"]) == ["allergic"] * 4 + ["control"] * 4
    assert main(["predict", *data, "--model", "liver"]) == 2
    assert "lungs, demo-classifier" in capsys.readouterr().err
