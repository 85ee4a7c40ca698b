import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cellecm_core.analyses.matrix import fibres as measured
from cellecm_core.analyses.matrix.fibres import NO_FIBRE, fibre_table, find_fibres
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.graph import fibres as reading
from cellecm_core.stats.orientation import (
    Tensor,
    angle_between,
    blurred,
    mean_direction,
    patch_moments,
    stain_level,
)
from tests.matrix.tissues import SHAPE, fibres_at
from tests.support.studies import study_of


def row_of(plane, pixel_size_um=1.0, **options):
    study = study_of({"a": [plane]}, pixel_size_um=pixel_size_um)
    return find_fibres(study, **options).table.iloc[0]


@pytest.mark.parametrize("angle", [0, 1, 30, 45, 90, 112.5, 179])
def test_the_angle_is_within_two_degrees_under_shot_noise(angle):
    row = row_of(fibres_at(angle, counts=8, scatter_deg=5))
    assert angle_between(row["angle_deg"], angle) < 2
    assert 0 <= row["angle_deg"] < 180
    assert row["alignment"] > 0.9


def test_angles_run_anticlockwise_as_the_picture_is_shown():
    y, x = np.indices(SHAPE)
    rising_to_the_right = 10.0 * ((x + y) % 14 < 4)
    assert row_of(rising_to_the_right)["angle_deg"] == pytest.approx(45, abs=0.5)


@pytest.mark.parametrize("thickness_um", [2, 3, 5, 8])
def test_thickness_is_within_a_fifth(thickness_um):
    plane = fibres_at(20, scatter_deg=25, thickness_px=thickness_um, cover=0.2)
    assert row_of(plane)["thickness_um"] == pytest.approx(thickness_um, rel=0.2)


@pytest.mark.parametrize("pixel_size_um", [0.4, 1.0])
def test_stripes_give_their_width_and_gap_in_micrometres(pixel_size_um):
    y, x = np.indices((400, 400)) * pixel_size_um
    plane = np.random.default_rng(0).poisson(1 + 30 * ((0.8 * x + 0.6 * y) % 16 < 4))
    row = row_of(plane, pixel_size_um)
    assert (row["thickness_um"], row["gap_um"]) == pytest.approx((4, 12), rel=0.1)


def test_density_and_gaps_follow_the_amount_of_fibres():
    cells = [(roi, x, y, "A") for roi in "ab" for y, x in 20 * np.argwhere(np.ones((15, 17)))]
    images = {"a": [fibres_at(40, cover=0.08)], "b": [fibres_at(40, cover=0.35)]}
    few, many = fibre_table(study_of(images, cells), MatrixSettings()).itertuples()
    assert 0 < 2 * few.density < many.density < 1
    assert few.gap_um > 2 * many.gap_um


def test_tangled_fibres_are_fibres_without_alignment():
    assert row_of(fibres_at(None, shape=(500, 500)))["alignment"] < 0.1


def _without_fibres():
    rng, (y, x) = np.random.default_rng(0), np.indices(SHAPE)
    mottle = ndimage.gaussian_filter(rng.normal(size=SHAPE), 2)
    nuclei = ndimage.distance_transform_edt(rng.random(SHAPE) > 0.003) < 4
    means = {
        "empty": 0 * x,
        "sparse counts": 0.02 + 0 * x,
        "shot noise": 5 + 0 * x,
        "shading": 5 + x / 5,
        "one stained half": 1 + 30 * (x + 0.3 * y > 200),
        "mottle": 30 * np.exp(0.4 * mottle / mottle.std()),
        "nuclei": 1 + 30 * nuclei,
    }
    return {name: rng.poisson(mean) for name, mean in means.items()}


@pytest.mark.parametrize(("name", "plane"), _without_fibres().items(), ids=_without_fibres())
def test_without_fibres_there_is_a_reason_and_no_number(name, plane):
    row = row_of(plane)
    assert row[list(measured.NUMBERS)].isna().all()
    assert row["note"] in (measured.NO_SIGNAL, measured.SPECKS)
    if name in ("sparse counts", "shot noise", "mottle", "nuclei"):
        tensor = Tensor.of(patch_moments(plane, 1.5, 5), 1.5, 5)
        stained = tensor.brightness > stain_level(tensor.brightness)
        assert mean_direction(tensor.angle_deg[stained])[1] < 0.1


def test_coarse_pixels_give_no_number_until_the_scale_fits():
    plane = fibres_at(60)
    assert row_of(plane, 3.0)["note"] == measured.TOO_COARSE
    assert row_of(plane, 3.0, fibre_scale_um=4.5, patch_size_um=15)["alignment"] > 0.9
    hairs = row_of(10.0 * (np.indices(SHAPE)[0] % 9 == 0))
    assert hairs["note"] == measured.TOO_THIN
    assert np.isnan(hairs["thickness_um"]) and angle_between(hairs["angle_deg"], 0) < 1


@settings(max_examples=12)
@given(st.integers(0, 179), st.integers(0, 359))
def test_rotating_the_image_rotates_the_answer(angle, turn):
    plane = fibres_at(angle, angle, scatter_deg=12, shape=(340, 340)).astype(float)
    y, x = np.indices(plane.shape) - 169.5
    plane *= np.hypot(x, y) < 165
    before, after = row_of(plane), row_of(ndimage.rotate(plane, turn, reshape=False, order=1))
    assert angle_between(after["angle_deg"], before["angle_deg"] + turn) < 2
    assert after["alignment"] == pytest.approx(before["alignment"], abs=0.05)


def test_gain_offset_hot_pixels_and_missing_values_change_little():
    plane = fibres_at(70, scatter_deg=25).astype(float)
    usual, spoilt = row_of(plane), 7 * plane + 5
    spoilt.flat[::2999] = 5000
    spoilt[:40, :40] = np.nan
    row = row_of(spoilt)
    assert angle_between(row["angle_deg"], usual["angle_deg"]) < 2
    assert row["alignment"] == pytest.approx(usual["alignment"], abs=0.05)


def test_the_tensor_is_that_of_scipys_gaussian_derivatives():
    plane = fibres_at(None, shape=(61, 83)).astype(float)
    dy, dx = (ndimage.gaussian_filter(plane, 1.4, order, radius=4) for order in ((1, 0), (0, 1)))
    terms = np.array([dy**2 - dx**2, 2 * dx * dy, dx**2 + dy**2])[:, :60, :80]
    expected = terms.reshape(3, 12, 5, 16, 5).mean(axis=(2, 4))[:, 1:-1, 1:-1]
    ours = patch_moments(plane, 1.4, 5)[:3, 1:11, 1:15]
    # SciPy does not make up for the tails that it cuts off.
    np.testing.assert_allclose(ours * expected[2].sum() / ours[2].sum(), expected, atol=1e-3)
    smooth = ndimage.gaussian_filter(plane, 2, mode="nearest", truncate=3)
    np.testing.assert_allclose(blurred(plane[None], 2)[0], smooth, rtol=1e-4)


def test_reading_in_bands_gives_the_same_fibres(monkeypatch):
    study = study_of({"a": [fibres_at(130, scatter_deg=30)]})
    own = MatrixSettings().fibres
    whole = measured.fibres_in(study, own, ["a"])
    monkeypatch.setattr(reading, "BAND_PIXELS", 23_000)
    banded = measured.fibres_in(study, own, ["a"])
    np.testing.assert_array_equal(banded.fields["a"], whole.fields["a"])
    assert (whole.fields["a"][0, 0] != NO_FIBRE).any()
    pd.testing.assert_frame_equal(banded.table, whole.table)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (12, 7)])
def test_a_tiny_image_has_no_fibres(shape):
    assert row_of(np.random.default_rng(0).poisson(9, shape))["note"] == measured.NO_SIGNAL


@pytest.mark.parametrize(
    ("name", "angle", "alignment"),
    [("2B_D9_ROI1", 94.55, 0.448), ("2B_D9_ROI2", 118.70, 0.592), ("2B_H9_SHG1", 96.42, 0.356)],
)
def test_collagen_images_agree_with_curvealign(real_data, name, angle, alignment):
    row = row_of(tifffile.imread(real_data / "curvealign" / f"{name}.tif"))
    assert angle_between(row["angle_deg"], angle) < 10
    assert row["alignment"] == pytest.approx(alignment, abs=0.1)
