"""SpatialData stores: which image each cell belongs to, and where on it the cell lies.

The library reads tables, shapes and transformations. Pixels are OME-Zarr, and are read as such.
Matrices here take (x, y, 1) between elements, in which the top-left pixel spans 0 to 1.
"""

import logging
import math
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import anndata_table, limits, roles
from cellecm_core.io.findings import Findings, InputProblem, decoding
from cellecm_core.io.layout import Layout, choose
from cellecm_core.io.masks import measure_masks
from cellecm_core.io.ome_zarr import zarr_header
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.stacks import PlaneChooser
from cellecm_core.study.names import distinct, image_stem
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import Region

# It logs a line for every label image that it opens.
logging.getLogger("ome_zarr").addHandler(logging.NullHandler())

_KIND_WORD = re.compile(
    r"(^|[_.-])(images?|imgs?|labels?|masks?|shapes?|cells?|circles|boundaries|segmentation)$", re.I
)
_MOST_REGIONS = 2000
_CLASS_COLUMNS = ("classification", "class", "annotation", "label", "name")
# (row, column) from a pixel's centre, to (x, y) from its corner.
_TO_CORNER = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]])


@dataclass
class _Store:
    """A `frame` is the element on whose pixels an ROI lies: its image, where it has one."""

    path: Path
    data: Any
    options: ImportOptions
    findings: Findings
    frames: dict[str, str] = field(default_factory=dict)

    def shown(self, names: list[str]) -> str:
        """As parts of the store, which a coded report hides as it does the names of files."""
        return listing(f"{image_stem(self.path.name)}.zarr/{name}" for name in names)

    def systems(self, element: str) -> dict[str, Any]:
        from spatialdata.transformations import get_transformation

        return get_transformation(self.data[element], get_all=True)

    def matrix(self, element: str, system: str) -> np.ndarray:
        return self.systems(element)[system].to_affine_matrix(("x", "y"), ("x", "y"))

    @property
    def images(self) -> list[str]:
        pattern = self.options.image or "*"
        return sorted(name for name in self.data.images if fnmatch(name, pattern))

    def images_in(self, system: str) -> list[str]:
        return [name for name in self.images if system in self.systems(name)]

    def shared_system(self, element: str, other: str = "") -> str | None:
        """Of several, one that is an ROI's own says more than one that holds them all."""
        shared = self.systems(element).keys() & self.systems(other or element).keys()
        ranks = {
            one: (len(self.images_in(one)) or math.inf, one != "global", one) for one in shared
        }
        return min(shared, key=ranks.__getitem__, default=None)

    def frame_of(self, element: str) -> str:
        if element not in self.frames:
            images = self.images_in(self.shared_system(element) or "")
            alike = [one for one in images if _stem(one) == _stem(element)]
            if len(images) > 1 and len(alike) != 1:
                raise InputProblem(
                    f"Which image of {self.path.name} do the cells in '{element}' lie on? It "
                    f"could be {listing(images)}.",
                    "Give --image NAME, or a pattern such as *_protein.",
                    {f"Use {name}": {"image": name} for name in images[:8]},
                )
            self.frames[element] = [*alike, *images, element][0]
        return self.frames[element]

    def to_frame(self, element: str, frame: str) -> np.ndarray:
        system = self.shared_system(element, frame) or ""
        if frame in self.data.shapes:
            return self.matrix(element, system)
        return np.linalg.inv(self.matrix(frame, system)) @ self.matrix(element, system)

    def annotated(self, table: str) -> list[str]:
        named = self.data.tables[table].uns.get("spatialdata_attrs", {}).get("region") or []
        known = (*self.data.labels, *self.data.shapes)
        return [name for name in np.atleast_1d(named).tolist() if name in known]


def lay_out(layout: Layout, options: ImportOptions, findings: Findings) -> None:
    """Adds the images, masks, cells and regions of the SpatialData stores to `layout`."""
    opened = [_Store(path, _read(path), options, findings) for path in layout.spatialdata]
    offered = sorted({name for store in opened for name in store.data.images})
    findings.choices["image"] = offered
    if offered and not any(store.images for store in opened):
        choose("image", offered, offered, options, findings)
    tables, said = _chosen_tables(opened, options, findings), []
    has_cells = any(tables.values())
    for store in opened:
        with decoding(store.path):
            elements = [one for table in tables[store.path] for one in store.annotated(table)]
            elements = elements if has_cells else _chosen_labels(store)
            members: dict[str, list[str]] = defaultdict(list)
            for element in elements:
                members[store.frame_of(element)].append(element)
            members = members or {image: [] for image in store.images}
            rois = _roi_names(store, list(members), len(opened) > 1)
            for frame, own in members.items():
                _add_pixels(layout, store, rois[frame], frame, own)
                said += [_in_words(store, element, frame) for element in own]
            for table in tables[store.path]:
                path = store.path / "tables" / table
                layout.made_tables[path] = _cells(store, table, rois, members)
                layout.cell_tables.append(path)
            _add_regions(layout, store, rois, elements)
            if unused := sorted(set(store.data.images) - set(members)):
                findings.note(f"Unused images: {store.shown(unused)}.")
    if not (layout.cell_tables or layout.zarrs or layout.masks):
        raise InputError(
            f"{layout.spatialdata[0]} has no image, no labels, and no table that annotates shapes. "
            "Link the table to the cells' shapes or labels, and write the store again."
        )
    if said:
        findings.decided["SpatialData"] = listing(dict.fromkeys(said), 3)


def _read(path: Path) -> Any:
    try:
        import spatialdata
    except ImportError as error:
        raise InputError(
            f"{path.name} is a SpatialData store, which needs the spatialdata library. Install it "
            'beside CellECM with pip install "cellecm[spatialdata]", and open the store again.'
        ) from error
    import zarr

    with decoding(path), warnings.catch_warnings(action="ignore"):  # About older versions.
        for table in (one for one in sorted(path.glob("tables/*")) if one.is_dir()):
            group = zarr.open_group(table, mode="r", use_consolidated=False)
            arrays = (one for _, one in group.members(None) if isinstance(one, zarr.Array))
            size = sum(array.size * array.dtype.itemsize for array in arrays)
            limits.check_memory(table, size, "Keep only the markers that you need.")
        return spatialdata.read_zarr(path, ("images", "labels", "shapes", "tables"))


def _chosen_tables(
    opened: list[_Store], options: ImportOptions, findings: Findings
) -> dict[Path, list[str]]:
    """All that annotate something, unless two describe the cells of one image."""
    own = {s.path: sorted(filter(s.annotated, s.data.tables)) for s in opened}
    names = sorted({name for tables in own.values() for name in tables})

    def has_rivals(store: _Store) -> bool:
        frames = [set(map(store.frame_of, store.annotated(table))) for table in own[store.path]]
        return sum(map(len, frames)) > len(set().union(*frames))

    if names and (options.cell_table or any(map(has_rivals, opened))):
        chosen = choose("cell_table", names, names, options, findings)
        own = {path: [chosen] * (chosen in tables) for path, tables in own.items()}
    for store in opened:
        if unused := sorted(set(store.data.tables) - set(own[store.path])):
            findings.note(f"Unused tables: {store.shown(unused)}.")
    return own


def _chosen_labels(store: _Store) -> list[str]:
    """Without a table, labels are the cells."""
    names = sorted(store.data.labels)
    if names and (store.options.mask_set or len(set(map(store.frame_of, names))) < len(names)):
        chosen = choose("mask_set", [*names, roles.NONE], names, store.options, store.findings)
        return [chosen] * (chosen in names)
    return names


def _stem(name: str) -> str:
    while _KIND_WORD.search(name):
        name = _KIND_WORD.sub("", name)
    return name


def _roi_names(store: _Store, frames: list[str], among_stores: bool) -> dict[str, str]:
    own = image_stem(store.path.name)
    if len(frames) == 1:
        return {frames[0]: own}
    stems = list(map(_stem, frames))
    stems = stems if all(stems) and len(set(stems)) == len(stems) else frames
    return {f: f"{own}_" * among_stores + stem for f, stem in zip(frames, stems, strict=True)}


def _in_words(store: _Store, element: str, frame: str) -> str:
    if frame == element and element in store.data.labels:
        return f"{store.shown([element])} in its own pixels"
    system = store.shared_system(element, frame) or ""
    through = "'global'" if system == "global" else store.shown([system])
    place = f" on {store.shown([frame])}" * (frame != element)
    return f"{store.shown([element])}{place} in the coordinate system {through}"


def _add_pixels(layout: Layout, store: _Store, roi: str, frame: str, elements: list[str]) -> None:
    if roi in {*layout.zarrs, *layout.masks}:
        raise InputError(f"{store.path} is a second store of ROI {roi}. Rename or remove one.")
    if frame in store.data.images:
        layout.zarrs[roi] = store.path / "images" / frame
    if frame not in store.data.shapes:
        system = store.shared_system([*elements, frame][0], frame) or ""
        width, height = np.linalg.norm(store.matrix(frame, system)[:2, :2], axis=0)
        if not math.isclose(width, height, rel_tol=0.01):
            raise InputError(
                f"'{frame}' in {store.path} has pixels of {width:g} x {height:g}. Resample it to "
                "squares."
            )
        layout.pixel_sizes_unitless[roi] = float(width)
    is_wanted = store.options.mask_set != roles.NONE
    if len(elements) == 1 and elements[0] in store.data.labels and is_wanted:
        layout.masks[roi] = store.path / "labels" / elements[0]
        to_labels = np.linalg.inv(store.to_frame(elements[0], frame) @ _TO_CORNER) @ _TO_CORNER
        layout.mask_matrices[roi] = to_labels


def _cells(
    store: _Store, name: str, rois: dict[str, str], members: dict[str, list[str]]
) -> pd.DataFrame:
    """roi, cell_id, x and y in the pixels of the frame, and then the table's own columns."""
    table, path = store.data.tables[name], store.path / "tables" / name
    link = table.uns["spatialdata_attrs"]
    limits.check_cell_count(path, table.n_obs)
    own = pd.concat(
        [table.obs.reset_index(drop=True), anndata_table.markers(path, table, table.X)], axis=1
    )
    elements, ids = own.pop(link["region_key"]).astype(str), own.pop(link["instance_key"])
    cells = pd.DataFrame({"roi": "", "cell_id": ids.to_numpy(object), "x": np.nan, "y": np.nan})
    for element in store.annotated(name):
        rows, frame = (elements == element).to_numpy(), store.frame_of(element)
        centres = _centres(store, element)
        # One side may hold as text the ids that the other holds as numbers.
        centres = centres.set_axis(centres.index.astype(str)).reindex(ids[rows].astype(str))
        xy = centres.assign(one=1.0).to_numpy() @ store.to_frame(element, frame)[:2].T
        cells.loc[rows, ["x", "y"]] = xy - 0.5 * (frame not in store.data.shapes)
        cells.loc[rows, "roi"] = rois[frame]
        if len(members[frame]) > 1:
            cells.loc[rows, "cell_id"] = f"{element} " + ids[rows].astype(str)
            own["element"] = elements
    if absent := sorted(set(elements[cells["roi"] == ""])):
        store.findings.note(f"Rows without labels or shapes are left out: {store.shown(absent)}.")
    cells = pd.concat([cells.infer_objects(), own], axis=1)
    return cells.set_axis(distinct(map(str, cells)), axis=1)[cells.iloc[:, 0] != ""].copy()


def _centres(store: _Store, element: str) -> pd.DataFrame:
    """x and y by id. Labels are measured in bands, where the library would hold them whole."""
    if element in store.data.shapes:
        shapes = store.data[element].geometry
        centres = shapely.centroid(shapes.to_numpy())
        return pd.DataFrame(
            {"x": shapely.get_x(centres), "y": shapely.get_y(centres)}, shapes.index
        )
    header = zarr_header(store.path / "labels" / element)
    mask = PlaneChooser(store.options, store.findings).flattened(
        element, header.counts, lambda *at: header.image(("mask",), *at), is_mask=True
    )
    return measure_masks({element: mask}, {}).set_index("cell_id")[["x", "y"]] + 0.5


def _add_regions(layout: Layout, store: _Store, rois: dict[str, str], cells: list[str]) -> None:
    """Polygons that no table annotates, on each frame that they share a system with."""
    annotated = {one for table in store.data.tables for one in store.annotated(table)}
    cell_ids = [store.data[one].index for one in cells if one in store.data.shapes]
    for element in sorted(set(store.data.shapes) - annotated):
        shapes = store.data[element]
        outlines_cells = len(shapes) > _MOST_REGIONS or any(map(shapes.index.equals, cell_ids))
        if "radius" in shapes or (outlines_cells and len(shapes) > 100):
            store.findings.note(f"Unused, as circles or cell outlines: {store.shown([element])}.")
            continue
        column = next((name for name in _CLASS_COLUMNS if name in shapes), None)
        kinds = shapes[column].astype(object).fillna(element) if column else [element] * len(shapes)
        system = store.shared_system(element) or ""
        frames = [frame for frame in rois if system in store.systems(frame)]
        frames = frames or [frame for frame in rois if store.shared_system(element, frame)]
        namesakes = [frame for frame in frames if f"_{_stem(frame)}_" in f"_{element}_"]
        for frame in namesakes or frames:
            matrix = store.to_frame(element, frame)
            matrix[:2, 2] += 0.5 * (frame in store.data.shapes)
            terms = [*matrix[:2, :2].ravel(), *matrix[:2, 2]]
            moved = shapes.geometry.affine_transform(terms).items()
            layout.store_regions.setdefault(rois[frame], []).extend(
                Region(f"{element} {number}", Outline.of(shape), str(kind))
                for (number, shape), kind in zip(moved, kinds, strict=True)
            )
