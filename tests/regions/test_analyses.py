import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core import (
    InputError,
    build_graphs,
    check_staining,
    discover,
    ecm_clusters,
    feature_table,
)
from cellecm_core.analyses.interactions.measure import permutation_tests
from cellecm_core.analyses.interactions.nulls import TypeMap
from cellecm_core.analyses.matrix.boundaries import measure_distances
from cellecm_core.analyses.matrix.fibres import NO_FIBRE, fibre_table, find_fibres
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.niches.lisa import local_l
from cellecm_core.graph.extent import extent_of, tissue_extents
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.study import ArrayImage, Study
from cellecm_core.study.batches import staining_units
from cellecm_core.study.outline import Outline
from tests.matrix.tissues import fibres_at
from tests.regions.shapes import with_regions
from tests.support.studies import study_of

FOLD = shapely.Polygon([(31.3, -9), (122.1, -9), (190.7, 260), (140.2, 260)])


def scattered(count, side_um, seed=0, rois=("r",), types=("A", "B")):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(rng.uniform(0, side_um, (count, 2)), columns=["x_um", "y_um"])
    return cells.assign(roi=rng.choice(rois, count), cell_type=rng.choice(types, count))


@given(st.integers(0, 10**6))
def test_a_grid_is_inside_where_shapely_says(seed):
    rng = np.random.default_rng(seed)
    tangled = shapely.Polygon(rng.uniform(-5, 45, (9, 2)))
    outline = Outline.of(tangled) - Outline.of(shapely.Point(20, 20).buffer(6))
    x, y = np.sort(rng.uniform(0, 40, 30)), np.sort(rng.uniform(0, 40, 20))
    truth = shapely.contains_xy(outline.shape, *np.meshgrid(x, y))
    assert (outline.grid(x, y) == truth).all()
    assert (Outline.of_mask(truth).grid(np.arange(30) + 0.5, np.arange(20) + 0.5) == truth).all()


@pytest.fixture(scope="module")
def clean_and_folded():
    """One cohort, and the same with other pixels and more cells within `FOLD`."""
    clean = lung_cohort(2, mice=(1, 1), rois_per_mouse=1, shape=(240, 260))
    rng, images = np.random.default_rng(0), {}
    for roi, image in clean.images.items():
        pixels = image.read(image.channels).copy()
        y, x = np.indices(image.shape) * clean.pixel_size_um(roi)
        inside = shapely.contains_xy(FOLD, x, y)
        pixels[:, inside] = rng.uniform(0, 9 * float(pixels.max()), (len(pixels), inside.sum()))
        images[roi] = ArrayImage(image.channels, image.shape, pixels)
    more = clean.cells.sample(400, replace=True, random_state=0).assign(
        x_um=rng.uniform(95, 135, 400), y_um=rng.uniform(90, 130, 400), cell_id=range(9000, 9400)
    )
    folded = Study.assemble(
        clean.name,
        pd.concat([clean.cells, more]),
        clean.samples.reset_index(),
        images=images,
        ecm_markers=clean.ecm_markers,
        immune_types=clean.immune_types,
    )
    assert ecm_clusters(clean).table().ne(ecm_clusters(folded).table()).any(axis=None)
    return [with_regions(study, Fold=FOLD) for study in (clean, folded)]


@pytest.mark.parametrize(
    "measure",
    [
        feature_table,
        lambda study: permutation_tests(study, permutations=100),
        lambda study: check_staining(study).levels,
        lambda study: check_staining(study).flags,
        lambda study: ecm_clusters(study, scaling="percentile").table(),
        lambda study: ecm_clusters(study, scaling="zscore").table(),
    ],
)
def test_what_lies_in_a_fold_that_is_left_out_changes_nothing(clean_and_folded, measure):
    pd.testing.assert_frame_equal(*map(measure, clean_and_folded), check_exact=True)


def test_no_node_and_no_area_lies_in_a_fold(clean_and_folded):
    study = clean_and_folded[1]
    for roi, graph in build_graphs(study).rois.items():
        assert graph.n_nodes > graph.n_cells > 0
        assert not shapely.contains_xy(FOLD, *graph.xy_um.T).any()
        assert graph.kept.area == pytest.approx((shapely.box(*graph.bounds_um) - FOLD).area)
        assert tissue_extents(study)[roi].area_um2 <= graph.kept.area + 1e-6


@pytest.mark.parametrize("scaling", ["fitted", "percentile", "zscore"])
def test_a_region_gives_the_clusters_of_the_image_cut_to_it(scaling):
    """The bright margin would move every ceiling, background and gain."""
    rng = np.random.default_rng(0)
    kinds = np.kron(rng.integers(3, size=(10, 10)), np.ones((10, 10), int))
    inner = (20 + 100 * (kinds == np.arange(2)[:, None, None])) * rng.uniform(0.9, 1.1, kinds.shape)
    padded = np.pad(inner, [(0, 0), (0, 60), (0, 80)], constant_values=900)
    cut = with_regions(study_of({"r": padded}), Tumor=shapely.box(-1, -1, 99.5, 99.5))
    ours, theirs = (
        ecm_clusters(study, k_ecm=3, scaling=scaling)
        for study in (cut.choosing(region="tumor"), study_of({"r": inner}))
    )
    assert (ours.maps["r"] == np.pad(theirs.maps["r"], [(0, 12), (0, 16)])).all()
    assert (ours.patch_counts() == theirs.patch_counts()).all()
    np.testing.assert_allclose(ours.model.ceilings, theirs.model.ceilings, rtol=0.02)


def test_density_is_per_area_of_the_region():
    study = Study.assemble("s", scattered(4000, 500))
    ring = shapely.Point(250, 250).buffer(200) - shapely.Point(250, 250).buffer(170)
    cut = with_regions(study, Rim=ring).choosing(region="Rim")
    count = shapely.contains_xy(ring, *study.cell_xy_um("r").T).sum()
    values = feature_table(cut).set_index("feature")["value"]
    assert len(cut.cells) == count
    assert values["All cells density"] == pytest.approx(count / ring.area * 1e6, rel=0.01)


def test_the_edge_of_a_region_is_no_boundary_and_no_fibre():
    cells = scattered(5000, 400)
    cells["cell_type"] = np.where(cells["x_um"] < 200, "Tumour", "Stroma")
    study = with_regions(Study.assemble("s", cells), Fold=shapely.box(-9, 150, 140, 250))
    found = measure_distances(study, to="Tumour").cells_um
    assert np.abs(found - (study.cells["x_um"] - 200)).max() < 15

    noise = np.random.default_rng(0).normal(0, 2, (1, 200, 200))
    stripes = 100 + 50 * np.sin(np.arange(200) / 2) + noise
    study = with_regions(study_of({"r": stripes}), Fold=shapely.box(-9, 80, 209, 120))
    angles, _ = find_fibres(study).of("r", "M0")
    assert (angles[17:24] == NO_FIBRE).all() and (angles != NO_FIBRE).sum() > 300
    assert np.abs(angles[angles != NO_FIBRE] - 90.0).max() < 5


def test_narrow_regions_have_as_many_fibres_as_the_whole():
    study = study_of({f"r{n}": [fibres_at(10 + 40 * n, n, 20, cover=0.3)] for n in range(4)})
    strips = shapely.union_all([shapely.box(x, -9, x + 40, 999) for x in range(3, 900, 80)])
    whole, narrow = (
        fibre_table(one, MatrixSettings())["density"].mean()
        for one in (study, with_regions(study, Fold=strips))
    )
    assert narrow == pytest.approx(whole, rel=0.05)


def test_local_l_is_zero_beside_a_region_and_beside_glass():
    cells = scattered(9000, 600, types=["A"])
    hole = shapely.Point(300, 300).buffer(190)
    bare = cells[~shapely.contains_xy(hole, cells["x_um"], cells["y_um"])]
    for study in (with_regions(Study.assemble("s", cells), Fold=hole), Study.assemble("s", bare)):
        graph = build_graphs(study).rois["r"]
        found = local_l(graph, np.arange(graph.n_cells), 1, [40])
        near = np.hypot(*(graph.xy_um - 300).T) < 205
        assert abs(found[near].mean()) < 0.05 and abs(found[~near].mean()) < 0.03


def test_a_shift_does_not_let_the_lining_of_a_lumen_stand_for_the_lumen():
    xy = scattered(9000, 600)[["x_um", "y_um"]].to_numpy()
    radius = np.hypot(*(xy - 300).T)
    xy, lining = xy[radius > 200], (radius < 210)[radius > 200].astype(np.uint8)
    shares = [
        TypeMap.of(xy, lining, tissue).shifted(np.random.default_rng(0))(slice(None)).mean()
        for tissue in (None, extent_of(xy, (0, 0, 600, 600)))
    ]
    assert shares[0] > 5 * lining.mean() and shares[1] < 2 * lining.mean()


def paired_cohort(effect, seed):
    """Patients differ far more in their share of T cells than their two regions do."""
    rng, rois = np.random.default_rng(seed), [f"r{n}" for n in range(8)]
    cells = scattered(8000, 300, seed, rois)
    odds = cells["roi"].map(dict(zip(rois, rng.normal(0, 1.2, 8), strict=True)))
    odds += effect * (cells["x_um"] < 150)
    cells["cell_type"] = np.where(rng.uniform(size=8000) < 1 / (1 + np.exp(-odds)), "T", "B")
    sheet = pd.DataFrame({"roi": rois, "subject": [f"p{n}" for n in range(8)]})
    # The tumour is drawn inside a stroma that covers everything.
    shapes = {"Stroma": shapely.box(0, 0, 300, 300), "Tumor": shapely.box(0, 0, 150, 300)}
    return with_regions(Study.assemble("s", cells, sheet), **shapes)


def test_regions_are_compared_within_each_subject():
    whole = paired_cohort(0.7, 0)
    study = whole.choosing(compare_regions=["stroma", "tumor"])
    assert len(study.rois) == 16 and len(study.cells) == len(whole.cells)
    assert (study.cells["x_um"] < 150).eq(study.cells["roi"].str.endswith("Tumor")).all()
    assert staining_units(study)["r0 · Tumor"] == staining_units(study)["r0 · Stroma"]
    found = discover(study).findings.set_index(["family", "feature"]).loc["share", "T"]
    assert (found["reference"], found["condition"]) == ("Stroma", "Tumor")
    assert found["effect"] > 0 and found["q"] < 0.01
    null = discover(paired_cohort(0, 0), compare_regions=["Stroma", "Tumor"]).findings
    assert null["q"].min() > 0.05


def test_only_what_changes_the_analysed_part_changes_a_key():
    study = Study.assemble("s", scattered(50, 100))
    drawn = with_regions(study, Tumor=shapely.box(0, 0, 50, 50))
    empty_corner = with_regions(study, Fold=shapely.box(50, 50, 50.1, 50.1))
    assert len(empty_corner.cells) == 50
    keys = [build_graphs.key(one) for one in (study, drawn, empty_corner)]
    assert keys[0] == keys[1] != keys[2]


def test_choices_of_regions_that_cannot_be_met_are_named():
    plain = Study.assemble("s", scattered(50, 100, rois=["a", "b"]))
    box = shapely.box(0, 0, 50, 50)
    study = with_regions(plain, ["a"], Tumor=box, Far=shapely.box(500, 500, 600, 600))
    assert study.choosing(region="Tumor").notes[-1].endswith("in 1 of 2 ROIs.")
    for choose, words in (
        (lambda: plain.choosing(region="Tumor"), "no regions"),
        (lambda: study.choosing(region="Tumr"), "Choose from Far, Tumor"),
        (lambda: study.choosing(region="Far"), "Nothing lies"),
        (lambda: study.choosing(compare_regions="Tumor"), "two classes"),
        (lambda: study.choosing(compare_regions=["Tumor", "Far"], by="roi"), "are compared"),
        (lambda: study.choosing(region="Tumor").choosing(region="Far"), "already cut"),
        (lambda: with_regions(plain, Fold=shapely.box(-9, -9, 200, 200)), "cover everything"),
    ):
        with pytest.raises(InputError, match=words):
            choose()
    assert study.choosing(region="Tumor").choosing(region=()).kept


def test_a_region_without_a_patch_leaves_the_other_rois_alone():
    pixels = np.random.default_rng(0).gamma(1, 9, (2, 60, 60))
    study = study_of({"a": pixels, "b": pixels})
    sliver = with_regions(study, ["a"], Fold=shapely.box(0.2, -9, 99, 99))
    for scaling in ("fitted", "zscore"):
        maps = ecm_clusters(sliver, scaling=scaling).maps
        assert maps["b"].any() and not maps["a"].any()
