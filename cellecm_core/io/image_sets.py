"""A source's image files as one image per ROI, with channels under the panel's names."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cellecm_core.engine.errors import InputError
from cellecm_core.io import hyperion, ome_zarr, pipelines, sources
from cellecm_core.io.channel_names import ChannelNamer
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.layout import Layout
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.panel import Panel
from cellecm_core.io.stacks import PlaneChooser
from cellecm_core.io.tiff import TiffHeader, TiffImage, tiff_headers
from cellecm_core.io.windows import WindowedImage, on_grid
from cellecm_core.study import RoiImage
from cellecm_core.study.names import image_stem

_MASK_RULE = "A mask has one plane of whole-number labels."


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
        except InputProblem:
            raise
        except InputError as fault:
            self.faults[roi] = fault

    def rename(self, names: dict[str, str]) -> None:
        for entries in (self.images, self.pixel_sizes_um, self.faults, self.origins_um):
            renamed = {names.get(roi, roi): value for roi, value in entries.items()}
            entries.clear()
            entries.update(renamed)  # type: ignore[arg-type]


def open_images_and_masks(
    layout: Layout, panel: Panel, options: ImportOptions, findings: Findings
) -> tuple[ImageSet, ImageSet]:
    chooser = PlaneChooser(options, findings)
    opener = _Opener(ChannelNamer(panel, options.channel_names, findings), chooser, findings)
    images, masks = _open_images(layout, opener), ImageSet()
    for roi, path in layout.masks.items():
        add = _add_zarr_mask if path.is_dir() else _add_tiff_mask
        masks.attempt(roi, partial(add, masks, roi, layout, chooser))
    chooser.ask()
    return images, masks


def _add_tiff_mask(masks: ImageSet, roi: str, layout: Layout, chooser: PlaneChooser) -> None:
    header = tiff_headers(path := layout.masks[roi])[0]
    header = _single_plane(path, header.as_focal_planes or header, _MASK_RULE)

    def plane_at(*at: int) -> WindowedImage:
        return TiffImage(("mask",), header.shape, (path,), header.planes_at(*at))

    mask = chooser.flattened(roi, header.counts, plane_at, is_mask=True)
    masks.add(roi, mask, header.pixel_size_um)


def _add_zarr_mask(masks: ImageSet, roi: str, layout: Layout, chooser: PlaneChooser) -> None:
    header = ome_zarr.zarr_header(path := layout.masks[roi])
    if header.channel_count > 1:
        raise InputError(f"{path} has {header.channel_count} channels. {_MASK_RULE}")
    matrix, grid = layout.mask_matrices.get(roi), header
    if roi in layout.zarrs and (matrix is not None or path.is_relative_to(layout.zarrs[roi])):
        grid = ome_zarr.zarr_header(layout.zarrs[roi])
        if matrix is None:
            header, matrix = ome_zarr.labels_for(header, grid.levels[0])
    mask = chooser.flattened(roi, header.counts, partial(header.image, ("mask",)), is_mask=True)
    mask = mask if matrix is None else on_grid(mask, grid.levels[0].shape, matrix)
    masks.add(roi, mask, grid.pixel_size_um)


def _open_images(layout: Layout, opener: "_Opener") -> ImageSet:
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
    for roi, group in layout.zarrs.items():
        opener.found.attempt(roi, partial(opener.add_zarr, roi, group))
    for path in sorted(layout.raw_files, key=lambda one: one.suffix):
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


def _single_plane(path: Path, header: TiffHeader, rule: str) -> TiffHeader:
    if len(header.planes) > 1:
        raise InputError(f"{path} has {len(header.planes)} planes. {rule}")
    return header


@dataclass
class _Opener:
    namer: ChannelNamer
    chooser: PlaneChooser
    findings: Findings
    found: ImageSet = field(default_factory=ImageSet)

    def add_stack(self, stem: str, path: Path) -> None:
        headers = tiff_headers(path)
        if not self.findings.guessing:
            headers = tuple(header for header in headers if not header.is_extra) or headers
        for number, header in enumerate(headers, 1):
            roi = f"{stem}_{number}" if len(headers) > 1 else stem
            # A file that names its one channel means its further axis as focal planes.
            deep, is_listed = (
                header.as_focal_planes,
                len(self.namer.panel.names) == len(header.planes),
            )
            if deep and deep.names and not (is_listed or self.findings.guessing):
                header = deep
            names = self.namer.of_stack(path, header.names, len(header.planes))
            self._add(roi, names, (path,) * len(names), [header], path)

    def add_zarr(self, roi: str, group: Path) -> None:
        header = ome_zarr.zarr_header(group)
        ome_zarr.require_chunks(header)
        names = self.namer.of_stack(group, header.names, header.channel_count)
        image = self.chooser.flattened(roi, header.counts, partial(header.image, names))
        self.found.add(roi, image, header.pixel_size_um)

    def add_channel_files(self, roi: str, paths: list[Path]) -> None:
        rule = "Keep one channel in each file."
        headers = [_single_plane(path, tiff_headers(path)[0], rule) for path in paths]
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
        channels, files = tuple(names[n] for n in order), tuple(paths[n] for n in order)
        self._add(roi, channels, files, headers, paths[0].parent)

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

    def _add(
        self,
        roi: str,
        names: tuple[str, ...],
        paths: tuple[Path, ...],
        headers: list[TiffHeader],
        place: Path,
    ) -> None:
        """`headers` has one for each file."""
        header = headers[0]

        def plane_at(*at: int) -> WindowedImage:
            planes = header.planes_at(*at) * len(headers)
            return TiffImage(names, header.shape, paths, planes)

        if any((one.counts, one.strides) != (header.counts, header.strides) for one in headers):
            raise InputError(
                f"The files in {place} differ in their focal planes. Export them alike."
            )
        if roi in self.found.images:
            raise InputError(f"{place} is a second image of ROI {roi}. Rename or remove one.")
        image = self.chooser.flattened(roi, header.counts, plane_at)
        self.found.add(roi, image, header.pixel_size_um)
        if header.origin_um:
            self.found.origins_um[roi] = header.origin_um
