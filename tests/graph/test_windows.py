"""What the viewer is sent for a window: pixels, outlines, a slide's edges, and the table."""

import base64
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from cellecm_core import GraphSettings, build_graphs, load_study
from cellecm_core.analyses.graphs.tissue import graph_on_tissue, graph_view
from cellecm_core.engine import cache, shelf
from cellecm_core.plotting import overview, pyramid, tissue
from cellecm_core.plotting.composite import composite
from cellecm_core.plotting.pictures import Sight
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue_table import tissue_table
from cellecm_core.study.images import ArrayImage
from cellecm_core.ui.gallery import telling_names
from tests.support.studies import study_of


def pixels_of(picture):
    content = base64.b64decode(picture.url.split(",")[1])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))


def ramps(tmp_path, levels):
    """An image whose two channels hold each pixel's own column and row."""
    planes = np.indices((600, 780), np.float32)[::-1]
    (tmp_path / "images").mkdir()
    with tifffile.TiffWriter(tmp_path / "images" / "r.ome.tiff") as tiff:
        names = {"axes": "CYX", "Channel": {"Name": ["x", "y"]}}
        tiff.write(planes, tile=(64, 64), subifds=levels, metadata=names)
        for _ in range(levels):
            planes = planes.reshape(2, len(planes[0]) // 2, 2, -1, 2).mean(axis=(2, 4))
            tiff.write(planes, tile=(64, 64), subfiletype=1)
    (tmp_path / "cells.csv").write_text("roi,x_um,y_um\nr,1,1\nr,700,500\n")
    return load_study(tmp_path, pixel_size_um=1).images["r"]


@pytest.mark.parametrize("levels", [0, 2])
def test_each_pixel_of_a_window_lies_where_its_edges_say(tmp_path, monkeypatch, levels):
    monkeypatch.setattr(pyramid, "BAND_PIXELS", 100_000)
    monkeypatch.setattr(pyramid, "_SMALLEST_PIXELS", 5000)
    image, rng = ramps(tmp_path, levels), np.random.default_rng(0)
    assert len(image.level_shapes) == levels + 1
    for most_step in rng.uniform(1, 26, 30):
        wanted = (*rng.uniform(0, 250, 2), *rng.uniform(300, 560, 2))
        window = pyramid.read_reduced(image, ["x", "y"], wanted, most_step)
        left, top, right, bottom = window.edges_px
        assert left <= wanted[0] and top <= wanted[1] and right >= wanted[2] and bottom >= wanted[3]
        x, y = window.planes
        step = (right - left) / x.shape[1]
        assert most_step / 2 < step <= most_step
        assert np.allclose(x[0], left + step * (np.arange(x.shape[1]) + 0.5) - 0.5)
        assert np.allclose(y[:, 0], top + step * (np.arange(len(y)) + 0.5) - 0.5)


def test_a_cached_pyramid_spares_the_file_and_returns_if_deleted(tmp_path, monkeypatch, workspace):
    monkeypatch.setattr(pyramid, "BAND_PIXELS", 100_000)
    monkeypatch.setattr(shelf, "LARGE_BYTES", 1000)
    image = ramps(tmp_path, 0)

    def read():
        return pyramid.read_reduced(image, ["x"], (0, 0, 300, 300), 6).planes[0]

    first = read()
    cache.forget_memory()
    with monkeypatch.context() as unread:
        for name in ("read", "read_rows", "read_window"):
            unread.setattr(type(image), name, None)
        assert np.array_equal(read(), first)
    (level,) = workspace.root.glob("cache/results/*.npy")
    level.unlink()
    assert np.array_equal(read(), first)


def test_a_closer_look_has_single_pixels_and_the_outlines_of_the_mask():
    stripes, labels = np.zeros((1, 40, 3300)), np.zeros((1, 40, 3300), int)
    stripes[..., ::2], labels[0, 10:20, 2010:2030] = 1, 7
    study = study_of({"r": stripes}, [("r", 2020, 15, "T")])
    study = replace(study, masks={"r": ArrayImage(("mask",), (40, 3300), labels)})
    whole = composite(study, "r", study.channels)
    closer = whole.closer(Sight((1999.5, -0.5, 2039.5, 39.5), px_per_um=10))
    assert pixels_of(whole).shape[1] == 1100
    assert (
        closer["picture"].bounds_um == closer["outlines"].bounds_um == (1999.5, -0.5, 2039.5, 39.5)
    )
    assert pixels_of(closer["picture"])[0, :, 0].tolist() == [255, 0] * 20
    lines = pixels_of(closer["outlines"])[..., 3]
    assert np.flatnonzero(lines[150]).tolist() == [100, 300]
    assert np.flatnonzero(lines[:, 200]).tolist() == [100, 200]
    assert whole.closer(Sight(whole.bounds_um, px_per_um=0.3)) == {
        "picture": None,
        "outlines": None,
    }


@pytest.mark.parametrize("changes", [{}, {"dmax_cc_um": 40, "n_edge": 2}, {"dmax_ee_um": "none"}])
def test_a_slide_joined_in_view_has_the_edges_of_its_whole_graph(
    small_lung_folder, monkeypatch, changes
):
    study, settings = load_study(small_lung_folder), GraphSettings(**changes)
    (whole,) = graph_view([build_graphs(study, settings).rois["A1-1"]], Style(study)).panels
    monkeypatch.setattr(tissue, "MOST_NODES", 100)
    (slide,) = graph_on_tissue(Style(study), ["A1-1"], settings).panels
    assert not any(len(links.pairs) for links in slide.links)
    ours, truth = (overview.part_within(one, (90, 60, 200, 170)) for one in (slide, whole))
    assert np.array_equal(ours.xy_um, truth.xy_um)
    for own, true in zip(ours.links, truth.links, strict=True):
        assert own.name == true.name
        assert sorted(own.pairs.tolist()) == sorted(true.pairs.tolist()) != []
    pd.testing.assert_frame_equal(pd.DataFrame(ours.details), pd.DataFrame(truth.details))


@pytest.mark.parametrize("most_nodes", [1000, 2])
def test_the_table_holds_what_is_on_screen(monkeypatch, most_nodes):
    monkeypatch.setattr(tissue, "MOST_NODES", most_nodes)
    cells = [("r", 0, 0, "A"), ("r", 10, 0, "A"), ("r", 20, 30, "B"), ("r", 500, 500, "A")]
    study = study_of(cells=cells)
    study = replace(study, cells=study.cells.assign(cell_id=["w", "x", "y", "z"]))
    view = graph_on_tissue(Style(study), ["r"], GraphSettings())
    table = tissue_table(view, {"windows": [[-1, -1, 50, 50]], "hidden": ["B"]})
    assert table[["layer", "cell_id", "x_um", "to_cell_id"]].fillna("").values.tolist() == [
        ["A", "w", 0, ""],
        ["A", "x", 10, ""],
        ["Cell-cell edge", "w", 0, "x"],
    ]
    assert sorted(tissue_table(view).query("mark == 'dot'")["cell_id"]) == list("wxyz")
    assert tissue_table(view, {"hidden": ["A", "B", "Cell-cell edge"]}).empty


def test_gallery_names_keep_the_part_in_which_they_differ():
    long = [
        f"2024-03-01_breast_panel_v2_{own}_compensated" for own in ("s1_r10", "s1_r11", "s2_r1")
    ]
    assert telling_names(long) == ["…s1_r10…", "…s1_r11…", "…s2_r1…"]
    assert telling_names(["mouse_1", "mouse_2"]) == ["mouse_1", "mouse_2"]
