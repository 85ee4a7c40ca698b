"""The input check. What would corrupt results is a problem; the rest is a note."""

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import counted, listing
from cellecm_core.io.findings import Findings, Fixes
from cellecm_core.io.labels import id_shift, rows_of, shifted_ids_problem
from cellecm_core.io.options import ImportOptions
from cellecm_core.study import Study

_MARGIN_PX = 1.5
_MOST_OUTSIDE = 0.02
_HUGE_SHARE = 0.25
_SCATTERED = 6
# The highest labels of 8 and 16 bits. A mask that runs out of them merges cells.
_LAST_LABELS = (255, 32_767, 65_535)
_SMALLEST_PILE_PX, _LARGEST_CELL_PX = 16, 1000
_USUAL_SPACING_UM = (1.5, 400)


def usable_rows(
    cells: pd.DataFrame, name: str, options: ImportOptions, findings: Findings
) -> pd.DataFrame:
    """Cells without a position and repeated cells go only with the user's consent."""
    unplaced = ~(np.isfinite(cells["x"]) & np.isfinite(cells["y"]))
    if count := int(unplaced.sum()):
        fact = f"{counted(count, 'row')} with no position"
        if "unplaced" in options.accept:
            findings.note(f"Left out: {fact}.")
        else:
            findings.refuse(
                f"{name} has {fact}, starting at data row {unplaced.idxmax() + 1}. Fill it in.",
                "Or give --accept unplaced to leave them out.",
                {"Leave those rows out": {"accept": ["unplaced"]}},
            )
        cells = cells[~unplaced]
    if "cell_id" not in cells or not _may_repeat(cells):
        return cells
    repeated = cells.duplicated(["roi", "cell_id"])
    if not repeated.any():
        return cells
    roi, identity = cells.loc[repeated.idxmax(), ["roi", "cell_id"]]
    fact = (
        f"{counted(int(repeated.sum()), 'duplicate cell')} in {name}, such as {identity} of {roi}"
    )
    if not repeated.equals(cells.duplicated(["roi", "cell_id", "x", "y"])):
        findings.refuse(
            f"Found {fact}: one id at different places. Is the ROI column right?",
            "Give --column roi=NAME; or, if the ids mean nothing, --column cell_id=none.",
            {"Use no cell ids": {"columns": {"cell_id": "none"}}},
        )
    elif "duplicates" in options.accept:
        findings.note(f"Left out: {fact}.")
    else:
        findings.refuse(
            f"Found {fact}. Delete them.",
            "Or give --accept duplicates to keep the first of each.",
            {"Keep the first of each": {"accept": ["duplicates"]}},
        )
    return cells[~repeated]


def check_objects(
    objects: pd.DataFrame, shapes: dict[str, tuple[int, int]], measured: bool, found: Findings
) -> None:
    """Objects that are background, or several cells under one label.

    measured: whether the cells' positions come from these masks.
    """
    pixels = objects["roi"].map({roi: rows * columns for roi, (rows, columns) in shapes.items()})
    is_odd = (objects["area"] / pixels.astype(float) > _HUGE_SHARE) | (
        objects["spread"] > _SCATTERED
    )
    by_roi = objects[["cell_id", "area", "spread"]].groupby(objects["roi"], observed=True)
    faults = {roi: fault for roi, own in by_roi if (fault := _mask_fault(own))}
    for fault in dict.fromkeys(faults.values()):
        rois = [roi for roi in faults if faults[roi] == fault]
        fact = f"The mask of {listing(rois)} {fault}."
        if measured and not {"merged-cells", "guesses"} & set(found.accepted):
            found.refuse(
                f"{fact} Export it again with a label for each cell, in 32 bits.",
                f'Or give --leave-out "{",".join(rois[:6])}", or --accept merged-cells.',
                {
                    f"Leave out {counted(len(rois), 'ROI')}": {"leave_out": rois},
                    "Use it as it is": {"accept": ["merged-cells"]},
                },
            )
        else:
            found.note(fact)
    odd = objects[is_odd & ~objects["roi"].isin(list(faults))]
    if len(odd):
        names = listing(f"{row.cell_id} in {row.roi}" for row in odd.head(50).itertuples())
        found.note(
            f"{counted(len(odd), 'mask object')} are huge or scattered: {names}. Background must "
            "be 0, and a mask with over 65,535 cells needs 32 bits. Export such masks again."
        )


def _mask_fault(objects: pd.DataFrame) -> str:
    last, scattered = objects.iloc[-1], objects["spread"] > 2
    if objects["area"].max() < _SMALLEST_PILE_PX:
        return ""
    too_much = scattered.all() or last["area"] > _LARGEST_CELL_PX or last["cell_id"] in _LAST_LABELS
    if len(objects) == 1 and too_much:
        return "is binary: all its cells have one label"
    piled_up = last["area"] > 4 * objects["area"].median() or scattered.iloc[-1]
    if last["cell_id"] in _LAST_LABELS and (piled_up or scattered.mean() > 0.05):
        return f"ran out of labels at {last['cell_id']:,.0f}, so that several cells share one"
    return ""


def check_study(
    study: Study,
    objects: pd.DataFrame | None,
    has_ids: bool,
    options: ImportOptions,
    found: Findings,
) -> None:
    cells = study.cells
    counts = np.bincount(cells["roi"].cat.codes, minlength=len(study.rois))
    if not len(cells):
        found.note("There are no cells, only images. Add masks or a cell table to get cell nodes.")
        return
    if empty := [roi for roi, count in zip(study.rois, counts, strict=True) if not count]:
        found.note(f"{counted(len(empty), 'ROI')} with no cells: {listing(empty)}.")
    steps = [
        np.diff(values) == 0 for values in (cells["x_um"], cells["y_um"], cells["roi"].cat.codes)
    ]
    if twins := int(np.logical_and.reduce(steps).sum()):
        found.note(
            f"Duplicate positions: {counted(twins, 'cell')} on top of another. All are kept."
        )
    _check_spacing(study, counts, found)
    faults = _outside_images(study, found)
    if objects is not None:
        faults = _off_masks(study, objects, has_ids, found) or faults
        in_doubt = faults and has_ids and "misaligned" not in options.accept
        if in_doubt and (shift := id_shift(cells, objects)):
            found.problems.append(shifted_ids_problem("the cell table", shift))
            return
    if faults and "misaligned" in options.accept:
        found.note(f"Accepted although misaligned: {faults[0]}")
    elif faults:
        fact, swapped = faults
        fixes: Fixes = {"Use them as they are": {"accept": ["misaligned"]}}
        x, y = found.roles.get("x"), found.roles.get("y")
        if swapped and x and y:
            unit = "_um" if found.roles.get("unit") == "µm" else "_px"
            fixes = {"Swap x and y": {"columns": {f"x{unit}": y, f"y{unit}": x}}} | fixes
            fact += " The axes are swapped."
            remedy = f'Give --column "x{unit}={y}" --column "y{unit}={x}"'
        else:
            fact += " Check the pixel size, the unit, and that the files belong together."
            remedy = "Give --pixel-size, or --column x_um=NAME or x_px=NAME for the unit"
        found.refuse(fact, f"{remedy}; or give --accept misaligned.", fixes)


def _may_repeat(cells: pd.DataFrame) -> bool:
    """Ids nearly always rise within each block of an ROI's rows, which is quick to see."""
    if cells["cell_id"].dtype.kind != "i":
        return len(cells["cell_id"].unique()) < len(cells)
    new_roi = np.diff(cells["roi"].cat.codes) != 0
    in_blocks = new_roi.sum() < cells["roi"].nunique()
    return not (in_blocks and (new_roi | (np.diff(cells["cell_id"]) > 0)).all())


def _check_spacing(study: Study, counts: np.ndarray, findings: Findings) -> None:
    fullest = study.rois[int(counts.argmax())]
    if counts.max() >= 50:
        spacing = float(np.sqrt(np.ptp(study.cell_xy_um(fullest), axis=0).prod() / counts.max()))
        if spacing and not _USUAL_SPACING_UM[0] <= spacing <= _USUAL_SPACING_UM[1]:
            findings.note(
                f"Cells in {fullest} are about {spacing:.2g} µm apart, where tissue has 5 to 50. "
                "Check the unit of the positions and the pixel size."
            )


def _outside_images(study: Study, findings: Findings) -> tuple[str, bool] | None:
    """The misalignment, if any, and whether swapping the axes would cure it."""
    outside, far, filled, cured = {}, [], [], True
    for roi, image in (study.masks | study.images).items():
        xy = study.cell_xy_um(roi) / study.pixel_size_um(roi)
        if not len(xy):
            continue
        size = np.array(image.shape[::-1])
        lowest, highest = xy[:, 0].min(), np.array([xy[:, 0].max(), xy[-1, 1]])
        cured = cured and bool((highest[::-1] <= size + _MARGIN_PX).all())
        if len(xy) >= 100:
            filled.append((highest / size).max())
        if min(lowest, xy[0, 1]) < -_MARGIN_PX or (highest > size + _MARGIN_PX).any():
            outside[roi] = int(((xy < -_MARGIN_PX) | (xy > size + _MARGIN_PX)).any(axis=1).sum())
            far += [roi] * (outside[roi] > max(_MOST_OUTSIDE * len(xy), 1))
            cured = cured and min(lowest, xy[0, 1]) >= -_MARGIN_PX
    fact = f"{counted(sum(outside.values()), 'cell')} lie outside the image, in {listing(outside)}."
    if far:
        return fact, cured
    if outside:
        findings.note(fact)
    if filled and max(filled) < 0.7:
        fact = f"Cells reach only {max(filled):.0%} of the way across their images."
        if len(filled) >= 3 and min(filled) > 0.9 * max(filled):
            return f"{fact} They are probably in another unit.", False
        findings.note(f"{fact} Check the unit of the positions and the pixel size.")
    return None


def _off_masks(
    study: Study, objects: pd.DataFrame, has_ids: bool, findings: Findings
) -> tuple[str, bool] | None:
    """Whether each centroid lies within its own object; without ids, within the nearest one."""
    cells = study.cells[["roi", "cell_id", "x_um", "y_um"]]
    cells = cells[cells["roi"].isin(list(study.masks))]
    if not len(cells) or not len(objects):
        return None
    sizes = study.samples["pixel_size_um"].to_numpy()[cells["roi"].cat.codes]
    xy = cells[["x_um", "y_um"]].to_numpy() / sizes[:, None]
    centres = objects[["x", "y"]].to_numpy()
    reach = np.sqrt(objects["area"].to_numpy() / np.pi) + 1
    if has_ids and cells["cell_id"].dtype.kind == "i":
        rows = rows_of(cells, objects).to_numpy()
        known = rows >= 0
        if (lone := int((~known).sum()), spare := len(objects) - int(known.sum())) != (0, 0):
            findings.note(
                f"Ids on one side only: {counted(lone, 'cell')} of the table not in the masks, and "
                f"{counted(spare, 'mask object')} not in the table. The table's cells are used."
            )
        straight, swapped = (
            known & (np.hypot(*(points - centres[rows]).T) <= reach[rows])
            for points in (xy, xy[:, ::-1])
        )
        if known.any():
            cells, straight, swapped = cells[known], straight[known], swapped[known]
    else:
        straight, swapped = (_near_a_centre(cells, points, objects) for points in (xy, xy[:, ::-1]))
    shares = pd.Series(straight).groupby(cells["roi"].to_numpy()).mean()
    is_swapped = bool(swapped.mean() > max(straight.mean(), 0.8))
    if (shares >= 0.5).all() and not is_swapped:
        return None
    off = listing(shares.index[shares < 0.5]) or "some ROIs"
    return f"Most cells do not lie on their own object in the mask, in {off}.", is_swapped


def _near_a_centre(cells: pd.DataFrame, xy: np.ndarray, objects: pd.DataFrame) -> np.ndarray:
    from scipy.spatial import KDTree

    near = np.zeros(len(cells), bool)
    rows = cells.groupby("roi", observed=True).indices
    for roi, own in objects.groupby("roi", observed=True):
        if roi in rows:
            distance, nearest = KDTree(own[["x", "y"]]).query(xy[rows[roi]])
            near[rows[roi]] = distance <= np.sqrt(own["area"].to_numpy()[nearest] / np.pi) / 2 + 1
    return near
