"""From a folder or a cell table to a checked study."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import checks, labels, spatialdata_stores
from cellecm_core.io.anndata_table import is_synthetic
from cellecm_core.io.cells import CellTable, read_cells
from cellecm_core.io.findings import Findings
from cellecm_core.io.image_sets import open_images_and_masks
from cellecm_core.io.layout import Layout, find_layout
from cellecm_core.io.masks import GEOMETRY, measure_masks
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.pairing import align_rois, check_files, chosen_ecm_markers
from cellecm_core.io.panel import Panel, read_panel
from cellecm_core.io.pixel_sizes import pixel_sizes
from cellecm_core.io.samples import ABSENT_SUBJECTS, split_off_samples, with_sheets
from cellecm_core.io.tables import table_stem
from cellecm_core.study import Study
from cellecm_core.study.codes import ROI, SUBJECT
from cellecm_core.study.names import image_stem, natural_key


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
    source: Path, options: ImportOptions, added_sheets: Mapping[Path, bool] | None = None
) -> Reading:
    """`added_sheets` says of each whether its values replace those that came before."""
    findings = Findings(accepted=options.accept)
    try:
        return Reading(_read(source, options, added_sheets or {}, findings), findings)
    except InputError as error:
        findings.problems.append(error)
        return Reading(None, findings)


def _read(
    source: Path, options: ImportOptions, added_sheets: Mapping[Path, bool], findings: Findings
) -> Study:
    layout = find_layout(source, options, findings)
    if layout.spatialdata:
        spatialdata_stores.lay_out(layout, options, findings)
    panel = _panel(layout, source, options, findings)
    images, masks = open_images_and_masks(layout, panel, options, findings)
    findings.layout = _description(layout, None)
    table = read_cells(layout, panel, options, findings) if layout.cell_tables else None
    findings.layout, findings.cell_tables = _description(layout, table), list(layout.cell_tables)
    left_out = align_rois(table, images, masks, source, options, findings)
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
    rois = sorted({*cells["roi"].unique(), *images.images, *masks.images}, key=natural_key)
    if not rois:
        raise InputError(f"{source} has no cells and no readable image. Export them again.")

    cells, samples = split_off_samples(cells, rois, options, findings)
    samples = with_sheets(samples, cells, layout, added_sheets, source, left_out, options, findings)
    in_pixels = [roi for roi in rois if not table.in_microns or roi in table.uncalibrated]
    needed = sorted({*in_pixels, *images.images, *masks.images}, key=natural_key)
    in_headers = masks.pixel_sizes_um | images.pixel_sizes_um
    sizes = pixel_sizes(samples, layout, in_headers, needed, options, findings)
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
    checks.check_study(study, None if measured else objects, "cell_id" in cells, options, findings)
    return replace(study, notes=tuple(findings.notes), reading=findings.decided)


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
