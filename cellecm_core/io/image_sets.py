"""A source's image files as one image per ROI, with channels under the panel's names."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cellecm_core.engine.errors import InputError
from cellecm_core.io import hyperion, pipelines, sources
from cellecm_core.io.channel_names import ChannelNamer
from cellecm_core.io.findings import Findings
from cellecm_core.io.layout import Layout
from cellecm_core.io.panel import Panel
from cellecm_core.io.tiff import TiffHeader, TiffImage, tiff_headers
from cellecm_core.study import RoiImage
from cellecm_core.study.names import image_stem


@dataclass
class ImageSet:
    """By ROI: its image, the pixel size that its file states, or why it cannot be read.

    origins_um: where its top left corner lies on the slide, if the file says.
    """

    images: dict[str, RoiImage] = field(default_factory=dict)
    pixel_sizes_um: dict[str, float] = field(default_factory=dict)
    faults: dict[str, InputError] = field(default_factory=dict)
    origins_um: dict[str, tuple[float, float]] = field(default_factory=dict)

    def add(self, roi: str, image: RoiImage, pixel_size_um: float | None = None) -> None:
        self.images[roi] = image
        self.faults.pop(roi, None)
        if pixel_size_um:
            self.pixel_sizes_um[roi] = pixel_size_um

    def attempt(self, roi: str, open_image: Callable[[], None]) -> None:
        try:
            open_image()
        except InputError as fault:
            self.faults[roi] = fault

    def rename(self, names: dict[str, str]) -> None:
        for entries in (self.images, self.pixel_sizes_um, self.faults, self.origins_um):
            renamed = {names.get(roi, roi): value for roi, value in entries.items()}
            entries.clear()
            entries.update(renamed)  # type: ignore[arg-type]


def open_masks(layout: Layout) -> ImageSet:
    masks = ImageSet()

    def add(roi: str, path: Path) -> None:
        header = _single_plane(path, "A mask has one plane of whole-number labels.")
        masks.add(
            roi, TiffImage(("mask",), header.shape, (path,), header.planes), header.pixel_size_um
        )

    for roi, path in layout.masks.items():
        masks.attempt(roi, partial(add, roi, path))
    return masks


def open_images(layout: Layout, panel: Panel, names_from: str, findings: Findings) -> ImageSet:
    opener = _Opener(ChannelNamer(panel, names_from, findings), findings)
    folders: dict[Path, list[Path]] = defaultdict(list)
    for path in layout.tiffs:
        folders[path.parent].append(path)
    for folder, paths in folders.items():
        if _holds_channels(folder, paths, layout):
            # ark keeps the channels one folder deeper, in <fov>/TIFs.
            deeper = folder.name.casefold().startswith("tif") and folder != layout.root
            roi = folder.parent.name if deeper else folder.name
            opener.found.attempt(roi, partial(opener.add_channel_files, roi, paths))
        else:
            names = [pipelines.roi_of_image(image_stem(path.name)) for path in paths]
            for roi, path in zip(names, paths, strict=True):
                opener.found.attempt(roi, partial(opener.add_stack, roi, path))
    # TIFFs beside raw files were made from them, and are what the masks refer to.
    for path in sorted([] if layout.tiffs else layout.hyperion, key=lambda one: one.suffix):
        opener.found.attempt(path.stem, partial(opener.add_hyperion, path))
    opener.namer.ask_about_conflicts()
    return opener.found


def _holds_channels(folder: Path, paths: list[Path], layout: Layout) -> bool:
    """Whether a folder is one ROI with a file per channel, rather than a file per ROI."""
    name = folder.name.casefold()
    if sources.IMAGE_FOLDER.fullmatch(name) and not name.startswith("tif"):
        return False
    if any(image_stem(path.name) in layout.masks for path in paths):
        return False
    for path in paths:
        try:
            return len(tiff_headers(path)[0].planes) == 1
        except InputError:
            continue
    return len(paths) > 1


def _single_plane(path: Path, rule: str) -> TiffHeader:
    header = tiff_headers(path)[0]
    if len(header.planes) > 1:
        raise InputError(f"{path} has {len(header.planes)} planes. {rule}")
    return header


@dataclass
class _Opener:
    namer: ChannelNamer
    findings: Findings
    found: ImageSet = field(default_factory=ImageSet)

    def add_stack(self, stem: str, path: Path) -> None:
        headers = tiff_headers(path)
        if not self.findings.guessing:
            headers = tuple(header for header in headers if not header.is_extra) or headers
        for number, header in enumerate(headers, 1):
            roi = f"{stem}_{number}" if len(headers) > 1 else stem
            names = self.namer.of_stack(path, header.names, len(header.planes))
            image = TiffImage(names, header.shape, (path,) * len(names), header.planes)
            self._add(roi, image, header, path)

    def add_channel_files(self, roi: str, paths: list[Path]) -> None:
        headers = [_single_plane(path, "Keep one channel in each file.") for path in paths]
        shapes = [header.shape for header in headers]
        usual = max(shapes, key=shapes.count)
        for path, shape in zip(paths, shapes, strict=True):
            if shape != usual:
                raise InputError(
                    f"{path} is {shape[1]} x {shape[0]} pixels, but the other channels of {roi} "
                    f"are {usual[1]} x {usual[0]}. Export them all at one size."
                )
        stems = [image_stem(path.name) for path in paths]
        names = self.namer.spelled([re.sub(f"^{re.escape(roi)}[_ -]", "", stem) for stem in stems])
        rank = {name: position for position, name in enumerate(self.namer.panel.names)}
        order = sorted(range(len(names)), key=lambda n: rank.get(names[n], len(rank)))
        channels, files = (tuple(items[n] for n in order) for items in (names, paths))
        image = TiffImage(channels, usual, files, ((0, 0),) * len(files))  # type: ignore[arg-type]
        self._add(roi, image, headers[0], paths[0].parent)

    def add_hyperion(self, path: Path) -> None:
        if path.suffix.lower() == ".mcd":
            scans = hyperion.mcd_images(path)
        else:  # The instrument's second copy, needed only where the .mcd failed or is absent.
            scans = {} if path.stem in self.found.images else {path.stem: hyperion.txt_image(path)}
        for roi, scan in scans.items():
            if isinstance(scan, InputError):
                self.found.faults[roi] = scan
                continue
            if roi in self.found.faults:
                self.findings.note(f"{roi} is damaged in its .mcd file; {path.name} is used.")
            names = self.namer.of_metals(path, scan.metals, scan.channels)
            self.found.add(roi, replace(scan, channels=names), scan.pixel_size_um)

    def _add(self, roi: str, image: TiffImage, header: TiffHeader, place: Path) -> None:
        if roi in self.found.images:
            raise InputError(f"{place} is a second image of ROI {roi}. Rename or remove one.")
        self.found.add(roi, image, header.pixel_size_um)
        if header.origin_um:
            self.found.origins_um[roi] = header.origin_um
