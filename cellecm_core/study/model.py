"""The data model: ROIs, cells, their images, the panel and the sample sheet.

Lengths are µm. x is the image column and y the row, drawn downward; the centre of the top-left
pixel is (0, 0).
"""

import copy
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from cellecm_core.engine.digests import array_digest, digest_of, table_digest
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings, leaves
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.codes import ROI, SUBJECT
from cellecm_core.study.columns import ColumnChoice
from cellecm_core.study.design import Design
from cellecm_core.study.filters import passing_rows
from cellecm_core.study.images import RoiImage
from cellecm_core.study.names import find_name, known_name, natural_key
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import Placement, Region
from cellecm_core.study.subsets import split_by_class, with_rows, within_classes

CELL_COLUMNS = ("roi", "cell_id", "x_um", "y_um", "cell_type")
UNTYPED = "Cell"
ECM_LABEL = re.compile(r"ECM-\d+")

S = TypeVar("S", bound=Settings)
StudyPart = Literal["images", "cells", "samples"]
STUDY_PARTS: tuple[StudyPart, ...] = ("images", "cells", "samples")


@dataclass(frozen=True, eq=False)
class Study:
    """A cohort. Make one with `Study.assemble`, which puts it in canonical order.

    cells: `CELL_COLUMNS`, then any measurements. `roi` and `cell_type` are categorical. Rows are
        sorted by ROI, y, x and type, so that no result depends on the order of the input.
    samples: indexed by ROI. `pixel_size_um` is a number (NaN where no pixels are involved);
        `subject` and all other columns are text, with "" for a blank.
    unused_samples: the rows of the sample sheet whose ROI has neither cells nor an image.
    masks: label images with one channel.
    notes: what the input check found; shown with the data and listed with every result.
    reading: how the files were read: each choice that affects results, in words.
    choices, column_choices: what the user said of the sheet; `design` reads it accordingly.
    source_rows: each cell's row in the cell table as it was read, if it came from one.
    known_names: (kind, name) of ROIs and subjects that may since have been left out, for codes.
    all_types: the cell types before the cohort filter, so that they keep their colours.
    regions: of each ROI that has any. `placements` says where an ROI lies on its slide.
    kept: the part that is analysed, of each ROI that regions have narrowed. `cells` has no others.
    parents: where regions are compared, the ROI that each is a part of.
    """

    name: str
    cells: pd.DataFrame
    samples: pd.DataFrame
    images: dict[str, RoiImage] = field(default_factory=dict)
    masks: dict[str, RoiImage] = field(default_factory=dict)
    ecm_markers: tuple[str, ...] = ()
    immune_types: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    synthetic: bool = False
    unused_samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    choices: DesignSettings = field(default_factory=DesignSettings)
    column_choices: dict[str, ColumnChoice] = field(default_factory=dict)
    source_rows: np.ndarray | None = None
    all_types: tuple[str, ...] = ()
    reading: dict[str, str] = field(default_factory=dict)
    known_names: tuple[tuple[str, str], ...] = ()
    regions: dict[str, tuple[Region, ...]] = field(default_factory=dict)
    placements: dict[str, Placement] = field(default_factory=dict)
    kept: dict[str, Outline] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        name: str,
        cells: pd.DataFrame,
        samples: pd.DataFrame | None = None,
        *,
        images: Mapping[str, RoiImage] | None = None,
        **fields: Any,
    ) -> Self:
        """A study from tables: `cells` has roi, x_um and y_um, and `samples` a roi column.

        Without a `subject` column, each ROI is its own subject.
        """
        images = dict(images or {})
        roi = _text_categories(cells["roi"])
        sheet = pd.DataFrame({"roi": []}) if samples is None else samples
        sheet = sheet.set_index(sheet["roi"].astype(str)).drop(columns="roi")
        rois = sorted({*roi.categories, *images}, key=natural_key)
        roi = roi.set_categories(rois)

        cell_type = _text_categories(
            cells["cell_type"] if "cell_type" in cells else pd.Series(UNTYPED, cells.index)
        )
        cell_type = cell_type.rename_categories(
            lambda label: f"{label} (cell)" if ECM_LABEL.fullmatch(label) else label
        )
        own = {"roi": roi, "cell_type": cell_type}
        positions = {axis: cells[axis].to_numpy(float) for axis in ("x_um", "y_um")}
        order = _canonical_order(roi.codes, cell_type.codes, *positions.values())
        # Column by column, a table of a million rows is copied only once.
        unsorted = {column: values.values for column, values in cells.items()} | own | positions
        columns = dict(
            zip(
                unsorted,
                map_tasks(lambda values: values.take(order), unsorted.values()),
                strict=True,
            )
        )
        if "cell_id" not in columns:
            codes = columns["roi"].codes
            columns["cell_id"] = np.arange(len(codes)) - np.searchsorted(codes, codes) + 1
        cells = pd.DataFrame(dict.fromkeys(CELL_COLUMNS) | columns, copy=False)
        if fields.get("source_rows") is not None:
            fields["source_rows"] = fields["source_rows"][order]
        unused = sorted(set(sheet.index) - set(rois), key=natural_key)
        fields.setdefault("unused_samples", _sheet_for(sheet, unused))
        return cls(name, cells, _sheet_for(sheet, rois), images, **fields)

    @cached_property
    def rois(self) -> tuple[str, ...]:
        return tuple(self.samples.index)

    @property
    def names(self) -> tuple[tuple[str, str], ...]:
        """(kind, name) of every ROI and subject that it has, or has left out."""
        sheets = (self.samples, self.unused_samples)
        rois = [(ROI, roi) for sheet in sheets for roi in sheet.index]
        subjects = [(SUBJECT, name) for sheet in sheets for name in sheet.get("subject", ())]
        return tuple(dict.fromkeys([*rois, *subjects, *self.known_names]))

    @cached_property
    def cell_types(self) -> tuple[str, ...]:
        return tuple(self.cells["cell_type"].cat.categories)

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """Every channel that some ROI has."""
        names = (name for image in self.images.values() for name in image.channels)
        return tuple(dict.fromkeys(names))

    @property
    def has_ecm(self) -> bool:
        return bool(self.images and self.ecm_markers)

    @cached_property
    def design(self) -> Design:
        return Design(self.samples, self.unused_samples, self.choices, self.column_choices)

    @cached_property
    def type_groups(self) -> dict[str, tuple[str, ...]]:
        """The members of each named group. One that the cohort filter emptied is left out."""
        groups, known = {}, self.all_types or self.cell_types
        for name, typed in self.choices.group.items():
            if (
                not name
                or not typed
                or ECM_LABEL.fullmatch(name)
                or find_name(name, ["all", *known])
            ):
                raise InputError(
                    f"The group '{name}' needs members, and a name that no cell type or ECM "
                    "cluster has."
                )
            members = {known_name(one, known, "cell type") for one in typed}
            groups[name] = tuple(one for one in self.cell_types if one in members)
        return {name: members for name, members in groups.items() if members}

    def types_named(self, name: str) -> tuple[str, ...]:
        """The cell type, or the members of the group, that a typed name means."""
        found = known_name(name, [*self.cell_types, *self.type_groups], "cell type")
        return self.type_groups.get(found, (found,))

    def choosing(self, **choices: Any) -> "Study":
        """This study under other `DesignSettings`. A filter narrows an earlier one."""
        chosen = self.choices.but(**choices)
        chosen = chosen.but(where=tuple(dict.fromkeys([*self.choices.where, *chosen.where])))
        for name in ("region", "compare_regions"):
            if earlier := getattr(self.choices, name):
                if getattr(chosen, name) not in (earlier, ()):
                    raise InputError(
                        f"This study is already cut to the regions of {listing(earlier)}. Choose "
                        "others from the whole study."
                    )
                chosen = chosen.but(**{name: earlier})
        return self if chosen == self.choices else _under(self, chosen)

    def bind(
        self, model: type[S], settings: Settings | None, keywords: Mapping[str, Any]
    ) -> tuple["Study", S]:
        """The study and settings of a call. Where they share a choice, a blank defers."""
        names = DesignSettings.model_fields.keys() - leaves(model).keys()
        own = model.of(settings, **{n: value for n, value in keywords.items() if n not in names})
        shared = {n: leaf for n, leaf in leaves(model).items() if leaf.id.startswith("design.")}
        given = {name: value for name, value in own.flat().items() if name in shared and value}
        given |= {name: value for name, value in keywords.items() if name in names}
        study = self.choosing(**given) if given else self
        return study, own.but(**{name: getattr(study.choices, name) for name in shared})

    def cell_rows(self, roi: str) -> slice:
        """Where an ROI's cells lie in `cells`."""
        position = self.samples.index.get_loc(roi)
        return slice(*self._roi_starts[position : position + 2])

    def cell_xy_um(self, roi: str) -> np.ndarray:
        return self._xy_um[self.cell_rows(roi)]

    def cell_type_codes(self, roi: str) -> np.ndarray:
        """Each cell's index into `cell_types`."""
        return self._type_codes[self.cell_rows(roi)]

    def pixel_size_um(self, roi: str) -> float:
        return float(self.samples.at[roi, "pixel_size_um"])

    def bounds_um(self, roi: str) -> tuple[float, float, float, float]:
        """(left, top, right, bottom) of the image, or of the cells where there is none."""
        if roi in self.images:
            rows, columns = self.images[roi].shape
            pixel = self.pixel_size_um(roi)
            return -pixel / 2, -pixel / 2, (columns - 0.5) * pixel, (rows - 0.5) * pixel
        xy = self.cell_xy_um(roi)
        if not len(xy):
            return 0.0, 0.0, 1.0, 1.0
        x, y = xy.T  # NumPy reduces a column many times faster than the rows of two.
        return (
            float(x.min() - 0.5),
            float(y.min() - 0.5),
            float(x.max() + 0.5),
            float(y.max() + 0.5),
        )

    def digest(self, part: StudyPart) -> str:
        """Content digest of one part. Images count through their ECM channels only."""
        if part != "images":
            return self._table_digests[part]
        if not self.has_ecm:
            return ""
        files = map_tasks(lambda image: image.digest(self.ecm_markers), self.images.values())
        sizes = map(self.pixel_size_um, self.images)
        return digest_of(self.ecm_markers, sorted(zip(self.images, sizes, files, strict=True)))

    def digests(self) -> dict[str, str]:
        """Of every part, as run records and model cards state them."""
        regions = {"regions": self.kept_digest} if self.kept else {}
        return {part: self.digest(part) for part in STUDY_PARTS} | regions

    @cached_property
    def kept_digest(self) -> str:
        return digest_of(sorted((roi, own.digest) for roi, own in self.kept.items()))

    @cached_property
    def tissue_digest(self) -> str:
        columns = [self.column_digest(name) for name in ("roi", "x_um", "y_um", "cell_type")]
        return digest_of(columns, [self.bounds_um(roi) for roi in self.rois if roi in self.images])

    def column_digest(self, name: str) -> str:
        """Of one column of `cells`."""
        if name not in self._column_digests:
            values = self.cells[name]
            if values.dtype == "category":
                parts = (
                    array_digest(values.cat.codes.to_numpy()),
                    list(map(str, values.cat.categories)),
                )
                self._column_digests[name] = digest_of(*parts)
            else:
                self._column_digests[name] = table_digest(values.to_frame())
        return self._column_digests[name]

    @cached_property
    def _column_digests(self) -> dict[str, str]:
        return {}

    @cached_property
    def _table_digests(self) -> dict[str, str]:
        return {
            "cells": digest_of(table_digest(self.cells), self.rois, self.immune_types),
            "samples": digest_of(
                [table_digest(sheet.reset_index()) for sheet in (self.samples, self.unused_samples)]
            ),
        }

    @cached_property
    def _roi_starts(self) -> list[int]:
        codes = self.cells["roi"].cat.codes.to_numpy()
        return np.searchsorted(codes, np.arange(len(self.rois) + 1)).tolist()

    @cached_property
    def _xy_um(self) -> np.ndarray:
        return np.ascontiguousarray(self.cells[["x_um", "y_um"]].to_numpy())

    @cached_property
    def _type_codes(self) -> np.ndarray:
        return self.cells["cell_type"].cat.codes.to_numpy().astype(np.int16)


@cached(LRUCache(4), key=lambda study, choices: (study, repr(choices)), lock=threading.Lock())
def _under(study: Study, choices: DesignSettings) -> Study:
    chosen = study
    if added := choices.where[len(study.choices.where) :]:
        passing, sentence = passing_rows(study.design, added)
        chosen = replace(with_rows(study, passing), notes=(*study.notes, sentence))
    if choices.region != study.choices.region:
        chosen = within_classes(chosen, choices.region)
    if choices.compare_regions != study.choices.compare_regions:
        chosen = split_by_class(chosen, choices.compare_regions)
    if chosen is not study:
        chosen = replace(chosen, choices=choices)
    else:
        _ = study.tissue_digest  # Computed once, for all that share these cells.
        chosen = copy.copy(study)
        vars(chosen).update(choices=choices)
        for stale in ("design", "type_groups"):
            vars(chosen).pop(stale, None)
    for name in filter(None, [choices.by, choices.batch, choices.pairing, *choices.covariates]):
        chosen.design.name(name)  # A mistyped name fails before any long work.
    _ = chosen.type_groups, choices.compare_regions and chosen.design.by
    return chosen


def _text_categories(values: pd.Series) -> pd.Categorical:
    labels = pd.Categorical(values).remove_unused_categories().rename_categories(str)
    if labels.isna().any():
        raise InputError(f"Some cells have no {values.name}. Fill it in, or remove those rows.")
    return labels.reorder_categories(sorted(labels.categories, key=natural_key))


def _canonical_order(
    roi: np.ndarray, cell_type: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise InputError("Some cells have no position. Fill it in, or remove those rows.")
    # Many small sorts stay in the processor's cache, and beat one large sort severalfold.
    by_roi = np.split(np.argsort(roi, kind="stable"), np.cumsum(np.bincount(roi))[:-1])
    return np.concatenate(
        map_tasks(lambda rows: rows[np.lexsort((cell_type[rows], x[rows], y[rows]))], by_roi)
    )


def _sheet_for(sheet: pd.DataFrame, rois: list[str]) -> pd.DataFrame:
    sheet = sheet.astype(object).reindex(pd.Index(rois, name="roi"))
    pixel_size = sheet.pop("pixel_size_um").astype(float) if "pixel_size_um" in sheet else np.nan
    texts = sheet.where(sheet.notna(), "").astype(str).to_numpy(object)
    sheet = pd.DataFrame(texts, sheet.index, sheet.columns)  # In one block, however wide.
    subject = sheet["subject"] if "subject" in sheet else pd.Series("", sheet.index)
    sheet = sheet.drop(columns="subject", errors="ignore")
    sheet.insert(0, "subject", subject.where(subject != "", sheet.index))
    return sheet.assign(pixel_size_um=pixel_size)
