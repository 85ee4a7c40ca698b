"""Images of fibres whose directions and thickness are known."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

# From arrays of x and y, the angle in degrees at which a fibre there runs.
Direction = Callable[[np.ndarray, np.ndarray], np.ndarray]
_FINER = 4


def draw_fibres(
    rng: np.random.Generator,
    shape: tuple[int, int],
    direction: Direction,
    *,
    cover: float = 0.3,
    thickness_px: float = 3.0,
    length_px: float = 40.0,
) -> np.ndarray:
    """(row, column) share of each pixel that lies under a fibre. Fibres are straight, and fall at
    random until about `cover` of the image is hidden.
    """
    rows, columns = (side + length_px for side in shape)
    count = round(-math.log(1 - cover) * rows * columns / (thickness_px * length_px))
    centres = rng.uniform(0, 1, (count, 2)) * (columns, rows) - length_px / 2
    angle = np.radians(direction(*centres.T))
    along = np.column_stack([np.cos(angle), -np.sin(angle)])
    across = along[:, ::-1] * (1, -1)
    # Pillow also paints a polygon's outline, which adds one of the finer pixels to its width.
    half_width = (thickness_px - 1 / _FINER) / 2
    corners = [
        centres + end * length_px / 2 * along + side * half_width * across
        for end, side in ((1, 1), (1, -1), (-1, -1), (-1, 1))
    ]
    canvas = Image.new("L", (shape[1] * _FINER, shape[0] * _FINER))
    pen = ImageDraw.Draw(canvas)
    for outline in ((np.hstack(corners) + 0.5) * _FINER).tolist():
        pen.polygon(outline, fill=255)
    return np.asarray(canvas.reduce(_FINER), np.float32) / 255


def photographed(
    rng: np.random.Generator, cover: np.ndarray, counts: float = 20.0, ground: float = 1.0
) -> np.ndarray:
    """Counts per pixel with shot noise."""
    return rng.poisson(ground + counts * cover).astype(np.uint16)
