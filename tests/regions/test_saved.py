import json

import pandas as pd
import pytest
import shapely

from cellecm_core import InputError, build_report, find_niches, load_study
from cellecm_core.analyses import registry
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.study.choices import DesignSettings
from cellecm_core.workspace import edits, history, region_edits
from cellecm_core.workspace.packing import pack_study, unpack_study
from cellecm_core.workspace.runs import keep_run, runs_of
from cellecm_core.workspace.studies import open_saved, read_saved
from tests.regions.shapes import feature, inside, write_geojson, write_slides
from tests.support import dashboard
from tests.support.pages import labelled, open_page, text_of

TRIANGLE_UM = [(20, 10), (150, 30), (60, 120)]
EVERYTHING_UM = [(-9, -9), (900, -9), (-9, 900)]
TUMOUR = shapely.box(0, 0, 200, 300)


def in_um(cells, points):
    return shapely.contains_xy(shapely.Polygon(points), cells["x_px"] / 2, cells["y_px"] / 2)


def only_region(saved, slide="s1"):
    (region,) = region_edits.slide_regions(saved)[slide]
    return region


def test_edits_are_undone_packed_and_exported(tmp_path, save, workspace):
    cells = write_slides(tmp_path / "data")
    saved, folded = save(tmp_path / "data"), in_um(cells, TRIANGLE_UM)
    reading = read_saved(saved)
    region_edits.draw_region(saved, "s1", TRIANGLE_UM, "Fold")
    assert len(open_saved(saved).cells) == len(cells)
    region_edits.change_region(saved, "s1", only_region(saved).id, is_left_out=True, name="crease")
    assert len(open_saved(saved).cells) == (~folded).sum() and read_saved(saved) is reading
    edits.rename_types(saved, {"T": "T cell"})

    pack_study(saved, [], tmp_path / "one.cellecm")
    arrived = unpack_study(tmp_path / "one.cellecm", workspace)
    assert load_study(arrived.folder).digests() == open_saved(saved).digests()

    (exported,) = json.loads(region_edits.exported(saved, "s1"))["features"]
    assert exported["properties"]["classification"]["name"] == "Fold*"
    assert (inside(cells, shapely.geometry.shape(exported["geometry"])) == folded).all()
    write_geojson(tmp_path / "data/regions/s1.geojson", exported)
    assert only_region(saved).name == "crease"
    assert len(load_study(tmp_path / "data").cells) == (~folded).sum()

    region_edits.change_region(saved, "s1", exported["id"], is_deleted=True)
    types = open_saved(saved).cells["cell_type"]
    assert (types == "T cell").sum() == (cells["cell_type"] == "T").sum()
    history.undo(saved)
    assert len(open_saved(saved).cells) == (~folded).sum()
    far = json.dumps(feature(shapely.box(900, 900, 950, 950))).encode()
    with pytest.raises(InputError, match="all lie off s1"):
        region_edits.add_files(saved, [("other.geojson", far)], "s1")
    region_edits.add_files(saved, [("s1.json", json.dumps(feature(TUMOUR, "Tumor")).encode())], "")
    in_tumour = open_saved(saved).choosing(region="Tumor")
    assert len(in_tumour.cells) == (inside(cells, TUMOUR) & ~folded).sum()
    for points, words in (
        ([(0, 0), (5, 5), (9, 9)], "encloses"),
        (EVERYTHING_UM, "cover everything"),
    ):
        with pytest.raises(InputError, match=words):
            region_edits.draw_region(saved, "s1", points, "fold")


def test_types_made_without_a_fold_are_asked_for_again_once_it_is_back(tmp_path, save):
    folded = in_um(write_slides(tmp_path / "data"), TRIANGLE_UM).sum()
    saved = save(tmp_path / "data")
    region_edits.draw_region(saved, "s1", TRIANGLE_UM, "Fold*")
    edits.set_types(
        saved, "typed", lambda study: study.cells["cell_type"].map({"T": "X", "B": "Y"})
    )
    assert open_saved(saved).cell_types == ("X", "Y") and "again" not in str(
        open_saved(saved).notes
    )
    region_edits.leave_out_class(saved, "Fold*", is_left_out=False)
    assert f"{folded} cells changed in the files since then, or lay" in str(open_saved(saved).notes)


def test_a_drawing_stays_on_its_cells_when_the_pixel_size_changes(tmp_path, save):
    cells = write_slides(tmp_path / "px")
    in_microns = cells[["roi", "cell_type"]].assign(x_um=cells["x_px"] / 2, y_um=cells["y_px"] / 2)
    (tmp_path / "um").mkdir()
    in_microns.to_csv(tmp_path / "um/cells.csv", index=False)
    for folder in ("px", "um"):
        saved = save(tmp_path / folder)
        region_edits.draw_region(saved, "s1", TRIANGLE_UM, "Fold*")
        edits.correct_reading(saved, "corrected", {"pixel_size_um": 0.8})
        assert len(open_saved(saved).cells) == (~in_um(cells, TRIANGLE_UM)).sum()


def test_a_run_and_a_coded_report_say_what_the_regions_changed(tmp_path, save):
    write_slides(tmp_path / "data", ["Okafor-01", "Jones-02"], count=600)
    stroma = shapely.box(200, 0, 400, 300)
    shapes = feature(TUMOUR, "Tumor", name="Okafor-01 core"), feature(stroma, "Stroma")
    for roi in ("Okafor-01", "Jones-02"):
        write_geojson(tmp_path / f"data/regions/{roi}.geojson", *shapes)
    saved, niches = save(tmp_path / "data"), registry.analysis("niches")
    study, settings = open_saved(saved).choosing(region="Tumor"), niches.settings_type(k=2)
    keep_run(saved, niches, study, settings, find_niches(study, settings))

    def standing():
        (run,) = runs_of(saved)
        return " ".join(run.standing(open_saved(saved), settings, DesignSettings()).sentences())

    region_edits.draw_region(saved, "Okafor-01", [(150, 9), (190, 9), (170, 60)], "Fold*")
    assert standing() == "Other settings: Regions Tumor (now not set)."
    region_edits.draw_region(saved, "Okafor-01", TRIANGLE_UM, "Fold*")
    assert "Changed since: cells, regions." in standing()

    options = {"compare_regions": ["Stroma", "Tumor"], "codes": True, "run_quick": False}
    report = build_report(open_saved(saved), saved, **options)
    page = report.html()
    assert "Regions left out: 2 regions (Fold*) in 1 ROI" in " ".join(report.methods)
    assert "each subject: Stroma, Tumor" in page and "Okafor" not in page and "Jones" not in page
    assert report.to_review["Classes of regions"] == ["Fold*", "Stroma", "Tumor"]


def test_a_tma_without_outlines_is_cut_into_cores_that_take_subjects(tmp_path, save):
    cells = write_slides(tmp_path / "data", count=9000, pixel_size_um=3)
    centres = {
        "A-1": (70, 70),
        "A-2": (200, 75),
        "A-3": (330, 66),
        "B-1": (74, 220),
        "B-3": (326, 225),
    }
    within = {name: inside(cells, shapely.Point(xy).buffer(42)) for name, xy in centres.items()}
    cells[pd.DataFrame(within).any(axis=1)].to_csv(tmp_path / "data/cells.csv", index=False)
    saved = save(tmp_path / "data")
    region_edits.find_tissue(saved, ClusterSettings())
    edits.correct_reading(saved, "made ROIs", {"rois_from": "Tissue"})
    edits.edit_samples(saved, {"A-1": {"subject": "p1"}, "B-3": {"subject": "p1"}})
    region_edits.draw_region(saved, "A-2", [(-9, -9), (130, -9), (130, 400), (-9, 400)], "Fold*")
    study = load_study(saved.folder)
    counts = study.cells["roi"].value_counts().to_dict()
    assert 0.3 < counts.pop("A-2") / within.pop("A-2").sum() < 0.7
    assert counts == {name: own.sum() for name, own in within.items()}
    assert study.design.subject.tolist() == ["p1", "A-2", "A-3", "B-1", "p1"]
    region_edits.change_region(saved, "s1", "Tissue B-1", is_left_out=True)
    assert open_saved(saved).rois == ("A-1", "A-2", "A-3", "B-3")


def test_the_menus_filter_by_regions_and_compare_them(tmp_path, save):
    cells = write_slides(tmp_path / "data", ["s1", "s2"], count=600)
    shapes = feature(TUMOUR, "Tumor"), feature(shapely.box(200, 0, 400, 300), "Stroma")
    write_geojson(tmp_path / "data/regions/s1.geojson", *shapes)
    page = open_page("data", saved := save(tmp_path / "data"))

    def shown(label):
        assert not page.exception and not page.error
        return labelled(page.metric, label).value

    labelled(page.multiselect, "Only in regions of").set_value(["Tumor"]).run()
    assert shown("Cells") == str((inside(cells, TUMOUR) & (cells["roi"] == "s1")).sum())
    labelled(page.multiselect, "Only in regions of").set_value([]).run()
    labelled(page.toggle, "Compare regions within each subject").set_value(True).run()
    assert (shown("ROIs"), shown("Subjects")) == ("2", "1")
    assert "Regions of Stroma, Tumor, each class apart" in text_of(page)
    region_edits.leave_out_class(saved, "Stroma", is_left_out=True)
    page.run()
    assert (shown("ROIs"), shown("Subjects")) == ("2", "2")


def test_a_region_that_is_drawn_and_left_out_stays_out_after_a_restart(
    tmp_path, save, workspace, tab
):
    cells = write_slides(tmp_path / "data")
    saved, corners_px = save(tmp_path / "data"), [(150, 110), (420, 90), (380, 330), (260, 200)]
    with dashboard.serving(workspace.root) as address:
        tab.goto(f"{address}/?study={saved.id}")
        tab.get_by_role("tab", name="Regions").click()
        tab.get_by_role("button", name="Draw Tumor").click()
        dashboard.settle(tab)
        box = tab.locator("svg.regions").bounding_box()
        for x, y in [*corners_px, corners_px[0]]:
            tab.mouse.click(box["x"] + x, box["y"] + y)
        plane = tab.evaluate("cellecmViewers.get('regions').canvases[0].project()")
        tab.get_by_text("Leave out", exact=True).click()
        tab.locator("path.left-out").wait_for()
    clicked = [
        ((x - plane["x0"]) / plane["scale"], (y - plane["y0"]) / plane["scale"])
        for x, y in corners_px
    ]
    drawn = open_saved(saved).regions["s1"][0].outline.shape
    assert shapely.hausdorff_distance(drawn, shapely.Polygon(clicked)) < 1.5 / plane["scale"]
    kept = (~shapely.contains_xy(drawn, cells["x_px"] / 2, cells["y_px"] / 2)).sum()
    assert 0.5 * len(cells) < kept < 0.95 * len(cells)
    with dashboard.serving(workspace.root) as address:
        tab.goto(f"{address}/?study={saved.id}")
        shown = (
            tab.get_by_test_id("stMetric").filter(has_text="Cells").get_by_test_id("stMetricValue")
        )
        assert shown.inner_text() == f"{kept:,}"
