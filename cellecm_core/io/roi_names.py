"""Naming each cell's ROI, and noticing where one column does not tell the ROIs apart."""

import re

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import roles
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.mapping import SOURCE_FILE, is_about_cells
from cellecm_core.io.pipelines import roi_of_table
from cellecm_core.io.tables import Part, table_stem
from cellecm_core.study.names import image_stem, relabelled, simple, usual_spellings, without_series

_MOST_COMPARED = 100_000


def roi_names(
    rois: pd.Series | None, files: pd.Series, parts: dict[str, Part], findings: Findings
) -> pd.Series:
    """From the ROI column, or else from `files`, which holds each cell's key in `parts`."""
    if rois is None:
        return _named_after_files(files, parts, findings)
    if rois.isna().any():
        row = rois.isna().idxmax()
        raise InputError(
            f"Data row {row + 1} of {files[row]} has no ROI. Fill it in, or delete the row."
        )
    for stem_of in [without_series] * (not findings.guessing) + [image_stem]:
        stems = {name: stem_of(name) for name in rois.cat.categories}
        if len(set(stems.values())) == len(stems):
            rois = relabelled(rois, stems.__getitem__)
    if spellings := usual_spellings(rois):
        findings.note(f"ROI names that differ only in letter case are one: {listing(spellings)}.")
        rois = relabelled(rois, lambda name: spellings.get(name, name))
    if len(files.cat.categories) > 1:
        pairs = pd.DataFrame({"roi": rois, "file": files}).drop_duplicates()
        if len(split := pairs[pairs.duplicated("roi", keep=False)]):
            roi = split["roi"].iloc[0]
            names = list(split["file"][split["roi"] == roi])
            only = {n: {"sheets": [t]} if (t := parts[n].tab) else {"cell_table": n} for n in names}
            both = f"file+{findings.roles['roi']}"
            raise InputProblem(
                f"ROI {roi} is in several tables: {listing(names)}.",
                "Choose with --cell-table or --sheet; or give --column roi=none if each table is "
                f'an ROI, or --column "roi={both}" if each numbers its own.',
                {f"Use only {name}": only[name] for name in names[:3]}
                | {"Each table is one ROI": {"columns": {"roi": roles.NONE}}}
                | {"Each table numbers its own ROIs": {"columns": {"roi": both}}},
            )
    return rois


def file_labels(files: pd.Series, parts: dict[str, Part]) -> pd.Series:
    """Each cell's tab or file, by the shortest names that tell them apart."""
    present = {name: parts[name] for name in files.cat.categories}
    one_file = len({part.path for part in present.values()}) == 1
    stems = {
        name: part.tab if part.tab and one_file else roi_of_table(part.path, table_stem(part.path))
        for name, part in present.items()
    }
    if len(set(stems.values())) < len(stems):
        stems = {name: name.rpartition("/")[0] or name for name in present}
    if len(set(stems.values())) < len(stems):
        stems = {name: name for name in present}
    return relabelled(files, stems.__getitem__)


def ask_if_rois_overlap(table: pd.DataFrame, mapping: dict[str, str], findings: Findings) -> None:
    """Field 1 of every mouse, under one name, would lie on top of each other in one graph."""
    column = mapping["roi"]
    rois = table[column].cat.codes.to_numpy()
    new_block = np.diff(rois) != 0
    in_few_blocks = len(table[column].cat.categories) <= new_block.sum() < len(table) / 5
    free = [name for name in table if name not in (*mapping.values(), SOURCE_FILE)]
    named = [*roles.candidates("subject", free), *roles.candidates("roi", free)]
    others = [name for name in free if table[name].dtype.kind in "Oi" and not is_about_cells(name)]
    found = {}
    for name in dict.fromkeys([*named, *others * bool(in_few_blocks)]):
        values = table[name]
        if values.dtype != "category" and values.dtype.kind != "i":
            continue
        codes = (values.cat.codes if values.dtype == "category" else values).to_numpy()
        # A region called "stroma" is a part of an ROI. One called 3 may be another piece of tissue.
        is_place = name in named and (
            "region" not in simple(name)
            or (re.search(r"\d", str(values.iloc[0])) and not _side_by_side(table, mapping, codes))
        )
        if (is_place or not np.diff(codes)[~new_block].any()) and _varies_within(rois, codes):
            found[name] = codes
    if found:
        # A condition tells some mice apart, but only the mouse tells them all apart.
        pieces = {
            name: pd.factorize(c.astype(np.int64) * len(rois) + rois)[0]
            for name, c in found.items()
        }
        enough = [n for n in found if not any(_varies_within(pieces[n], c) for c in found.values())]
        outer = enough or ["+".join(found)]
        findings.ask(
            f"Cells with one '{column}' differ in {listing(map(repr, found))}. Does it take two "
            "columns to name an ROI? Otherwise those cells lie in one graph.",
            f'Give --column "roi={outer[0]}+{column}", or --column "roi={column}".',
            {f"Use {name} and {column}": {"columns": {"roi": f"{name}+{column}"}} for name in outer}
            | {f"Use {column} alone": {"columns": {"roi": column}}},
            guess=f"'{column}' alone is used",
        )


def _side_by_side(table: pd.DataFrame, mapping: dict[str, str], codes: np.ndarray) -> bool:
    """Whether each code has a territory of its own in the first ROI, as zones of one tissue do."""
    from scipy.spatial import KDTree

    rois = table[mapping["roi"]].cat.codes.to_numpy()
    if not {"x", "y"} <= set(mapping):
        return False
    xy = table.loc[rois == rois[0], [mapping["x"], mapping["y"]]].apply(
        pd.to_numeric, errors="coerce"
    )
    placed = np.isfinite(xy).all(axis=1).to_numpy()
    points, own = (
        xy.to_numpy()[placed][:_MOST_COMPARED],
        codes[rois == rois[0]][placed][:_MOST_COMPARED],
    )
    if len(set(own)) < 2:
        return False
    unlike = np.mean(own[KDTree(points).query(points, 2)[1]].std(axis=1) > 0)
    by_chance = 1 - np.square(np.unique(own, return_counts=True)[1] / len(own)).sum()
    return bool(unlike < by_chance / 3)


def _varies_within(groups: np.ndarray, values: np.ndarray) -> bool:
    some = np.zeros(groups.max() + 2, values.dtype)
    some[groups] = values
    return bool((some[groups] != values).any())


def _named_after_files(files: pd.Series, parts: dict[str, Part], findings: Findings) -> pd.Series:
    if len(files.cat.categories) == 1:
        findings.note("The cell table has no ROI column, so all its cells are one ROI.")
    ending = r"(?i)[_ .-](cell_seg_data|cells?|cell_?table|quantification|measurements)$"
    return relabelled(file_labels(files, parts), lambda name: re.sub(ending, "", name))
