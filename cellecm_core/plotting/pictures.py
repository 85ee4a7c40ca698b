"""Images as the tissue viewer receives them."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from cellecm_core.graph.tiles import Bounds


@dataclass(frozen=True)
class Sight:
    """A part of an ROI as a screen shows it. `density` is the pixels to fill for each of its."""

    window: Bounds
    px_per_um: float
    density: float = 1.0


@dataclass(frozen=True)
class Picture:
    """An image as a data URL, the (left, top, right, bottom) it covers, and its legend.

    closer: gives a sharper `picture` of a sight and the `outlines` of its cells, or None for each.
    """

    url: str
    bounds_um: Bounds
    legend: tuple[tuple[str, str], ...] = ()
    closer: Callable[[Sight], dict[str, "Picture | None"]] | None = field(
        default=None, compare=False
    )

    def payload(self) -> dict[str, Any]:
        shared = {"url": self.url, "bounds_um": self.bounds_um, "legend": self.legend}
        return shared | {"has_more": bool(self.closer)}


def data_url(image: Image.Image, image_format: str = "JPEG", **options: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **{"quality": 85, "compress_level": 3} | options)
    return (
        f"data:image/{image_format.lower()};base64,{base64.b64encode(buffer.getvalue()).decode()}"
    )
