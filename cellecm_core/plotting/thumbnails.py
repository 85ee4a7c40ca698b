"""Small pictures of ROIs, for the gallery."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from cellecm_core.engine.errors import InputError
from cellecm_core.graph.patches import BAND_PIXELS
from cellecm_core.plotting.composite import composite
from cellecm_core.plotting.pictures import data_url
from cellecm_core.plotting.style import Style

SIDE_PX = 280
BACKDROP = "#0b0f14"


def thumbnail(style: Style, roi: str, channels: Sequence[str]) -> str | InputError:
    """A data URL of the channels, else of the cells; or why the image cannot be decoded."""
    image = style.study.images.get(roi)
    # A whole slide would keep the gallery waiting for seconds.
    if image and channels and image.shape[0] * image.shape[1] <= BAND_PIXELS:
        try:
            if picture := composite(style.study, roi, channels, longest_px=SIDE_PX):
                return picture.url
        except InputError as error:
            return error
    return _cell_map(style, roi)


def _cell_map(style: Style, roi: str) -> str:
    study = style.study
    left, top, right, bottom = study.bounds_um(roi)
    scale = (SIDE_PX - 1) / max(right - left, bottom - top)
    shape = np.array([(bottom - top) * scale, (right - left) * scale]).astype(int) + 1
    centres = ((study.cell_xy_um(roi) - (left, top)) * scale).astype(int)[:, ::-1]
    palette = [BACKDROP, *map(style.colour, study.cell_types)]
    codes = np.zeros(shape, np.int16)
    radius = float(np.clip(0.3 * SIDE_PX / np.sqrt(len(centres) + 1), 0.5, 4))
    offsets = np.argwhere(np.ones((9, 9))) - 4
    # The centres come last, so that no cell is wholly covered by its neighbours.
    for offset in sorted(offsets[np.hypot(*offsets.T) <= radius], key=lambda at: -np.hypot(*at)):
        rows, columns = np.clip(centres + offset, 0, shape - 1).T
        codes[rows, columns] = study.cell_type_codes(roi) + 1
    colours = np.array([ImageColor.getrgb(colour) for colour in palette], np.uint8)
    return data_url(Image.fromarray(colours[codes]), "PNG")
