"""Recognising what each file of a source is: cells, images, masks, panel or sheets."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from os.path import commonprefix
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import ome_zarr, pipelines, roles, sources, stores
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.hyperion import is_hyperion_text
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.tables import TABLE_SUFFIX, table_columns, table_stem
from cellecm_core.io.tiff import tiff_headers
from cellecm_core.study.names import image_stem, simple
from cellecm_core.study.regions import Region

_MASK_SUFFIX = re.compile(
    r"[_ .-](((cp|cell|ilastik)_?)?masks?|whole_cell|nuclear|feature_[01]|seg(mentation)?|labels)$",
    re.IGNORECASE,
)
_UNNAMED_MASK = re.compile(r"(cell_?)?masks?|(segmentation_)?labels|segmentation", re.IGNORECASE)
_NUCLEAR = re.compile(r"nucle|feature_1|cyto", re.IGNORECASE)
_LABELS_NAME = re.compile(r"label|type|cluster|annotation")
_NEVER_DATA = re.compile(r"readme|licen[cs]e|synthetic|requirements|changelog|log$")
_RESULT_COLUMNS = {"node", "risk", "predicted", "from_label"}


@dataclass
class Layout:
    """tables: those that are neither cells nor the panel. masks, zarrs: by ROI name.

    From the `spatialdata` stores come `made_tables`, which stand for files of cells, and by ROI:
    mask_matrices: from the image's (row, column, 1) to the mask's.
    pixel_sizes_unitless: the side of a pixel in the store's coordinate system.
    """

    root: Path
    cell_tables: list[Path] = field(default_factory=list)
    intensities: dict[str, Path] = field(default_factory=dict)
    tiffs: list[Path] = field(default_factory=list)
    hyperion: list[Path] = field(default_factory=list)
    masks: dict[str, Path] = field(default_factory=dict)
    panel: Path | None = None
    image_table: Path | None = None
    label_tables: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    synthetic: bool = False
    zarrs: dict[str, Path] = field(default_factory=dict)
    spatialdata: list[Path] = field(default_factory=list)
    made_tables: dict[Path, pd.DataFrame] = field(default_factory=dict)
    mask_matrices: dict[str, np.ndarray] = field(default_factory=dict)
    pixel_sizes_unitless: dict[str, float] = field(default_factory=dict)
    region_files: list[Path] = field(default_factory=list)
    store_regions: dict[str, list[Region]] = field(default_factory=dict)

    @property
    def has_images(self) -> bool:
        return bool(self.tiffs or self.zarrs or self.hyperion)

    @property
    def raw_files(self) -> list[Path]:
        """Images beside raw files were made from them, and are what the masks refer to."""
        return [] if self.tiffs or self.zarrs else self.hyperion

    def shown(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def find_layout(source: Path, options: ImportOptions, findings: Findings) -> Layout:
    files = sources.source_entries(source)
    layout = Layout(source.parent if source in files else source)
    kinds = {p: stores.kind_of(p) for p in files if not findings.guessing and p.is_dir()}
    files = [path for path in files if not path.is_dir()]
    regions = {path: None for path in files if _holds_regions(path, layout.root, findings)}
    layout.region_files = list(regions) if options.region_files else []
    files = [path for path in files if path not in regions]
    for store in filter(kinds.get, kinds):
        stores.check_store(store)
    layout.synthetic = any(path.name == sources.SYNTHETIC_MARK for path in files)
    layout.hyperion = [
        path
        for path in files
        if path.suffix.lower() == ".mcd" or (path.suffix == ".txt" and is_hyperion_text(path))
    ]
    tiffs = [path for path in files if sources.TIFF_SUFFIX.search(path.name)]
    _sort_images(layout, [*tiffs, *(p for p in kinds if kinds[p] == "OME-Zarr")], options, findings)
    old = [path for path in files if findings.guessing and path.suffix.lower() in (".xls", ".xlsm")]
    if old:
        findings.note(f"As in release 0.1.0, not read: {listing(path.name for path in old)}.")
    raw = {*layout.hyperion, *old}
    tables = [path for path in files if TABLE_SUFFIX.search(path.name) and path not in raw]
    _sort_tables(layout, tables, source, options, findings)
    _confirm_masks(layout, options, findings)
    layout.spatialdata = [path for path in kinds if kinds[path] == "SpatialData"]
    if layout.spatialdata and not (
        layout.has_images or layout.masks or findings.choices.get("cell_table")
    ):
        layout.cell_tables = []  # Whatever table came closest to holding cells.
    elif layout.cell_tables or layout.has_images or layout.masks:
        if unused := [path.name for path in layout.spatialdata]:
            findings.note(f"Beside other cells or images, {listing(unused, 3)} is not read.")
        layout.spatialdata = []
    else:
        raise InputError(
            f"{source} has no cell table, images or masks. It needs cells.csv or cells.parquet, "
            "TIFF or .mcd files, an OME-Zarr or SpatialData store, or a pipeline's export as "
            ".csv, .tsv, .txt, .xlsx or .h5ad."
        )
    return layout


def choose(
    option: str, sets: list[str], usual: list[str], options: ImportOptions, findings: Findings
) -> str:
    """The one of `sets` that the user named, else the only usual one."""
    findings.choices[option] = sets
    flag, wanted = f"--{option.replace('_', '-')}", getattr(options, option)
    fixes = {f"Use {name}": {option: name} for name in sets[:8]}
    if wanted and wanted not in sets:
        raise InputProblem(
            f"{flag} '{wanted}' matches nothing.", f"Choose from {listing(sets)}.", fixes
        )
    if not wanted and len(usual) > 1:
        title = ImportOptions.model_fields[option].title
        raise InputProblem(
            f"{title}: there are several. Which one?",
            f"Give {flag}, one of {listing(sets)}.",
            fixes,
        )
    return wanted or usual[0]


def _holds_regions(path: Path, root: Path, findings: Findings) -> bool:
    """A folder called regions may also hold a cohort's own images and tables."""
    if path.suffix.lower() in (sources.GEOJSON, ".png"):
        return True
    if path.parent == root or not sources.REGION_FOLDER.fullmatch(path.parent.name.casefold()):
        return False
    if sources.TIFF_SUFFIX.search(path.name) and not findings.guessing:
        stem = sources.TIFF_SUFFIX.sub("", path.name)
        with suppress(InputError):  # Reading it as regions will name the damage.
            return len(tiff_headers(path)[0].planes) == 1 and not stem.lower().endswith("mask")
        return True
    return path.name.casefold() in sources.CLASS_TABLES


def _sort_images(
    layout: Layout, files: list[Path], options: ImportOptions, findings: Findings
) -> None:
    mask_sets: dict[str, dict[str, Path]] = defaultdict(dict)
    image_sets: dict[str, list[Path]] = defaultdict(list)
    by_products = []
    for path in files:
        *folders, name = path.parts[len(layout.root.parts) :]
        stem = image_stem(name) if path.is_dir() else sources.TIFF_SUFFIX.sub("", name)
        roi = _MASK_SUFFIX.sub("", stem)
        if pipelines.is_by_product("/".join([*folders, stem])):
            by_products.append(path.name)
            continue
        mask_folders = [one for one in folders if sources.MASK_FOLDER.fullmatch(one.casefold())]
        mask_folders += [layout.root.name] * (layout.root.name.casefold() in ("mask", "masks"))
        if mask_folders and folders and (own := pipelines.mcmicro_mask(folders, stem)):
            mask_sets[own[0]][own[1]] = path
        elif _UNNAMED_MASK.fullmatch(stem):
            mask_sets[f"*/{stem}"][path.parent.name] = path
        elif mask_folders or (roi != stem and not stem.casefold().endswith("nuclear")):
            folder = f"{mask_folders[-1]}/" if mask_folders else ""
            mask_sets[f"{folder}*{stem.removeprefix(roi)}".removesuffix("/*")][roi] = path
        else:
            usual = [one for one in folders if sources.IMAGE_FOLDER.fullmatch(one.casefold())]
            image_sets[usual[0].casefold() if usual else ""].append(path)
    if by_products:
        findings.note(f"Neither images nor cell masks, and unused: {listing(by_products, 3)}.")
    if image_sets:
        # Pipelines keep crops, probabilities and exports beside the images themselves.
        best = max(
            image_sets, key=lambda name: (name == "dearray", name in ("images", "img"), name)
        )
        used = image_sets.pop(best)
        layout.tiffs = [path for path in used if not path.is_dir()]
        _add_stores(layout, [path for path in used if path.is_dir()], findings)
        for roi, image in layout.zarrs.items():
            for name, labels in ome_zarr.labels_in(image).items():
                mask_sets[f"labels/{name}"][roi] = labels
        if others := {layout.shown(path.parent) for paths in image_sets.values() for path in paths}:
            findings.note(
                f"Images are from {best}/; those in {listing(sorted(others))} are unused."
            )
    if mask_sets:
        usual = [name for name in mask_sets if not _NUCLEAR.search(name)] or list(mask_sets)
        usual = ["masks"] if "masks" in usual else usual
        chosen = choose("mask_set", [*mask_sets, roles.NONE], usual, options, findings)
        layout.masks = mask_sets.get(chosen, {})
        findings.decided["Masks"] = chosen


def _add_stores(layout: Layout, paths: list[Path], findings: Findings) -> None:
    as_tiffs = {image_stem(path.name) for path in layout.tiffs}
    if copies := [path.name for path in paths if image_stem(path.name) in as_tiffs]:
        findings.note(f"Unused, beside a TIFF of the same name: {listing(copies, 3)}.")
    for store in (path for path in paths if path.name not in copies):
        for roi, image in ome_zarr.images_in(store, image_stem(store.name)).items():
            if layout.zarrs.setdefault(roi, image) != image:
                raise InputError(f"{store} is a second image of ROI {roi}. Rename or remove one.")


def _confirm_masks(layout: Layout, options: ImportOptions, findings: Findings) -> None:
    """A table's positions are checked against the masks. With no table, the masks are the cells."""
    sets = findings.choices.get("mask_set", [])[:-1]
    if len(sets) < 2 or options.mask_set:
        return
    used, whole = findings.decided["Masks"], [name for name in sets if not _NUCLEAR.search(name)]
    if layout.cell_tables or len(whole) < 2:
        findings.note(f"Of several sets of masks, {used} is used (--mask-set).")
    else:
        findings.ask(
            f"Which masks hold the cells? There are {listing(whole)}.",
            "Give --mask-set NAME.",
            {f"Use {name}": {"mask_set": name} for name in whole[:8]},
            guess=f"{used} is used",
        )


def _sort_tables(
    layout: Layout, tables: list[Path], source: Path, options: ImportOptions, findings: Findings
) -> None:
    others, steinbock = [], defaultdict(list)
    for path in sorted(tables, key=lambda path: len(path.parts)):
        stem, folder = table_stem(path).casefold(), path.parent.name
        if path == source:
            layout.cell_tables = [path]
        elif folder.startswith(("regionprops", "intensities", "neighbors")):
            steinbock[path.parent].append(path)
        elif sources.PANEL_NAME.fullmatch(stem) and not (layout.panel and stem != "panel"):
            layout.panel = path
        elif stem in ("image", "images") or stem.endswith("_image"):
            layout.image_table = layout.image_table or path
        elif not _NEVER_DATA.match(stem):
            others.append(path)
    if source.is_dir():
        sets = _cell_table_sets(layout, others, options)
        spare = {path for paths in sets.values() for path in paths}
        others = [path for path in others if path not in spare]
        for parent, paths in steinbock.items():
            if parent.name.startswith("regionprops"):
                sets[f"{layout.shown(parent)}/*"] = paths
        if pattern := options.cell_table:
            named = [p for p in tables if pattern == (n := layout.shown(p)) or fnmatch(n, pattern)]
            sets |= {pattern: named} if named and pattern not in sets else {}
        if sets:
            best = min(map(_rank, sets))
            usual = [name for name in sets if _rank(name) == best]
            chosen = choose("cell_table", list(sets), usual, options, findings)
            layout.cell_tables = sets.pop(chosen)
            if sets and not options.cell_table:
                findings.note(f"Cells are from {chosen}, not {listing(sets)} (--cell-table).")
    for parent in {path.parent for path in layout.cell_tables} & set(steinbock):
        twin = parent.with_name(parent.name.replace("regionprops", "intensities"))
        layout.intensities = {path.name: path for path in steinbock.get(twin, []) if twin != parent}
    layout.tables = [path for path in others if path not in layout.cell_tables]
    layout.label_tables = [p for p in layout.tables if _LABELS_NAME.search(p.name.casefold())]
    if not layout.cell_tables and not layout.masks:
        # Reading the likeliest table says which columns it lacks.
        likely = [p for p in layout.tables if not sources.SHEET_NAME.search(p.name.casefold())]
        likely = [p for p in likely if not layout.has_images or "cell" in p.name.lower()]
        layout.cell_tables = likely[:1]


def _cell_table_sets(
    layout: Layout, tables: list[Path], options: ImportOptions
) -> dict[str, list[Path]]:
    """Tables with positions, grouped where they are one table per ROI, by a pattern for each."""
    given = roles.given_roles(options.columns)
    own_x = simple(given.get("x_um") or given.get("x_px") or given.get("x") or "")
    groups: dict[tuple[object, ...], list[Path]] = defaultdict(list)
    for path in tables:
        stem = table_stem(path).casefold()
        if stem == "cells" and path.parent == layout.root:
            groups[path,].append(path)
            continue
        if "summary" in stem or stem == "samples":
            continue
        try:
            columns = table_columns(path)
        except InputError:
            # A stray note is no table, but a broken file among the cell tables must be named.
            if path.suffix.lower() != ".txt" or "cell" in stem:
                raise
            continue
        names = set(map(simple, columns))
        x = roles.position_columns(columns).get("x") or min(names & {own_x, "xmin"}, default="")
        if x and not _RESULT_COLUMNS & set(columns):
            roi = simple(roles.propose("roi", columns) or "")
            variant = pipelines.table_variant(path, table_stem(path))
            groups[len(path.parts), path.suffix.lower(), simple(x), roi, variant].append(path)
    return {_pattern([layout.shown(path) for path in paths]): paths for paths in groups.values()}


def _pattern(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    start, end = (commonprefix(one) for one in (names, [name[::-1] for name in names]))  # noqa: RUF071
    return f"{start}*{end[::-1]}"


def _rank(pattern: str) -> int:
    """Where a pipeline writes the same cells several times, the copy that says most comes first."""
    usual = (
        r"(^|/)cells\.(?!h5ad)",
        r"cell_table_size_normalized_cell_labels",
        r"cell_table_size_normalized",
        r"(^|[/_])cells?\.|_cell(ring)?(mask)?\.",
        r"regionprops|merge_cell_seg_data",
        r"(?<!rejected)_cell_seg_data",
    )
    return next(
        (n for n, one in enumerate(usual) if re.search(one, pattern.casefold())), len(usual)
    )
