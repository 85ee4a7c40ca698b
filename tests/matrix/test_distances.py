import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cellecm_core.analyses.matrix import areas
from cellecm_core.analyses.matrix.areas import Grid
from cellecm_core.analyses.matrix.boundaries import measure_distances
from cellecm_core.analyses.matrix.measure import boundary_features
from cellecm_core.analyses.matrix.nearest import nearest_distances, territorial_labels
from cellecm_core.analyses.matrix.profiles import profile, profile_table
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.errors import InputError
from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.stats.nearest_label import nearest_of_each
from tests.matrix.tissues import fibres_at
from tests.support.studies import study_of

SIDE = 300


def scattered(type_at, roi="a", count=900, seed=0):
    """Cells at random, each of the type that `type_at(x, y)` gives, or none for ""."""
    x, y = np.random.default_rng(seed).uniform(0, SIDE - 1, (2, count))
    return [cell for cell in zip([roi] * count, x, y, type_at(x, y), strict=True) if cell[3]]


def nest(x, y):
    return np.where(np.hypot(x - 150, y - 150) < 80, "Tumour", "Stroma")


def left_half(x, y):
    return np.where(x < 150, "Tumour", "Stroma")


@given(st.integers(0, 500), st.integers(1, 6), st.sampled_from([3, 1e3, 1e6]), st.booleans())
def test_the_nearest_of_each_label_equals_brute_force(count, n_labels, span, on_a_lattice):
    rng = np.random.default_rng(count)
    xy = rng.uniform(0, span, (count, 2)) * (1, rng.choice([0, 0.01, 1]))
    xy = xy.round() if on_a_lattice else xy
    label = np.minimum(rng.geometric(0.6, count) - 2, n_labels - 1)
    apart = cdist(xy, xy) + np.diag(np.full(count, np.inf))
    expected = np.array([apart[:, label == n].min(1, initial=np.inf) for n in range(n_labels)])
    expected[np.isinf(expected)] = np.nan
    np.testing.assert_allclose(nearest_of_each(xy, label, n_labels), expected, rtol=1e-6)


def test_nearest_distances_stay_within_each_roi():
    study = study_of(cells=[("a", 0, 0, "A"), ("a", 3, 4, "B"), ("a", 0, 9, "A"), ("b", 0, 1, "A")])
    expected = pd.DataFrame({"A": [9, 5, 9, np.nan], "B": [5, np.nan, np.hypot(3, 5), np.nan]})
    pd.testing.assert_frame_equal(nearest_distances(study), expected.astype("float32"))
    to_b = measure_distances(study, to="b", to_nearest=True)
    np.testing.assert_allclose(to_b.cells_um, expected["B"], rtol=1e-6)
    assert "no B cell in 1 of 2 ROIs" in to_b.notes(study)[0]


@given(st.integers(0, 10_000))
def test_distances_to_patches_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    grid = Grid((-1.0, 2.0, 69.0, 57.0), 5.0, (11, 14))
    mask = smooth_noise(rng, grid.shape, 3) > rng.uniform(-0.3, 0.6)
    mask[0, :2] = True, False
    xy = rng.uniform((-1, 2), (69, 57), (60, 2))
    squares = np.hypot(*np.maximum(np.abs(xy[:, None] - grid.centres_um()) - 2.5, 0).T).T
    expected = squares[:, mask.ravel()].min(axis=1) - squares[:, ~mask.ravel()].min(axis=1)
    np.testing.assert_allclose(areas.point_distances(grid, mask, xy), expected, atol=1e-9)
    assert np.abs(areas.signed_distance(mask, 5)[grid.patch_of(xy)] - expected).max() < 5


@pytest.mark.parametrize("pixel_size_um", [1.0, 0.49])
def test_distances_to_a_matrix_are_within_one_patch_of_its_pixels(pixel_size_um):
    y, x = np.indices((round(SIDE / pixel_size_um),) * 2) * pixel_size_um
    disc = 40 * (np.hypot(x - 150, y - 150) < 80)
    study = study_of({"a": [disc]}, scattered(nest), pixel_size_um)
    found = measure_distances(study, to="ecm-1", k_ecm=2)
    truth = np.hypot(*(study.cell_xy_um("a") - 150).T) - 80
    assert found.label == "ECM-1"
    assert np.abs(found.cells_um - truth).max() < 5


def test_a_territory_follows_the_nest_but_neither_strays_nor_a_lumen():
    def duct(x, y):
        types = np.where(np.arange(len(x)) % 25 == 0, "Tumour", nest(x, y))
        return np.where(np.hypot(x - 150, y - 150) < 35, "", types)

    study = study_of(cells=scattered(duct, count=2000))
    found = measure_distances(study)
    error = found.cells_um - (np.hypot(*(study.cell_xy_um("a") - 150).T) - 80)
    assert found.label == "Tumour"
    assert np.abs(error).mean() < 5 and np.abs(error).max() < 12


def test_the_rois_edge_is_no_boundary():
    whole = scattered(lambda x, y: ["Tumour"] * len(x), "b")
    study = study_of(cells=[*scattered(left_half, count=2500), *whole])
    found = measure_distances(study, to="Tumour")
    error = found.cells_um[study.cell_rows("a")] - (study.cell_xy_um("a")[:, 0] - 150)
    assert np.abs(error).max() < 10
    assert np.isnan(found.cells_um[study.cell_rows("b")]).all()
    assert "no boundary of Tumour in 1 of 2 ROIs" in found.notes(study)[0]


def test_matrix_without_cells_is_outside_and_glass_is_not():
    x = np.indices((SIDE, SIDE))[1]
    cells = scattered(lambda x, y: np.where((x > 100) & (x < 200), "Tumour", ""), count=2500)
    study = study_of({"a": [40 * (x > 200)]}, cells)
    found = measure_distances(study, to="Tumour", k_ecm=2)
    assert np.abs(found.cells_um - (study.cell_xy_um("a")[:, 0] - 200)).max() < 12


def test_groups_and_niches_have_territories_too():
    def mixed(x, y):
        return np.where(x < 150, np.where(np.arange(len(x)) % 2, "B", "T"), "Stroma")

    study = study_of(cells=scattered(mixed, count=2500)).choosing(group={"Lymph": ["B", "T"]})
    truth = study.cell_xy_um("a")[:, 0] - 150
    assert np.abs(measure_distances(study, to="Lymph").cells_um - truth).max() < 10
    assert set(territorial_labels(study)) == {"Lymph", "Stroma"}
    niches = {"types": ["all"], "k": 2}
    label = fit_niches(study, **niches).cells.sort_values("x_um")["niche"].iloc[20]
    assert np.abs(measure_distances(study, to=label, **niches).cells_um - truth).max() < 12
    with pytest.raises(InputError, match="no ECM cluster, niche or cell type 'Niche-9'"):
        measure_distances(study, to="Niche-9", **niches)


def test_a_profile_is_per_area_so_even_cells_give_a_flat_line():
    study = study_of(cells=scattered(nest, count=20_000))
    settings = MatrixSettings(to="Tumour", band_um=20)
    table = profile_table(study, profile(study, settings, "density"))
    by_band = table.pivot(index="distance_um", columns="label", values="value").loc[-50:70]
    np.testing.assert_allclose(by_band.sum(axis=1), 20_000 / 0.3**2, rtol=0.08)
    assert (by_band["Tumour"].loc[30:] == 0).all() and (by_band["Stroma"].loc[:-30] == 0).all()


def test_profiles_of_markers_and_matrix_follow_the_planted_ramp():
    ramp = np.indices((SIDE, SIDE))[1].astype(float)
    study = study_of({"a": [ramp]}, scattered(left_half, count=4000))
    study.cells["Ki67"] = study.cells["x_um"]
    settings = MatrixSettings(to="Tumour", scaling="percentile")
    for measure in ("intensity", "marker"):
        table = profile_table(study, profile(study, settings, measure))
        np.testing.assert_allclose(table["value"], 150 + table["distance_um"], atol=5)
    shares = profile_table(study, profile(study, settings, "matrix"))
    assert shares.groupby("distance_um")["value"].sum().loc[0:].tolist() == pytest.approx([1] * 10)


@pytest.mark.parametrize(
    ("type_at", "angle", "parallel", "perpendicular"),
    [
        (left_half, 90, 1, 0),
        (left_half, 179, 0, 1),
        (left_half, 45, 0, 0),
        (lambda x, y: left_half(y, x), 178, 1, 0),
        (lambda x, y: left_half((x + y) / 2, y), 45, 1, 0),
        (nest, 20, 1 / 3, 1 / 3),
    ],
)
def test_fibres_meet_a_boundary_at_their_angle(type_at, angle, parallel, perpendicular):
    image = [fibres_at(angle, shape=(SIDE, SIDE))]
    study = study_of({"a": image}, scattered(type_at, count=2500))
    features = boundary_features(study, MatrixSettings(to="Tumour"))
    assert features.value[:2, 0] == pytest.approx([parallel, perpendicular], abs=0.12)


@pytest.mark.parametrize("share", [0.25, 0.7, 1])
def test_cover_is_the_share_of_the_boundary_that_a_membrane_lines(share):
    y, x = np.indices((SIDE, SIDE)) - 150
    membrane = (np.abs(np.hypot(x, y) - 80) < 4) & (np.abs(np.arctan2(y, x)) <= share * np.pi)
    study = study_of({"a": [40 * membrane]}, scattered(nest, count=2500))
    features = boundary_features(study, MatrixSettings(to="Tumour", k_ecm=2))
    (cover,) = features.value[features.keys["feature"] == "ECM-1 cover of Tumour", 0]
    assert cover == pytest.approx(share, abs=0.07)


def test_a_boundless_roi_is_refused_with_the_limit():
    with pytest.raises(InputError, match="limit is 50,000,000"):
        measure_distances(study_of(cells=[("a", 0, 0, "A"), ("a", 1e6, 1e6, "B")]))
