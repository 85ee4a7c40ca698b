"""The panel: channel names in plane order, and which of them show the matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.roles import propose
from cellecm_core.io.tables import parts_of, read_table, table_columns
from cellecm_core.study.names import distinct, find_name, simple

_YES = re.compile(r"1([.,]0+)?(e\+?0+)?|true|t|yes|y|x|ecm|wahr|vrai|ja|oui")
_NO = re.compile(r"(0([.,]0+)?(e\+?0+)?|false|f|no|n|na|n/a|nan|-|falsch|faux|nein|non)?")


@dataclass(frozen=True)
class Panel:
    """`names` are the kept channels; `spellings` maps what a file may call one to its name."""

    path: Path | None = None
    names: tuple[str, ...] = ()
    ecm: tuple[str, ...] = ()
    spellings: dict[str, str] = field(default_factory=dict)

    def name_of(self, *spellings: str) -> str | None:
        """The panel's name for a channel, from the first spelling that it knows."""
        known = (self.spellings.get(key) for text in spellings for key in (text, simple(text)))
        return next(filter(None, known), None)


def read_panel(path: Path | None, tabs: Sequence[str], findings: Findings) -> Panel:
    if path is None:
        return Panel()
    parts = parts_of(path, tabs, findings)
    parts = [part for part in parts if propose("marker", table_columns(*part))] or parts[:1]
    if len(parts) > 1:
        raise InputProblem(
            f"Which tab of {path.name} is the panel? It could be {listing(p.tab for p in parts)}.",
            "Give --sheet NAME.",
            {f"Use {part.tab}": {"sheets": [part.tab]} for part in parts},
        )
    table = read_table(path, tab=parts[0].tab).astype(object).fillna("")
    name_column = propose("marker", table)
    if name_column is None:
        raise InputError(
            f"{path} has no column 'name', only {listing(table)}. Give the markers that heading."
        )

    if table.empty:
        raise InputError(f"{path} lists no channels. Add a row for each.")

    def column(*headings: str) -> str | None:
        return next(filter(None, (find_name(heading, table) for heading in headings)), None)

    def flags(heading: str) -> list[bool]:
        values = table[heading].str.casefold()
        if odd := [
            value for value in values if not (_YES.fullmatch(value) or _NO.fullmatch(value))
        ]:
            raise InputError(f"Column '{heading}' of {path} holds '{odd[0]}'. Write 1 or 0.")
        return [bool(_YES.fullmatch(value)) for value in values]

    if keep := column("keep", "full"):
        table = table.loc[flags(keep)]
    if (number := column("channel_number")) and table[number].str.isdigit().all():
        table = table.sort_values(number, key=lambda numbers: numbers.astype(int))
    metal_column = column("channel", "metal tag", "metal", "channel_name") or name_column
    metals = list(table[metal_column])
    written = [name or metal for name, metal in zip(table[name_column], metals, strict=True)]
    if not all(written):
        raise InputError(f"A row of {path} has no marker name. Fill it in.")
    names = labelled_repeats(written, findings)
    spellings: dict[str, str] = {}
    for name, metal in zip(names, metals, strict=True):
        for spelling in (metal, name + metal, metal + name, name):
            spellings.setdefault(simple(spelling), name)
    spellings |= {name: name for name in names}
    marked = flags(ecm) if (ecm := column("ecm", "is_ecm", "matrix")) else [False] * len(names)
    matrix = tuple(name for name, is_ecm in zip(names, marked, strict=True) if is_ecm)
    return Panel(path, tuple(names), matrix, spellings)


def labelled_repeats(names: Sequence[str], findings: Findings) -> list[str]:
    labels = distinct(names)
    if renamed := [label for label, name in zip(labels, names, strict=True) if label != name]:
        findings.note(f"Repeated channel names were numbered: {listing(renamed)}.")
    return labels
