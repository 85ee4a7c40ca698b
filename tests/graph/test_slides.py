import base64
import io

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image, ImageColor
from playwright.sync_api import expect

from cellecm_core import build_graphs, load_study
from cellecm_core.analyses.graphs import tables as graph_tables
from cellecm_core.analyses.graphs.tissue import graph_view
from cellecm_core.graph import clusters, parts, patches
from cellecm_core.plotting import overview
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.lung import lung_cohort
from tests.support.dashboard import nudge_slider, settle
from tests.support.studies import study_of


def test_a_slide_read_in_tiles_equals_the_untiled_result(tmp_path, monkeypatch):
    source = lung_cohort(3, mice=(1, 0), rois_per_mouse=1, shape=(403, 517))
    folder = tmp_path / "slide"
    (folder / "images").mkdir(parents=True)
    source.cells.to_csv(folder / "cells.csv", index=False)
    tifffile.imwrite(
        folder / "images" / "C1-1.ome.tiff",
        source.images["C1-1"].read(source.channels),
        tile=(64, 64),
        compression="zlib",
        metadata={"axes": "CYX", "Channel": {"Name": list(source.channels)}},
    )
    monkeypatch.setattr(patches, "_STRIPE_PX", 32)
    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "whole"))
    graph_tables.write_graph_tables(build_graphs(source), None, tmp_path / "whole")

    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "tiled"))
    monkeypatch.setattr(patches, "BAND_PIXELS", 40_000)
    monkeypatch.setattr(clusters, "_BATCH", 777)
    monkeypatch.setattr(parts, "ROWS_AT_ONCE", 999)
    study = load_study(folder, pixel_size_um=1, ecm=source.channels)
    monkeypatch.setattr(type(study.images["C1-1"]), "read", None)
    graph_tables.write_graph_tables(build_graphs(study), None, tmp_path / "tiled")
    for name in ("nodes.csv", "edges.csv"):
        assert (tmp_path / "tiled" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_window_holds_exactly_its_nodes_and_edges(small_lung_folder):
    study = load_study(small_lung_folder)
    (panel,) = graph_view([build_graphs(study).rois["A1-1"]], Style(study)).panels
    part = overview.cropped(panel, overview.nodes_within(panel, (50, 10, 250, 60)))
    for whole, cropped in zip(panel.links, part.links, strict=True):
        ends = panel.xy_um[whole.pairs]
        inside = ((ends >= (50, 10)) & (ends < (250, 60))).all(axis=(1, 2))
        assert inside.any()
        assert np.array_equal(part.xy_um[cropped.pairs], ends[inside])


def test_a_raster_puts_each_node_where_it_lies():
    study = study_of(cells=[("r", 0, 0, "A"), ("r", 1199, 599, "A"), ("r", 900, 100, "B")])
    (panel,) = graph_view([build_graphs(study).rois["r"]], Style(study)).panels
    content = base64.b64decode(overview.raster(panel, panel.bounds_um, ["A"]).url.split(",")[1])
    pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))
    assert np.argwhere(pixels[..., 3]).tolist() == [[100, 900]]
    assert tuple(pixels[100, 900, :3]) == ImageColor.getrgb(Style(study).colour("B"))


@pytest.mark.browser
def test_zooming_into_a_slide_fetches_its_nodes(save, tmp_path, server, tab):
    (tmp_path / "slide").mkdir()
    xy = np.random.default_rng(0).uniform(0, 5000, (200_000, 2))
    cells = pd.DataFrame(xy, columns=["x_um", "y_um"]).assign(roi="r", cell_type="T")
    cells.to_parquet(tmp_path / "slide" / "cells.parquet")
    save(tmp_path / "slide")
    tab.goto(f"{server}/graph")
    canvas = tab.locator("canvas[data-paints]")
    expect(canvas).to_have_attribute("data-nodes", "0")
    settle(tab)
    canvas.hover()
    tab.mouse.wheel(0, -1500)
    expect(canvas).not_to_have_attribute("data-nodes", "0")
    assert 500 < int(canvas.get_attribute("data-nodes")) < 5000
    edges = "cellecmViewers.get('graph').canvases[0].panel.part.links[0].pairs.length"
    assert tab.evaluate(edges) > 1000
    nudge_slider(tab, "Dmax_CC", "Home")
    assert tab.evaluate(edges) == 0
