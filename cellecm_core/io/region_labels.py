"""Label images as regions: each value other than 0 is one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cellecm_core.engine.cache import checkpoint
from cellecm_core.engine.digests import file_digest
from cellecm_core.engine.errors import InputError
from cellecm_core.io.findings import decoding
from cellecm_core.io.tables import read_table
from cellecm_core.io.tiff import TiffImage, tiff_headers
from cellecm_core.study.names import find_name, tidy
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import IGNORED_MARK, Region

MOST_LABELS, MOST_RUNS = 2000, 500_000
_BAND_PIXELS = 16_000_000
_VERSION = 1


def read_label_names(path: Path) -> dict[int, tuple[str, str]]:
    """Each label's class and name."""
    table = read_table(path).astype(object).fillna("")
    label, kind, name = (find_name(one, table) for one in ("label", "class", "name"))
    numbers = pd.to_numeric(table[label], errors="coerce") if label else None
    if numbers is None or not kind or numbers.isna().any():
        raise InputError(f"{path} needs a column 'label' of whole numbers, and a column 'class'.")
    rows = zip(numbers, table[kind], table[name] if name else [""] * len(table), strict=True)
    return {int(number): (tidy(str(one)), tidy(str(own))) for number, one, own in rows}


def label_regions(
    path: Path, names: Mapping[int, tuple[str, str]], image_shape: tuple[int, int] | None
) -> list[Region]:
    """One that is a scaled copy of the image is stretched over it."""
    shape, outlines = checkpoint("labels", _VERSION, [file_digest(path)], lambda: _traced(path))
    scale = np.divide(image_shape or shape, shape)
    if np.ptp(scale) > 2 * scale.max() / min(shape):
        rows, columns = image_shape or shape
        raise InputError(
            f"{path} is {shape[1]} x {shape[0]} pixels, which is no scaled copy of its image's "
            f"{columns} x {rows}. Export the labels of the whole image."
        )
    regions = []
    for label, outline in outlines.items():
        kind, name = names.get(label, ("", ""))
        own = outline.moved(scale[::-1]), kind or f"Label {label}", name
        regions.append(Region(f"label {label}", *own, kind.endswith(IGNORED_MARK)))
    return regions


def _traced(path: Path) -> tuple[tuple[int, int], dict[int, Outline]]:
    runs, top, width, count = [], 0, 0, 0
    for labels in _bands(path):
        if labels.ndim != 2 or not (labels >= 0).all() or (labels % 1).any():
            raise InputError(
                f"{path} is no label image. Export one plane of whole numbers, without colours."
            )
        width, begins = labels.shape[1], np.ones(labels.shape, bool)
        np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
        starts = np.flatnonzero(begins)
        row, first = np.divmod(starts, width)
        ends = first + np.diff(starts, append=labels.size)
        own = np.array([labels.ravel()[starts], top + row, first, ends], np.int64)
        runs.append(own[:, own[0] > 0])
        top, count = top + len(labels), count + runs[-1].shape[1]
        if count > MOST_RUNS:
            break
    table = np.hstack(runs)
    if count > MOST_RUNS or len(values := np.unique(table[0]).tolist()) > MOST_LABELS:
        raise InputError(
            f"{path} is too fine to hold regions. If it is a mask of cells, move it to masks/; "
            "else export it at a lower resolution."
        )
    return (top, width), {one: Outline.of_runs(*table[1:, table[0] == one]) for one in values}


def _bands(path: Path) -> Iterator[np.ndarray]:
    if path.suffix.lower() == ".png":
        with decoding(path), Image.open(path) as picture:
            labels = np.asarray(picture)
        yield labels.astype(np.uint8) if labels.dtype == bool else labels
        return
    header = tiff_headers(path)[0]
    image = TiffImage(("labels",), header.shape, (path,), header.planes)
    height = max(1, _BAND_PIXELS // header.shape[1])
    for top in range(0, header.shape[0], height):
        yield image.read_rows(image.channels, top, top + height)[0]
