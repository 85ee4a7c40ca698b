import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from cellecm_core import InputError, build_graphs, ecm_clusters, load_study
from cellecm_core.graph.patches import block_means
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.stats.kmeans import fit_centres, nearest_centre, silhouettes
from tests.support.studies import study_of


def stripes(levels, noise=0.0, seed=0):
    """Vertical stripes, 20 px wide, with the given marker levels; and the stripe of each patch."""
    rng = np.random.default_rng(seed)
    image = np.repeat(np.array(levels, float).T, 20, axis=1)[:, None, :] * rng.uniform(
        0.7, 1.3, (1, 60, 20 * len(levels))
    )
    image += rng.uniform(0, noise, image.shape)
    return image, np.tile(np.repeat(np.arange(len(levels)), 4), (12, 1))


@given(st.integers(1, 23), st.integers(1, 23), st.integers(1, 9), st.booleans())
def test_a_patch_averages_the_pixels_it_has(rows, columns, side, with_gaps):
    plane = np.random.default_rng(rows).integers(0, 65535, (rows, columns), dtype=np.uint16)
    if with_gaps:
        plane = np.where(plane % 5, plane, np.nan)
    means = block_means(plane, side)
    assert means.shape == (-(-rows // side), -(-columns // side))
    for (row, column), mean in np.ndenumerate(means):
        block = plane[row * side : (row + 1) * side, column * side : (column + 1) * side]
        measured = block[np.isfinite(block)]
        assert mean == pytest.approx(measured.mean() if measured.size else 0)


def test_patches_are_whole_pixels_and_border_patches_sit_on_their_own():
    study = study_of({"r": np.ones((1, 10, 13))}, pixel_size_um=0.49)
    assert build_graphs(study).rois["r"].xy_um == pytest.approx(
        np.array([[4.5, 4.5], [11, 4.5]]) * 0.49
    )


@pytest.mark.parametrize("scaling", ["fitted", "percentile", "zscore"])
@pytest.mark.parametrize("noise", [0, 30])
def test_background_is_dropped_whether_zero_or_noisy(noise, scaling):
    image, truth = stripes([(0, 0, 0), (100, 0, 0), (0, 200, 0), (0, 0, 900)], noise)
    assert np.array_equal(ecm_clusters(study_of({"r": image}), scaling=scaling).maps["r"], truth)


def test_a_dim_marker_on_zero_background_is_kept():
    image, truth = stripes([(0, 0), (0.2, 0), (0, 5000)])
    assert np.array_equal(ecm_clusters(study_of({"r": image}), k_ecm=3).maps["r"], truth)


@pytest.mark.parametrize(
    "levels",
    [
        [(100, 0, 0), (0, 100, 0), (0, 0, 100)],
        [(5, 0, 0), (0, 900, 0), (0, 0, 900)],
        [(100, 0, 0), (100, 100, 0), (100, 0, 100)],
        [(60,), (80,), (100,)],
        [(7,)],
    ],
)
@pytest.mark.parametrize("k", [3, 4])
def test_an_image_that_is_matrix_everywhere_loses_nothing(levels, k):
    study = study_of({"r": stripes(levels, noise=1)[0]})
    clusters = ecm_clusters(study, k_ecm=k)
    assert clusters.maps["r"].all()
    assert not clusters.has_background
    assert not ecm_clusters(study, k_ecm=k, background="lowest").maps["r"].all()


def test_a_small_hole_is_background_even_without_a_cluster_of_its_own():
    image, _ = stripes([(100, 0, 0), (0, 100, 0), (0, 0, 100)])
    image[:, :5, :5] = 0
    clusters = ecm_clusters(study_of({"r": image}), k_ecm=3)
    assert np.argwhere(clusters.maps["r"] == 0).tolist() == [[0, 0]]


def test_empty_and_sparse_channels():
    assert ecm_clusters(study_of({"r": np.zeros((2, 30, 30))}), k_ecm="auto").labels == ()
    image = np.zeros((2, 200, 200))
    image[0, :5, :15] = 4  # 0.2% of the patches, so the 99.5th percentile is 0
    clusters = ecm_clusters(study_of({"r": image}))
    assert clusters.patch_counts().tolist() == [1597, 3]


@pytest.mark.parametrize("scaling", ["fitted", "percentile", "zscore"])
def test_a_transposed_image_gives_the_transposed_clusters(scaling):
    image = np.random.default_rng(0).gamma(0.3, 1, (3, 403, 391)).astype(np.float32)
    image[0, :, 40:44] += 10  # a vertical fibre
    upright, turned = (
        ecm_clusters(study_of({"r": pixels}), patch_size_um=2, scaling=scaling).maps["r"]
        for pixels in (image, image.transpose(0, 2, 1))
    )
    assert np.array_equal(upright, turned.T)
    assert upright[:, 20:22].all()


def test_a_cluster_means_the_same_in_every_roi():
    first, _ = stripes([(0, 0), (50, 0), (0, 50)])
    second, _ = stripes([(0, 50), (0, 0)])
    maps = ecm_clusters(study_of({"a": first, "b": second}), k_ecm=3).maps
    assert maps["a"][0, ::4].tolist() == [0, 1, 2]
    assert maps["b"][0, ::4].tolist() == [2, 0]


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_simulated_matrix_is_recovered(seed):
    study = lung_cohort(seed, mice=(2, 2), rois_per_mouse=1)
    clusters = ecm_clusters(study, k_ecm="auto", seed=seed)
    truth = [
        np.argmax([block_means(image.true_matrix() == kind, 5) for kind in range(4)], axis=0)
        for image in study.images.values()
    ]
    found = [clusters.maps[roi] for roi in study.images]
    assert clusters.k == 4
    assert adjusted_rand_score(np.ravel(truth), np.ravel(found)) >= 0.93


def test_breast_mibi_has_collagen_sma_and_vimentin_clusters(real_data):
    study = load_study(real_data / "breast_mibi")
    for seed in range(3):
        clusters = ecm_clusters(study, seed=seed)
        strongest = [clusters.model.markers[row.argmax()] for row in clusters.profiles[1:]]
        assert strongest == ["COLI", "SMA", "VIM"]
        assert clusters.has_background


def test_kmeans_and_silhouette_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(900, 4)) + rng.integers(0, 2, (900, 4)) * 3
    centres = fit_centres(points, 7, seed=0)
    labels = nearest_centre(points, centres)
    error = np.square(points - centres[labels]).sum()
    assert error < 1.02 * KMeans(7, n_init=10, random_state=0).fit(points).inertia_
    assert silhouettes(points, [labels], 0) == pytest.approx([silhouette_score(points, labels)])


def test_too_many_patches_are_refused_before_any_image_is_read():
    study = study_of({"r": np.zeros((1, 1, 1))})
    object.__setattr__(study.images["r"], "shape", (40_000, 40_000))
    with pytest.raises(InputError, match="larger P_size"):
        ecm_clusters(study, patch_size_um=1)


def test_matrix_without_a_cluster_of_its_own_is_not_dropped_as_background():
    image, truth = stripes([(0, 0, 0)] * 8 + [(90, 0, 0)] * 4 + [(0, 90, 0)] * 4 + [(0, 0, 90)], 5)
    clusters = ecm_clusters(study_of({"r": image}), k_ecm=3)
    assert np.array_equal(clusters.maps["r"] > 0, truth >= 8)
    assert clusters.profiles[0].max() < 0.05
