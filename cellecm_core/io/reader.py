"""From a folder or a cell table to a checked study."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import checks, labels, spatialdata_stores
from cellecm_core.io.anndata_table import is_synthetic
from cellecm_core.io.cells import CellTable, read_cells
from cellecm_core.io.cores import Cores, centre_of, rejoin_qupath_cores
from cellecm_core.io.findings import Findings
from cellecm_core.io.image_sets import open_images_and_masks
from cellecm_core.io.layout import Layout, find_layout
from cellecm_core.io.masks import GEOMETRY, measure_masks
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.pairing import align_rois, check_files, chosen_ecm_markers
from cellecm_core.io.panel import Panel, read_panel
from cellecm_core.io.pixel_sizes import pixel_sizes
from cellecm_core.io.regions import read_geojson_files, regions_by_roi, without_them
from cellecm_core.io.samples import ABSENT_SUBJECTS, split_off_samples, with_sheets
from cellecm_core.io.tables import table_stem
from cellecm_core.study import Study
from cellecm_core.study.codes import ROI, SUBJECT
from cellecm_core.study.names import image_stem, matched, natural_key
from cellecm_core.study.regions import TMA_CORE, Placement, Regions
from cellecm_core.study.subsets import (
    ALL_LEFT_OUT,
    left_over,
    rois_with_stray_regions,
    with_regions,
)


@dataclass(frozen=True, eq=False)
class Reading:
    """`preview` is the study as far as it could be read, even where it has problems."""

    preview: Study | None
    findings: Findings

    @property
    def study(self) -> Study:
        if self.preview is None or self.findings.problems:
            raise CheckFailedError(self) from self.findings.problems[0].__cause__
        return self.preview


class CheckFailedError(InputError):
    """Says all that is wrong, and carries what was read, for a page to show."""

    def __init__(self, reading: Reading) -> None:
        super().__init__("\n".join(map(str, reading.findings.problems)))
        self.reading = reading


def read_source(
    source: Path,
    options: ImportOptions,
    added_sheets: Mapping[Path, bool] | None = None,
    edit_regions: Callable[[Regions], Regions] = dict,
) -> Reading:
    """`added_sheets` says of each whether its values replace those that came before.

    edit_regions: from those of the files to those in use, which may decide what the ROIs are.
    """
    findings = Findings(accepted=options.accept)
    try:
        return Reading(_read(source, options, added_sheets or {}, edit_regions, findings), findings)
    except InputError as error:
        findings.problems.append(error)
        return Reading(None, findings)


def _read(
    source: Path,
    options: ImportOptions,
    added_sheets: Mapping[Path, bool],
    edit_regions: Callable[[Regions], Regions],
    findings: Findings,
) -> Study:
    layout = find_layout(source, options, findings)
    if layout.spatialdata:
        spatialdata_stores.lay_out(layout, options, findings)
    panel = _panel(layout, source, options, findings)
    images, masks = open_images_and_masks(layout, panel, options, findings)
    findings.layout = _description(layout, None)
    table = read_cells(layout, panel, options, findings) if layout.cell_tables else None
    findings.layout, findings.cell_tables = _description(layout, table), list(layout.cell_tables)
    parsed = read_geojson_files(layout.region_files, findings)
    if table and table.vendor == "QuPath" and options.rois_from in ("", TMA_CORE):
        rejoin_qupath_cores(table, parsed)
    left_out = align_rois(table, images, masks, source, options, findings)
    known = findings.choices["leave_out"]
    findings.regions = regions_by_roi(layout, parsed, known, masks.images | images.images, findings)
    ecm_markers = chosen_ecm_markers(images, panel, options, findings)
    check_files(table, images, masks, ecm_markers, findings)

    is_plain = any(table_stem(path).casefold() == "samples" for path in layout.tables)
    if is_plain and not (table or layout.masks or "no-cells" in options.accept):
        findings.refuse(
            f"{source} has a sample sheet and images, but no cells. Add cells.csv, or masks.",
            "Or give --accept no-cells.",
            {"Use the images alone": {"accept": ["no-cells"]}},
        )
    objects, measured = None, table is None or "x" not in table.table
    if masks.images:
        objects = measure_masks(masks.images, {} if table else images.images)
        shapes = {roi: mask.shape for roi, mask in masks.images.items()}
        checks.check_objects(objects, shapes, measured, findings)
    table = _with_mask_positions(table, objects, findings) if measured else table
    assert table is not None
    cells = checks.usable_rows(table.table, table.name, options, findings)
    cells = _with_label_tables(cells, layout, options.id_offset, findings)
    present = {*cells["roi"].unique(), *images.images, *masks.images}
    regions = {roi: own for roi, own in edit_regions(findings.regions).items() if roi in present}
    cores, slide_sizes = Cores.among(regions, options.rois_from, findings), {}
    findings.choices["leave_out"] = known = [*known, *cores.by_roi]
    found = matched(options.leave_out, known)
    if unknown := [roi for roi in options.leave_out if roi not in found]:
        findings.note(f"--leave-out names no ROI of this study in: {listing(unknown)}.")
    spare = [roi for roi in cores.by_roi if roi in found.values()]
    sheets_for = partial(
        with_sheets,
        layout=layout,
        added=added_sheets,
        source=source,
        left_out=[*left_out, *spare],
        slides=cores.slides,
        options=options,
    )
    in_headers = masks.pixel_sizes_um | images.pixel_sizes_um
    if cores.by_roi:
        in_headers |= {roi: in_headers[s] for roi, s in cores.slides.items() if s in in_headers}
        rois = sorted({*present, *cores.by_roi} - {*cores.slides.values(), *spare})
        # Sorting cells into cores takes the pixel size, which may stand in the cores' own rows.
        unseen, sheet = Findings(accepted=options.accept), pd.DataFrame(index=rois)
        with suppress(InputError):  # Sheets by patient may need the cells' own columns.
            sheet = sheets_for(sheet, cells.iloc[:0], findings=unseen)
        slide_sizes = cores.by_slide(pixel_sizes(sheet, layout, in_headers, [], options, unseen))
        cores, table, objects = cores.cut_out(
            replace(table, table=cells), objects, (images, masks), slide_sizes, spare, findings
        )
        cells = table.table
    rois = sorted({*cells["roi"].unique(), *images.images, *masks.images}, key=natural_key)
    if not rois:
        raise InputError(f"{source} has no cells and no readable image. Export them again.")

    cells, samples = split_off_samples(cells, rois, options, findings)
    if len(case_ids := cores.case_ids()):
        samples["Case ID"] = case_ids.reindex(rois, fill_value="")
    samples = sheets_for(samples, cells, findings=findings)
    in_pixels = [roi for roi in rois if not table.in_microns or roi in table.uncalibrated]
    annotated = [roi for roi in rois if findings.regions.get(cores.slides.get(roi, roi))]
    needed = sorted({*in_pixels, *images.images, *masks.images, *annotated}, key=natural_key)
    sizes = pixel_sizes(samples, layout, in_headers, needed, options, findings)
    cores.check_sizes(sizes, slide_sizes)
    if findings.pixel_size_source:
        span = dict.fromkeys(f"{size:.4g}" for size in (sizes.min(), sizes.max()))
        findings.decided["Pixel size"] = (
            f"{' to '.join(span)} µm, from {findings.pixel_size_source}"
        )
    codes = cells["roi"].cat.set_categories(rois).cat.codes.to_numpy()
    scale = np.where(pd.Index(rois).isin(in_pixels), sizes[rois], 1.0)[codes] if in_pixels else 1.0
    cells["x_um"], cells["y_um"] = (cells.pop(axis).to_numpy(float) * scale for axis in "xy")
    if table.vendor == "inForm" and table.in_microns and images.origins_um:
        _count_from_corners(cells, images.origins_um, findings)
    exports = [path for path in layout.cell_tables if path.suffix == ".h5ad"]
    study = Study.assemble(
        image_stem(source.name) if source.is_dir() else table_stem(source),
        cells,
        samples.assign(pixel_size_um=sizes).rename_axis("roi").reset_index(),
        images=images.images,
        ecm_markers=ecm_markers,
        source_rows=cells.index.to_numpy() if layout.cell_tables else None,
        synthetic=layout.synthetic or any(map(is_synthetic, exports)),
    )
    if absent := [roi for roi in rois if roi not in study.rois]:
        findings.note(f"Left out, with an empty mask and no image: {listing(absent)}.")
    others = [(ROI, roi) for roi in (*findings.choices["leave_out"], *options.leave_out)]
    others += [(SUBJECT, name) for name in findings.choices[ABSENT_SUBJECTS] if name]
    study = replace(study, known_names=tuple(others))
    study = replace(study, masks={r: m for r, m in masks.images.items() if r not in absent})
    centre_px = centre_of(table)
    places = {roi: Placement(roi, centre_px=centre_px) for roi in rois} | cores.placements(
        centre_px
    )
    kept = cores.outlines_um(study.samples["pixel_size_um"], centre_px)
    study = with_regions(replace(study, placements=places, kept=kept), regions)
    checks.check_study(study, None if measured else objects, "cell_id" in cells, options, findings)
    _check_regions(study, findings)
    return replace(study, notes=tuple(findings.notes), reading=findings.decided)


def _check_regions(study: Study, findings: Findings) -> None:
    if astray := rois_with_stray_regions(study):
        findings.note(
            f"The regions of {listing(astray)} lie off the tissue. Check the pixel size, and that "
            "they were drawn on this image."
        )
    if not left_over(study):
        findings.problems.append(without_them(ALL_LEFT_OUT))


def _panel(layout: Layout, source: Path, options: ImportOptions, findings: Findings) -> Panel:
    try:
        return read_panel(layout.panel, options.sheets, findings)
    except InputError:
        # Beside a lone table with no images, a file may be named like a panel and be anything.
        if source.is_dir() or layout.has_images:
            raise
        layout.panel = None
        return Panel()


def _count_from_corners(
    cells: pd.DataFrame, origins_um: dict[str, tuple[float, float]], findings: Findings
) -> None:
    """inForm's positions in µm count from the slide's corner, unless someone has shifted them."""
    axes = ["x_um", "y_um"]
    lowest = cells.groupby("roi", observed=True)[axes].min()
    origins = pd.DataFrame.from_dict(origins_um, "index", columns=axes).reindex(lowest.index)
    origins = origins[(lowest > origins - 2).all(axis=1)]
    if len(origins):
        cells[axes] -= origins.reindex(cells["roi"], fill_value=0).to_numpy()
        findings.decided["Origin"] = "each field's place on the slide is subtracted"


def _description(layout: Layout, table: CellTable | None) -> str:
    tables = counted(len(layout.cell_tables), f"{table.vendor if table else ''} cell table".strip())
    parts = [
        (counted(len(layout.spatialdata), "SpatialData store"), layout.spatialdata),
        (tables, layout.cell_tables),
        (counted(len(layout.tiffs), "TIFF file"), layout.tiffs),
        (counted(len(layout.zarrs), "Zarr image"), layout.zarrs),
        (counted(len(layout.hyperion), "Hyperion file"), layout.raw_files),
        (counted(len(layout.masks), "mask"), layout.masks),
        ("a panel", layout.panel),
    ]
    return ", ".join(text for text, present in parts if present)


def _with_mask_positions(
    table: CellTable | None, objects: pd.DataFrame | None, findings: Findings
) -> CellTable:
    if objects is None:
        empty = {"roi": pd.Categorical([]), "x": np.zeros(0), "y": np.zeros(0)}
        return CellTable(pd.DataFrame(empty), "the images", in_microns=True)
    if table is None:
        return CellTable(objects.drop(columns="spread"), "the masks")
    if not findings.guessing and (shift := labels.id_shift(table.table, objects)):
        raise labels.shifted_ids_problem(table.name, shift)
    rows = labels.rows_of(table.table, objects).to_numpy()
    geometry = objects[GEOMETRY[2:5]].reindex(rows).set_index(table.table.index)
    findings.note(f"{table.name} has no positions; they were measured in the masks.")
    if spare := len(objects) - len(set(rows) - {-1}):
        findings.note(f"Ids on one side only: {counted(spare, 'mask object')} not in {table.name}.")
    return replace(table, table=table.table.assign(**geometry))


def _with_label_tables(
    cells: pd.DataFrame, layout: Layout, offset: int, findings: Findings
) -> pd.DataFrame:
    for path in layout.label_tables:
        if "cell_type" not in cells and "cell_id" in cells and labels.lists_cells(path):
            types = labels.imported_types(path, cells, findings, offset)
        elif "cell_type" in cells and all(map(str.isdigit, cells["cell_type"].cat.categories)):
            types = labels.named_clusters(path, cells["cell_type"])
        else:
            continue
        if types is not None:
            cells = cells.assign(cell_type=types)
            layout.tables.remove(path)
            findings.note(f"Cell types are from {path.name}.")
    if "cell_type" not in cells and len(cells):
        findings.note("The files give no cell types. Import or make them on the Data page.")
    return cells.copy(deep=False)
