"""Hyperion .mcd and .txt acquisitions, through readimc."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellecm_core.engine.digests import digest_of, file_digest
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.io.findings import damaged, decoding
from cellecm_core.study import RoiImage

_TXT_HEADER = b"Start_push\tEnd_push"
_TAIL_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class HyperionImage(RoiImage):
    """`acquisition` is the id within an .mcd file, and None for a .txt file."""

    path: Path
    acquisition: int | None
    metals: tuple[str, ...]
    pixel_size_um: float | None

    def read(self, channels: Sequence[str]) -> np.ndarray:
        import readimc

        planes = [self.channels.index(name) for name in channels]
        with decoding(self.path):
            if self.acquisition is None:
                with readimc.TXTFile(self.path) as text:
                    return text.read_acquisition()[planes]
            with readimc.MCDFile(self.path) as mcd:
                (scan,) = (scan for scan in _scans(mcd) if scan.id == self.acquisition)
                return mcd.read_acquisition(scan, channels=planes)

    def digest(self, channels: Sequence[str]) -> str:
        planes = [self.channels.index(name) for name in channels]
        return digest_of(file_digest(self.path), self.acquisition, planes)


def is_hyperion_text(path: Path) -> bool:
    with decoding(path), path.open("rb") as file:
        return file.read(len(_TXT_HEADER)) == _TXT_HEADER


def mcd_images(path: Path) -> dict[str, HyperionImage | InputError]:
    """Each acquisition or its fault, named as the instrument names its .txt copy."""
    import readimc

    images: dict[str, HyperionImage | InputError] = {}
    with decoding(path), warnings.catch_warnings(action="ignore"), readimc.MCDFile(path) as mcd:
        for scan in _scans(mcd):
            roi = f"{path.stem}_{scan.description}_{scan.id}"
            shape = scan.height_px or 0, scan.width_px or 0
            limits.check_image_size(path, scan.num_channels, shape)
            start, end = (int(scan.metadata.get(f"Data{at}Offset", 0)) for at in ("Start", "End"))
            needed = shape[0] * shape[1] * (scan.num_channels + 3) * 4
            if needed and end - start >= needed and end <= path.stat().st_size:
                images[roi] = _image(path, scan, shape, scan.id, scan.pixel_size_x_um)
            else:
                images[roi] = InputError(
                    f"Acquisition {scan.id} ({scan.description}) in {path} is empty or was "
                    "interrupted. Put its .txt file beside it, if that is whole."
                )
    return images


def txt_image(path: Path) -> HyperionImage:
    import readimc

    with decoding(path), readimc.TXTFile(path) as text, path.open("rb") as file:
        file.readline()
        first_rows = file.read(_TAIL_BYTES).splitlines()[:-1]
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        last = file.read().strip().splitlines()[-1].split(b"\t")
        if len(last) != 6 + text.num_channels:
            raise damaged(path, "its last row is incomplete")
        shape = int(last[4]) + 1, int(last[3]) + 1
        if any(int(row.split(b"\t")[3]) >= shape[1] for row in first_rows):
            raise damaged(path, "the scan stops in the middle of a line")
        limits.check_image_size(path, text.num_channels, shape)
        return _image(path, text, shape, None, None)


def _image(
    path: Path, scan: Any, shape: tuple[int, int], number: int | None, size_um: float | None
) -> HyperionImage:
    metals = tuple(scan.channel_names)
    names = tuple(label or metal for label, metal in zip(scan.channel_labels, metals, strict=True))
    return HyperionImage(names, shape, path, number, metals, size_um)


def _scans(mcd: Any) -> Iterator[Any]:
    return (scan for slide in mcd.slides for scan in slide.acquisitions)
