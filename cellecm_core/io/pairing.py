"""Pairing cells, images, masks and ECM markers, and naming what is missing or mismatched."""

from pathlib import Path

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.cells import CellTable
from cellecm_core.io.findings import Findings
from cellecm_core.io.image_sets import ImageSet
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.panel import Panel
from cellecm_core.study.names import find_name, matched, natural_key
from cellecm_core.study.suggestions import suggest_ecm_markers


def align_rois(
    table: CellTable | None,
    images: ImageSet,
    masks: ImageSet,
    source: Path,
    options: ImportOptions,
    findings: Findings,
) -> list[str]:
    """Gives images and masks the ROI names of the cells, and removes the ROIs to leave out."""
    with_cells = list(table.table["roi"].unique()) if table else []
    known = list(with_cells)
    for files in (images, masks):
        own = [*files.images, *files.faults]
        alone = len(own) == len(known) == 1 and source.is_dir() and "roi" not in findings.roles
        files.rename({own[0]: known[0]} if alone else matched(own, known))
        known += [roi for roi in (*files.images, *files.faults) if roi not in known]
    found = matched(options.leave_out, known)
    if left_out := sorted(found.values(), key=natural_key):
        findings.note(f"Left out at your request: {listing(left_out, 100)}.")
        if table:
            table.table = table.table[~table.table["roi"].isin(left_out)].copy()
    findings.choices["leave_out"] = sorted(known, key=natural_key)
    # Beside a single table, other ROIs' images are not part of the study.
    foreign = set(known) - set(with_cells) if table and source.is_file() else set()
    for entries in (images.images, images.faults, masks.images, masks.faults):
        for roi in (*left_out, *foreign):
            entries.pop(roi, None)
    return left_out


def chosen_ecm_markers(
    images: ImageSet, panel: Panel, options: ImportOptions, findings: Findings
) -> tuple[str, ...]:
    channels = list(dict.fromkeys(n for image in images.images.values() for n in image.channels))
    findings.choices["ecm"] = channels
    wanted = panel.ecm if options.ecm is None else options.ecm
    if not channels:
        if wanted and not images.faults:
            findings.note("There are ECM markers but no images, so the graph is cells only.")
        return ()
    if not wanted and options.ecm is None:
        likely = ",".join(suggest_ecm_markers(channels))
        findings.note(
            "No channel is marked as ECM, so the graph is cells only. Choose ECM markers on the "
            f'Data page (--ecm "{likely or "A,B"}").'
        )
    found = {name: find_name(name, channels) for name in wanted}
    if unknown := [name for name, channel in found.items() if channel is None]:
        place = "--ecm" if options.ecm is not None or not panel.path else panel.path.name
        findings.refuse(
            f"No image has the ECM marker {listing(unknown)}, named in {place}. Add its file.",
            f"Or choose with --ecm from {listing(channels, 60)}.",
        )
    return tuple(dict.fromkeys(filter(None, found.values())))


def check_files(
    table: CellTable | None,
    images: ImageSet,
    masks: ImageSet,
    ecm_markers: tuple[str, ...],
    findings: Findings,
) -> None:
    for roi in [roi for roi in masks.images if roi in images.images]:
        mask, shape = masks.images[roi], images.images[roi].shape
        if mask.shape != shape:
            masks.faults[roi] = InputError(
                f"{mask.paths[0]} is {mask.shape[1]} x {mask.shape[0]} pixels, but the image of "  # type: ignore[attr-defined]
                f"{roi} is {shape[1]} x {shape[0]}. Export the mask at the image's size."
            )
            del masks.images[roi]
    if faults := masks.faults | images.faults:
        more = f" Also unreadable: {listing(list(faults)[1:])}." * (len(faults) > 1)
        findings.refuse_rois(f"{next(iter(faults.values()))}{more}", faults)
    with_cells = list(table.table["roi"].unique()) if table else list(masks.images)
    if images.images and (bare := [r for r in with_cells if r not in {*images.images, *faults}]):
        fact = f"There is no image of {listing(bare)}."
        spare = [roi for roi in images.images if roi not in set(with_cells)]
        fact += f" No cells belong to the images {listing(spare)}." * bool(spare)
        if ecm_markers or table is None:
            findings.refuse_rois(f"{fact} Add or rename the file, as images/{bare[0]}.tiff.", bare)
        else:
            findings.note(fact)
    if masks.images and (table is None or "x" not in table.table):
        expected = [*images.images, *with_cells]
        if bare := list(dict.fromkeys(r for r in expected if r not in {*masks.images, *faults})):
            findings.refuse_rois(
                f"There is no mask of {listing(bare)}. Add masks/{bare[0]}.tiff.", bare
            )
    for channel in findings.choices["ecm"]:
        if lacking := [
            roi for roi, image in images.images.items() if channel not in image.channels
        ]:
            fact = f"The channel {channel} is missing from {listing(lacking)}."
            if channel in ecm_markers:
                findings.refuse_rois(f"{fact} Add its file, or choose others with --ecm.", lacking)
            else:
                findings.note(fact)
