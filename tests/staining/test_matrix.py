from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from cellecm_core import ecm_clusters, load_study
from cellecm_core.graph.clusters import corrected_means
from cellecm_core.graph.patches import block_means
from cellecm_core.graph.pixels import without_hot_pixels
from cellecm_core.simulate.staining import FAULTS, VIGNETTING, faulty_lung, restained
from tests.graph.test_clusters import stripes
from tests.support.studies import study_of

KINDS = [(0, 0, 0), (100, 10, 0), (0, 100, 10), (10, 0, 100)]


def ari(clusters, truth):
    found = [clusters.maps[roi] for roi in truth]
    return adjusted_rand_score(np.ravel(list(truth.values())), np.ravel(found))


@pytest.mark.parametrize("faults", [*zip(FAULTS), FAULTS, (*FAULTS, VIGNETTING)], ids=", ".join)
def test_the_matrix_is_recovered_under_each_fault(faults):
    study, truth = faulty_lung(21, faults, (260, 300))
    clusters = ecm_clusters(study)
    assert ari(clusters, truth) >= 0.93
    light = 0.5 if VIGNETTING in faults else 1
    assert clusters.staining.corner_light == pytest.approx(light, abs=0.08)
    if faults == FAULTS:
        assert all(
            ari(ecm_clusters(study, scaling=s), truth) < 0.8 for s in ("percentile", "zscore")
        )


@settings(max_examples=15)
@given(st.lists(st.floats(0.5, 2), min_size=3, max_size=3), st.floats(0, 500))
def test_any_gain_and_offset_leave_the_labels_alone(gains, offset):
    images = {f"r{n}": stripes(KINDS, 5, n)[0] for n in range(3)}
    images["r2"] = images["r2"] * np.reshape(gains, (3, 1, 1)) + offset
    study = study_of(images)
    clusters, means = ecm_clusters(study), corrected_means(study)
    assert all(np.array_equal(own, stripes(KINDS)[1]) for own in clusters.maps.values())
    ratio = clusters.staining.gains["r2"] / clusters.staining.gains["r0"]
    assert ratio == pytest.approx(gains, rel=0.06)
    assert means("r2")[0, :, 4:8].mean() == pytest.approx(means("r0")[0, :, 4:8].mean(), rel=0.06)


@pytest.mark.parametrize("offset", [0, 100])
def test_an_empty_roi_stays_empty_and_one_of_pure_matrix_stays_whole(offset):
    levels = {"a": KINDS, "b": KINDS, "empty": KINDS[:1] * 4, "full": [(0, 50, 5)] * 4}
    images = {roi: stripes(own, 8, n)[0] + offset for n, (roi, own) in enumerate(levels.items())}
    maps = ecm_clusters(study_of(images)).maps
    assert np.array_equal(maps["a"], stripes(KINDS)[1])
    assert not maps["empty"].any() and (maps["full"] == 2).all()


def test_a_single_marker_and_a_stitched_image_lose_their_offset():
    image, truth = stripes([(0,), (100,)], 5)
    assert np.array_equal(ecm_clusters(study_of({"r": image + 100}), k_ecm=2).maps["r"], truth)
    image, truth = stripes(KINDS, 5)
    padded = np.pad(image + 100, ((0, 0), (0, 20), (0, 0)))
    assert np.array_equal(
        ecm_clusters(study_of({"r": padded})).maps["r"], np.pad(truth, ((0, 4), (0, 0)))
    )


def test_a_batch_has_one_gain_and_its_rois_keep_their_differences():
    gains = {"a": 1, "b": 1.3, "c": 0.4, "d": 0.52}
    study = study_of({roi: stripes(KINDS, 5)[0] * gain for roi, gain in gains.items()})
    study = replace(study, samples=study.samples.assign(run=list("xxyy"))).choosing(batch="run")
    levels = [own[0, :, 4:8].mean() for own in map(corrected_means(study), study.rois)]
    assert levels / levels[0] == pytest.approx([1, 1.3, 1, 1.3], rel=0.03)
    assert ecm_clusters.key(study) != ecm_clusters.key(study.choosing(batch=""))


@pytest.mark.parametrize("dtype", ["uint16", ">u2", "float32", "int32"])
def test_only_hot_pixels_are_removed(dtype):
    rng = np.random.default_rng(0)
    sparse = (rng.poisson(0.05, (200, 300)) + 100).astype(dtype)
    sparse[50] += 30  # A fibre, one pixel wide.
    hot = sparse.copy()
    hot[0, 0] = hot[120, 77] = 900
    cleaned = without_hot_pixels(hot)
    assert np.argwhere(cleaned != hot).tolist() == [[0, 0], [120, 77]]
    assert cleaned[120, 77] == np.delete(sparse[119:122, 76:79], 4).max() and hot[0, 0] == 900
    assert (block_means(hot, 7, clean=True) == block_means(cleaned, 7)).all()


def test_dimming_half_of_breast_mibi_changes_few_labels(real_data):
    study = load_study(real_data / "breast_mibi")
    usual, dimmed = map(ecm_clusters, (study, restained(study, study.rois[::2], 0.5)))
    assert np.mean([(usual.maps[roi] != dimmed.maps[roi]).mean() for roi in study.rois]) < 0.03
