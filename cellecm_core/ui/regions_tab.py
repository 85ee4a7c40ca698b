"""Drawing, naming and leaving out regions, and bringing them from and to QuPath."""

import math
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import shapely
import streamlit as st

from cellecm_core.analyses.cohort.figures import cells_view
from cellecm_core.engine.errors import counted
from cellecm_core.graph.extent import tissue_extents
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.io.cores import NO_SPLIT
from cellecm_core.io.file_names import file_stem
from cellecm_core.plotting.assets import web_text
from cellecm_core.plotting.style import Style, nth_colour
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.names import natural_key
from cellecm_core.study.outline import UM2_PER_MM2, Outline
from cellecm_core.study.regions import Region
from cellecm_core.study.subsets import placement_of
from cellecm_core.ui import controls, session
from cellecm_core.ui.gallery import shown_channels
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.text import plain
from cellecm_core.ui.viewer import Extension, tissue_viewer
from cellecm_core.workspace import edits, region_edits
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.studies import open_uncut, read_saved

_USUAL_CLASSES = ("Tumor", "Stroma", "Ignore*")
_COLOURS = ("#ffd400", "#22d3ee", "#ff6ec7", "#a3e635", "#fb923c", "#c4b5fd", "#fda4af")
_PER_PAGE = 3
_MOST_POINTS = 100_000
_UPLOADS = "region-uploads"


def regions_tab(analysed: Study) -> None:
    """`analysed` lacks what is left out, which this tab shows too."""
    study = open_uncut(session.saved_study())
    on_slides = {
        (placement_of(study, roi).slide, one.id): one
        for roi, own in study.regions.items()
        for one in own
    }
    counts = Counter(one.kind for one in on_slides.values())
    kinds = list(dict.fromkeys([*_USUAL_CLASSES, *sorted(counts, key=natural_key)]))
    picture, side = st.columns([3, 2], gap="medium")
    with picture, st.container(horizontal=True, vertical_alignment="center"):
        (roi,) = roi_picker(study, second=False)
        shows_tissue = st.toggle(
            "Tissue outline",
            help="Where cells or matrix are. Densities are per area of this.",
            **controls.remembered("tissue_outline", False),
        )
    with side:
        kind = _class_to_draw(kinds)
        _rows(study, roi, kinds)
        _files(study, roi)
        if counts:
            _whole_classes(counts, list(on_slides.values()))
    with picture:
        regions = study.regions.get(roi, ())
        shapes = [_shape(one, kinds) for one in sorted(regions, key=lambda one: one.is_left_out)]
        if shows_tissue and roi in analysed.rois:
            with st.spinner("Finding the tissue"):
                extent = tissue_extents(analysed, controls.current(ClusterSettings))[roi]
            rings = _rings(extent.outline())
            shapes.insert(0, {"rings": rings, "colour": "#22c55e", "look": "tissue-outline"})
        _canvas(study, roi, kind, shapes)


def _class_to_draw(kinds: list[str]) -> str:
    stored = session.saved_study().read(controls.DISPLAY).get("region_class") or kinds[0]
    return st.selectbox(
        "Class to draw",
        list(dict.fromkeys([*kinds, stored])),
        accept_new_options=True,
        help="Choose one, or type a new one. A class that ends in \\* is left out, as in QuPath.",
        **controls.remembered("region_class", kinds[0], bool),
    )


def _canvas(study: Study, roi: str, kind: str, shapes: list[dict[str, Any]]) -> None:
    events: list[Any] = []
    draw = session.editing(lambda saved: region_edits.draw_region(saved, kind=kind, **events.pop()))

    def on_event(event: Any) -> None:
        if event:
            events.append({"roi": event["roi"], "points_um": event["points"]})
            draw()

    data = {"roi": roi, "kind": kind, "regions": shapes}
    tool = Extension(web_text("tissue_regions.js"), web_text("tissue_regions.css"), data, on_event)
    view = cells_view(Style(study), roi, shown_channels(study))
    tissue_viewer(view, "regions", synthetic=study.synthetic, height=560, extension=tool)


def _shape(region: Region, kinds: list[str]) -> dict[str, Any]:
    return {
        "rings": _rings(region.outline),
        "colour": "#fff" if region.is_left_out else nth_colour(kinds.index(region.kind), _COLOURS),
        "look": "left-out" if region.is_left_out else "kept",
        "label": region.label,
        "anchor": region.outline.shape.point_on_surface().coords[0],
        "size_um": math.sqrt(region.outline.area),
    }


def _rings(outline: Outline) -> list[list[float]]:
    """x, y, x, y and so on. A line traced from pixels is drawn with fewer points."""
    shape, tolerance_um = outline.shape, 0.1
    while shapely.get_num_coordinates(shape) > _MOST_POINTS:
        shape = shape.simplify(tolerance_um := 2 * tolerance_um, preserve_topology=False)
    rings = shapely.get_rings(shapely.get_parts(shape))
    return [shapely.get_coordinates(ring).round(2).ravel().tolist() for ring in rings]


def _rows(study: Study, roi: str, kinds: list[str]) -> None:
    regions = study.regions.get(roi, ())
    if not regions:
        st.caption(
            "This ROI has no regions. Draw around a fold to leave it out, or around the tumour to "
            "analyse it alone. Your files are not changed."
        )
    pages = math.ceil(len(regions) / _PER_PAGE)
    rows = st.container(gap="xsmall")
    page = st.pagination(pages, key=session.key(f"regions-of-{pages}")) if pages > 1 else 1
    for region in regions[(page - 1) * _PER_PAGE : page * _PER_PAGE]:
        with rows, st.container(border=True, gap="xxsmall"):
            _row(study, roi, region, kinds)


def _row(study: Study, roi: str, region: Region, kinds: list[str]) -> None:
    slide = placement_of(study, roi).slide

    def change(saved: SavedStudy, **changes: Any) -> None:
        region_edits.change_region(saved, slide, region.id, **changes)

    def field(name: str, widget: Any) -> None:
        key, value = f"region-{name}-{slide}-{region.id}", getattr(region, name)
        controls.bound(widget, key, value, lambda saved, new: change(saved, **{name: new}))

    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        name = f"{region.kind} {region.number}"
        field("name", partial(st.text_input, "Name", placeholder=name, max_chars=80, **hidden))
        field("kind", partial(st.selectbox, "Class", kinds, accept_new_options=True, **hidden))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        field("is_left_out", partial(st.checkbox, "Leave out"))
        cells = counted(_cells_in(study, roi, region.outline), "cell")
        st.caption(f"{cells}, {region.outline.area / UM2_PER_MM2:.3g} mm²", width="stretch")
        st.button(
            "Delete",
            key=f"delete-region-{region.id}",
            icon=":material/delete:",
            type="tertiary",
            on_click=session.editing(partial(change, is_deleted=True)),
        )


def _cells_in(study: Study, roi: str, outline: Outline) -> int:
    return int(np.count_nonzero(outline.holds(study.cell_xy_um(roi))))


def _files(study: Study, roi: str) -> None:
    saved, slide = session.saved_study(), placement_of(study, roi).slide
    key = f"region-files-{st.session_state.get(_UPLOADS, 0)}"

    def add(saved: SavedStudy) -> None:
        st.session_state[_UPLOADS] = st.session_state.get(_UPLOADS, 0) + 1
        if files := [(file.name, file.getvalue()) for file in st.session_state[key]]:
            region_edits.add_files(saved, files, roi)

    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("Add from QuPath"):
            st.file_uploader(
                "GeoJSON files, each named after its image. A single one may be for this ROI.",
                ["geojson", "json"],
                accept_multiple_files=True,
                key=key,
                on_change=session.editing(add),
            )
        has_pixels = study.pixel_size_um(roi) > 0
        st.download_button(
            "Export for QuPath",
            session.on_download(partial(region_edits.exported, saved, slide)),
            f"{file_stem(slide)}.geojson",
            "application/geo+json",
            help="The regions of this image, as GeoJSON."
            + " First set the Pixel size, under Files and columns." * (not has_pixels),
            disabled=not (has_pixels and roi in study.regions),
            on_click="ignore",
        )
        settings = controls.current(ClusterSettings)
        st.button(
            "Find pieces of tissue",
            help="Makes a region of each separate piece in every ROI, such as the cores of a TMA.",
            on_click=session.editing(partial(region_edits.find_tissue, settings=settings)),
        )


def _whole_classes(counts: Counter[str], regions: list[Region]) -> None:
    kind = st.selectbox(
        "In all ROIs",
        sorted(counts, key=natural_key),
        format_func=lambda kind: f"{kind}: {counted(counts[kind], 'region')}",
        key=session.key("region-class"),
    )
    is_out = all(one.is_left_out for one in regions if one.kind == kind)
    is_filter = session.choices().region == (kind,)
    cores = read_saved(session.saved_study()).findings.core_class
    with st.container(horizontal=True, gap="xsmall"):
        st.button(
            "Analyse everything" if is_filter else "Analyse only these",
            disabled=is_out,
            on_click=controls.storing(DesignSettings, region=[] if is_filter else [kind]),
        )
        st.button(
            "Put them back" if is_out else "Leave them out",
            on_click=session.editing(
                partial(region_edits.leave_out_class, kind=kind, is_left_out=not is_out)
            ),
        )
        what = "kept the images whole" if kind == cores else f"made an ROI of each {kind}"
        changes = {"rois_from": NO_SPLIT if kind == cores else kind}
        st.button(
            "Keep the images whole" if kind == cores else "Make each an ROI",
            disabled=is_out and kind != cores,
            on_click=session.editing(partial(edits.correct_reading, what=what, changes=changes)),
        )
    if cores:
        st.caption(plain(f"Each {cores} region is an ROI. Give them their subjects under Samples."))
