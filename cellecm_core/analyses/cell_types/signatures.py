"""Cell types from a table of the markers that each type has and lacks."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import cell_markers, missing_notes
from cellecm_core.analyses.cell_types.proposals import Signature, propose_signatures
from cellecm_core.engine.digests import file_digest
from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.engine.steps import step
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.io.delimited import utf8_bytes
from cellecm_core.io.tables import read_table
from cellecm_core.stats.signature_model import SignatureModel
from cellecm_core.study import Study, reads
from cellecm_core.study.names import find_name, known_name

COLUMNS = ("cell_type", "positive", "negative")
_FITTED_CELLS = 50_000
_BATCH = 50_000


class SignatureSettings(Settings):
    section = "types"

    signatures: str = setting(
        "",
        "Signatures",
        "A table of cell_type, positive and negative, with ; between markers; else one is "
        "proposed from the markers' names.",
        metavar="FILE",
    )
    min_confidence: float = setting(
        0.5,
        "Least confidence",
        "A cell that fits its best type less surely stays unassigned.",
        low=0,
        high=1,
        step=0.05,
    )


@dataclass(frozen=True, eq=False)
class CellTypes:
    """cells: roi, cell_id, cell_type and confidence, in the order of the study's cells.
    positive: types by markers, the share of each type's cells that is positive.
    """

    signatures: pd.DataFrame
    cells: pd.DataFrame
    positive: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """In the order of the table, and last the unassigned."""
        return list(self.cells["cell_type"].cat.categories)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.cells["cell_type"].cat.codes, minlength=len(self.labels))

    def summary(self) -> str:
        types = counted(int((self.counts[:-1] > 0).sum()), "type")
        share = self.counts[-1] / len(self.cells)
        head = f"{counted(len(self.cells), 'cell')} in {types}; {share:.0%} stay unassigned."
        return " ".join([head, *self.notes])


def signature_table(signatures: Iterable[Signature]) -> pd.DataFrame:
    rows = [(one.cell_type, "; ".join(one.positive), "; ".join(one.negative)) for one in signatures]
    return pd.DataFrame(rows, columns=list(COLUMNS))


def read_signatures(path: Path) -> list[Signature]:
    if not path.is_file():
        raise InputError(f"There is no table of signatures at {path}.")
    table = _table(path).astype(object).fillna("").astype(str)
    cell_type, positive, negative = (find_name(name, table.columns) for name in COLUMNS)
    if not cell_type or not positive:
        raise InputError(
            f"{path.name} needs the columns cell_type and positive, and may have negative. It has "
            f"{listing(table.columns)}."
        )

    def markers(text: str) -> tuple[str, ...]:
        return tuple(name.strip() for name in text.split(";") if name.strip())

    return [
        Signature(row[cell_type].strip(), markers(row[positive]), markers(row.get(negative, "")))
        for row in table.to_dict("records")
    ]


def _table(path: Path) -> pd.DataFrame:
    """The heading gives the delimiter, as the rows may hold more semicolons than commas."""
    if path.suffix.casefold() not in (".csv", ".tsv", ".txt"):
        return read_table(path)
    text = utf8_bytes(path).decode().lstrip()
    delimiter = max(",\t;", key=text.partition("\n")[0].count)
    head, *rows = [row for row in csv.reader(text.splitlines(), delimiter=delimiter) if row] or [[]]
    if long := [row[0] for row in rows if any(row[len(head) :])]:
        raise InputError(
            f"In {path.name}, the row of {long[0]} has more values than there are columns. Put ; "
            "between markers, and quotes around them if ; also parts the columns."
        )
    return pd.DataFrame([dict(zip(head, row, strict=False)) for row in rows], columns=head)


def checked(signatures: Iterable[Signature], markers: Sequence[str]) -> list[Signature]:
    """With the markers spelled as the study does, and without blank or repeated rows."""
    found: dict[tuple[frozenset[str], frozenset[str]], Signature] = {}
    for name, *sides in filter(any, signatures):
        positive, negative = (
            tuple(dict.fromkeys(known_name(one, markers, "marker") for one in side))
            for side in sides
        )
        if not name or name == UNASSIGNED or not positive:
            raise InputError(
                f"Each signature needs a positive marker, and a name other than {UNASSIGNED}. "
                f"Complete the row of {name or listing(positive + negative)}."
            )
        if both := [one for one in positive if one in negative]:
            raise InputError(f"{name} cannot be both positive and negative for {listing(both)}.")
        key = frozenset(positive), frozenset(negative)
        if (first := found.setdefault(key, Signature(name, positive, negative)).cell_type) != name:
            raise InputError(f"{first} and {name} have the same signature. Add a marker to one.")
    if not found:
        raise InputError("The table of signatures is empty. Add a type with a positive marker.")
    return list(found.values())


def _table_reads(study: Study, settings: SignatureSettings) -> reads.Digests:
    path = Path(settings.signatures).expanduser()
    digest = file_digest(path) if settings.signatures and path.is_file() else ""
    return {"signatures": digest} | reads.cell_columns(study, ["cell_id"])


@step(version=1, reads=(_table_reads,), needs=(cell_markers,), on_disk=False)
def type_cells(study: Study, settings: SignatureSettings) -> CellTypes:
    """Called as `type_cells(study, signatures="table.csv")`, or without a table to propose one."""
    if not len(study.cells) or not (names := cell_markers(study).markers):
        raise InputError(
            "Typing needs marker values for each cell: columns in the cell table, or masks and "
            "images."
        )
    if settings.signatures:
        signatures = read_signatures(Path(settings.signatures).expanduser())
    elif not (signatures := propose_signatures(names)):
        raise InputError(
            f"No cell type is known by the markers {listing(names, 30)}. Give a table of "
            "signatures with --signatures."
        )
    return types_from(study, signatures, settings.min_confidence)


def types_from(study: Study, signatures: Iterable[Signature], min_confidence: float) -> CellTypes:
    """Rows of one name are alternatives, and their probabilities add up."""
    markers = cell_markers(study)
    rows = checked(signatures, markers.markers)
    used = [n for n, name in enumerate(markers.markers) if any(name in r[1] + r[2] for r in rows)]
    names = [markers.markers[n] for n in used]
    has, lacks = (np.array([np.isin(names, row[side]) for row in rows]) for side in (1, 2))
    labels = [*dict.fromkeys(row.cell_type for row in rows), UNASSIGNED]
    merged = np.eye(len(labels), dtype=np.float32)[[*(labels.index(r.cell_type) for r in rows), -1]]
    sample = markers.values[:: -(-len(study.cells) // _FITTED_CELLS)][:, used]
    limits = np.array([markers.dim, markers.thresholds], np.float32)[:, used]
    model = SignatureModel.learned(sample, limits, has, lacks)

    def label(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        cells = slice(start, start + _BATCH)
        values = markers.values[cells][:, used]
        fits, known = model.fits(values) @ merged, ~np.isnan(values)
        confidence = fits.max(axis=1)
        best = np.where(confidence >= min_confidence, fits.argmax(axis=1), len(labels) - 1)
        members = np.eye(len(labels), dtype=np.float32)[best]
        positive = members.T @ (markers.values[cells] > markers.thresholds)
        return best.astype(np.int16), fits[:, :-1].max(axis=1), known.sum(axis=1), positive

    parts = list(zip(*map_tasks(label, range(0, len(study.cells), _BATCH)), strict=True))
    best, confidence, known = map(np.concatenate, parts[:3])
    cells = study.cells[["roi", "cell_id"]].assign(
        cell_type=pd.Categorical.from_codes(best, labels), confidence=confidence.round(3)
    )
    counts = np.bincount(best, minlength=len(labels))
    positive = np.sum(parts[3], axis=0) / np.where(counts, counts, np.nan)[:, None]
    notes = missing_notes(known, len(used))
    if unseen := [name for name, count in zip(labels[:-1], counts, strict=False) if not count]:
        notes.append(f"No cell fits {listing(unseen)}.")
    table = pd.DataFrame(positive, labels, list(markers.markers))
    return CellTypes(signature_table(rows), cells, table, tuple(notes))
