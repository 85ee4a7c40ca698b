"""From a folder or a cell table to a checked study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.io import checks, labels, roles, sources
from cellecm_core.io.cells import CELL_ROLES, CellTable, read_cells
from cellecm_core.io.findings import Findings, counted
from cellecm_core.io.image_sets import ImageSet, open_images, open_masks
from cellecm_core.io.layout import Layout, find_layout
from cellecm_core.io.masks import GEOMETRY, measure_masks
from cellecm_core.io.names import matched, relabelled, simple
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.panel import Panel, read_panel
from cellecm_core.io.pixel_sizes import pixel_sizes
from cellecm_core.io.sheets import joined_sheets, read_sheet
from cellecm_core.io.suggestions import suggest_ecm_markers
from cellecm_core.io.tables import table_stem
from cellecm_core.study import Study, natural_key

_COMPARTMENTS = ("tissuecategory", "classifierlabel", "compartment", "parent", "analysisregion")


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


def read_source(source: Path, options: ImportOptions, added_sheets: Sequence[Path] = ()) -> Reading:
    findings = Findings()
    try:
        return Reading(_read(source, options, added_sheets, findings), findings)
    except InputError as error:
        findings.problems.append(error)
        return Reading(None, findings)


def _read(
    source: Path, options: ImportOptions, added_sheets: Sequence[Path], findings: Findings
) -> Study:
    layout = find_layout(source, options, findings)
    panel = read_panel(layout.panel, findings)
    images, masks = open_images(layout, panel, findings), open_masks(layout)
    findings.layout = _description(layout, None)
    table = read_cells(layout, panel, options, findings) if layout.cell_tables else None
    findings.layout = _description(layout, table)
    left_out = _align(table, images, masks, source, options, findings)
    ecm_markers = _ecm_markers(images, panel, options, findings)
    _check_files(table, images, masks, ecm_markers, findings)

    objects = None
    if masks.images:
        objects = measure_masks(masks.images, {} if table else images.images)
        shapes = {roi: mask.shape for roi, mask in masks.images.items()}
        checks.check_objects(objects, shapes, findings)
    measured = table is None or "x" not in table.table
    table = _with_mask_positions(table, objects, findings) if measured else table
    assert table is not None
    cells = checks.usable_rows(table.table, table.name, options, findings)
    cells = _with_label_tables(cells, layout, findings)
    rois = sorted({*cells["roi"].unique(), *images.images, *masks.images}, key=natural_key)
    if not rois:
        raise InputError(f"{source} has no cells and no readable image. Export them again.")

    cells, samples = _sample_facts(cells, rois, options)
    samples = _with_sheets(samples, layout, added_sheets, source, left_out, options, findings)
    needed = [r for r in rois if not table.in_microns or r in images.images or r in masks.images]
    in_headers = masks.pixel_sizes_um | images.pixel_sizes_um
    sizes = pixel_sizes(samples, layout.image_table, in_headers, needed, options, findings)
    roi = cells["roi"].cat.set_categories(rois)
    scale = 1.0 if table.in_microns else sizes[rois].to_numpy()[roi.cat.codes]
    cells["x_um"], cells["y_um"] = (cells.pop(axis).to_numpy(float) * scale for axis in "xy")
    study = Study.assemble(
        source.name if source.is_dir() else table_stem(source),
        cells,
        samples.assign(pixel_size_um=sizes).rename_axis("roi").reset_index(),
        images=images.images,
        ecm_markers=ecm_markers,
        synthetic=layout.synthetic,
    )
    if absent := [roi for roi in rois if roi not in study.rois]:
        findings.note(f"Left out, with an empty mask and no image: {listing(absent)}.")
    study = replace(study, masks={r: m for r, m in masks.images.items() if r not in absent})
    checks.check_study(study, None if measured else objects, "cell_id" in cells, options, findings)
    return replace(study, notes=tuple(findings.notes))


def _description(layout: Layout, table: CellTable | None) -> str:
    tables = counted(len(layout.cell_tables), f"{table.vendor if table else ''} cell table".strip())
    parts = [
        (tables, layout.cell_tables),
        (counted(len(layout.tiffs), "TIFF file"), layout.tiffs),
        (counted(len(layout.hyperion), "Hyperion file"), layout.hyperion and not layout.tiffs),
        (counted(len(layout.masks), "mask"), layout.masks),
        ("a panel", layout.panel),
    ]
    return ", ".join(text for text, present in parts if present)


def _align(
    table: CellTable | None,
    images: ImageSet,
    masks: ImageSet,
    source: Path,
    options: ImportOptions,
    findings: Findings,
) -> list[str]:
    """Gives images and masks the ROI names of the cells, and removes the ROIs to leave out."""
    with_cells = list(table.table["roi"].unique()) if table else []
    known = list(with_cells)
    for files in (images, masks):
        own = [*files.images, *files.faults]
        alone = len(own) == len(known) == 1 and source.is_dir() and "roi" not in findings.roles
        files.rename({own[0]: known[0]} if alone else matched(own, known))
        known += [roi for roi in (*files.images, *files.faults) if roi not in known]
    found = matched(options.leave_out, known)
    if unknown := [roi for roi in options.leave_out if roi not in found]:
        findings.note(f"--leave-out names no ROI of this study in: {listing(unknown)}.")
    if left_out := sorted(found.values(), key=natural_key):
        findings.note(f"Left out at your request: {listing(left_out, 100)}.")
        if table:
            table.table = table.table[~table.table["roi"].isin(left_out)].copy()
    findings.choices["leave_out"] = sorted(known, key=natural_key)
    # Beside a single table, other ROIs' images are not part of the study.
    foreign = set(known) - set(with_cells) if table and source.is_file() else set()
    for entries in (images.images, images.faults, masks.images, masks.faults):
        for roi in (*left_out, *foreign):
            entries.pop(roi, None)
    return left_out


def _ecm_markers(
    images: ImageSet, panel: Panel, options: ImportOptions, findings: Findings
) -> tuple[str, ...]:
    channels = list(dict.fromkeys(n for image in images.images.values() for n in image.channels))
    findings.choices["ecm"] = channels
    wanted = panel.ecm if options.ecm is None else options.ecm
    if not channels:
        if wanted and not images.faults:
            findings.note("There are ECM markers but no images, so the graph is cells only.")
        return ()
    if not wanted and options.ecm is None:
        likely = ",".join(suggest_ecm_markers(channels))
        findings.note(
            "No channel is marked as ECM, so the graph is cells only. Choose ECM markers on the "
            f'Data page, or give --ecm "{likely or "A,B"}".'
        )
    found = {name: roles.find_column(name, channels) for name in wanted}
    if unknown := [name for name, channel in found.items() if channel is None]:
        place = "--ecm" if options.ecm is not None or not panel.path else panel.path.name
        findings.refuse(
            f"No image has the ECM marker {listing(unknown)}, named in {place}. Add its file.",
            f"Or choose with --ecm from {listing(channels, 60)}.",
        )
    return tuple(dict.fromkeys(filter(None, found.values())))


def _check_files(
    table: CellTable | None,
    images: ImageSet,
    masks: ImageSet,
    ecm_markers: tuple[str, ...],
    findings: Findings,
) -> None:
    for roi in [roi for roi in masks.images if roi in images.images]:
        mask, shape = masks.images[roi], images.images[roi].shape
        if mask.shape != shape:
            masks.faults[roi] = InputError(
                f"{mask.paths[0]} is {mask.shape[1]} x {mask.shape[0]} pixels, but the image of "  # type: ignore[attr-defined]
                f"{roi} is {shape[1]} x {shape[0]}. Export the mask at the image's size."
            )
            del masks.images[roi]
    if faults := masks.faults | images.faults:
        more = f" Also unreadable: {listing(list(faults)[1:])}." * (len(faults) > 1)
        findings.refuse_rois(f"{next(iter(faults.values()))}{more}", faults)
    with_cells = list(table.table["roi"].unique()) if table else list(masks.images)
    if images.images and (bare := [r for r in with_cells if r not in {*images.images, *faults}]):
        fact = f"There is no image of {listing(bare)}."
        spare = [roi for roi in images.images if roi not in set(with_cells)]
        fact += f" No cells belong to the images {listing(spare)}." * bool(spare)
        if ecm_markers or table is None:
            findings.refuse_rois(f"{fact} Add or rename the file, as images/{bare[0]}.tiff.", bare)
        else:
            findings.note(fact)
    if masks.images and (table is None or "x" not in table.table):
        expected = [*images.images, *with_cells]
        if bare := list(dict.fromkeys(r for r in expected if r not in {*masks.images, *faults})):
            findings.refuse_rois(
                f"There is no mask of {listing(bare)}. Add masks/{bare[0]}.tiff.", bare
            )
    for channel in findings.choices["ecm"]:
        if lacking := [
            roi for roi, image in images.images.items() if channel not in image.channels
        ]:
            fact = f"The channel {channel} is missing from {listing(lacking)}."
            if channel in ecm_markers:
                findings.refuse_rois(f"{fact} Add its file, or choose others with --ecm.", lacking)
            else:
                findings.note(fact)


def _with_mask_positions(
    table: CellTable | None, objects: pd.DataFrame | None, findings: Findings
) -> CellTable:
    if objects is None:
        empty = {"roi": pd.Categorical([]), "x": np.zeros(0), "y": np.zeros(0)}
        return CellTable(pd.DataFrame(empty), "the images", in_microns=True)
    if table is None:
        return CellTable(objects.drop(columns="spread"), "the masks")
    rows = labels.rows_of(table.table, objects).to_numpy()
    geometry = objects[GEOMETRY[2:5]].reindex(rows).set_index(table.table.index)
    findings.note(f"{table.name} has no positions; they were measured in the masks.")
    if spare := len(objects) - len(set(rows) - {-1}):
        findings.note(f"Ids on one side only: {counted(spare, 'mask object')} not in {table.name}.")
    return replace(table, table=table.table.assign(**geometry))


def _with_label_tables(cells: pd.DataFrame, layout: Layout, findings: Findings) -> pd.DataFrame:
    for path in layout.label_tables:
        if "cell_type" not in cells and "cell_id" in cells and labels.lists_cells(path):
            types = labels.imported_types(path, cells, findings)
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


def _sample_facts(
    cells: pd.DataFrame, rois: list[str], options: ImportOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Moves columns with one value per ROI, such as the patient or an outcome, to the samples.

    Left among the cells, an outcome would reach the models as a measurement.
    """
    samples = pd.DataFrame(index=pd.Index(rois, dtype=object))
    extra = [c for c in cells if c not in CELL_ROLES and simple(c) not in _COMPARTMENTS]
    if not extra or not len(cells):
        return cells, samples
    given = roles.given_roles(options.columns).get("subject", "")
    subjects = {*roles.candidates("subject", extra), roles.find_column(given, extra)}
    codes = cells["roi"].cat.codes.to_numpy()
    some_row = np.zeros(len(cells["roi"].cat.categories), int)
    some_row[codes] = np.arange(len(codes))
    present = np.flatnonzero(np.bincount(codes))
    for column in extra:
        is_text = cells[column].dtype == "category"
        values = (cells[column].cat.codes if is_text else cells[column]).to_numpy()
        telling = len(present) > 1 and len(cells) >= (2 if is_text else 10) * len(present)
        if column not in subjects and not telling:
            continue
        if all(
            np.array_equal(
                values[:n], values[some_row[codes[:n]]], equal_nan=values.dtype.kind == "f"
            )
            for n in (1000, len(codes))
        ):
            rows = cells.iloc[some_row[present]]
            facts = relabelled(rows[column], str).astype(object).fillna("")
            if is_text or facts.nunique() > 1 or roles.propose("pixel_size_um", [column]):
                name = "pixel_size_um" if roles.propose("pixel_size_um", [column]) else column
                samples[name] = facts.set_axis(list(rows["roi"])).reindex(rois, fill_value="")
                del cells[column]
        elif column in subjects:
            raise InputError(
                f"Cells of one ROI differ in '{column}'. An ROI belongs to one subject: give "
                "--column roi=NAME for the column that tells the fields or cores apart."
            )
    return cells, samples


def _with_sheets(
    samples: pd.DataFrame,
    layout: Layout,
    added: Sequence[Path],
    source: Path,
    left_out: list[str],
    options: ImportOptions,
    findings: Findings,
) -> pd.DataFrame:
    given = roles.given_roles(options.columns)
    named = [path for path in layout.tables if sources.SHEET_NAME.search(path.name.casefold())]
    named.sort(key=lambda path: table_stem(path).casefold() != "samples")
    sheets = {path: read_sheet(path, given, findings) for path in (*named, *added)}
    others = [
        path for path in layout.tables if path not in sheets and path not in layout.cell_tables
    ]
    if others and source.is_dir():
        findings.note(
            f"Unused tables: {listing(map(layout.shown, others), 4)}. To use one as a sample "
            "sheet, put 'samples' or 'clinical' in its name."
        )
    required = [
        *added,
        *(p for p in named if source.is_dir() and table_stem(p).lower() == "samples"),
    ]
    samples = samples.reindex([*samples.index, *left_out], fill_value="")
    return joined_sheets(samples, sheets, required, given, findings).drop(index=left_out)
