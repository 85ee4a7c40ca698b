"""Where a table's header is, among titles and comments, and what a header of two rows says."""

import re
from itertools import takewhile

from cellecm_core.io.roles import known_roles
from cellecm_core.study import values

Row = list[str]

NUMBER = re.compile(r"[-+−]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)? ?%?")
_UNIT = re.compile(r"[\[(].*[\])]|(day|week|month|year)s|[µμumc]m|px|%|units?", re.IGNORECASE)


def find_header(rows: list[Row]) -> tuple[Row, int]:
    """The column names, and the position of the first row of data. No row is empty."""
    if not any(row[0] for row in rows):  # The table begins in a later column.
        names, start = find_header([row[1:] for row in rows])
        return ["", *names], start
    at = _position(rows)
    header, body = rows[at], rows[at + 1 :]
    if len(body) > 2 and _continues(header, body[0], body[1:]):
        return _combined(header, body[0]), at + 2
    above = rows[at - 1] if at else []
    # A blank first name is R's, over its row names, unless the row above gives that name.
    names = header if known_roles(above[:1]) else header[1:]
    lacks_names = len(set(filter(None, names))) < len(names)
    if lacks_names and len(above) == len(header) and any(above[1:]) and not _is_comment(above):
        return _combined(above, header, groups=True), at + 1
    return header, at + 1


def _position(rows: list[Row]) -> int:
    """Titles are narrower than the table, and the header comes before the first numbers."""
    widths = [sum(map(bool, row)) for row in rows]
    widest = max((n for n, row in zip(widths, rows, strict=True) if row[0][:1] != "#"), default=0)
    wide = [n for n, width in enumerate(widths) if 2 * width > widest]
    plain = [n for n in wide if not _is_comment(rows[n])]
    # A header may itself begin with #, as over a column of row numbers.
    if plain and _is_wordy(rows[plain[0]]) and known_roles(rows[plain[0]]):
        wide = plain
    wordy = takewhile(lambda n: _is_wordy(rows[n]), wide[1:6])
    return max([wide[0], *wordy], key=lambda n: known_roles(rows[n]))


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def _is_wordy(row: Row) -> bool:
    return not any(map(NUMBER.fullmatch, row))


def _continues(header: Row, row: Row, body: list[Row]) -> bool:
    """Whether `row` holds names or units, and not the first patient: words above numbers."""
    if not _is_wordy(row) or any(len(one) != len(header) for one in (row, *body)):
        return False
    above_numbers = []
    for text, *below in zip(row, *body, strict=True):
        absent = {"", *values.missing_among([text, *below])}
        given = [value for value in below if values.canonical(value) not in absent]
        if values.canonical(text) in absent:
            continue
        if text in given or values.is_bound(text) or values.is_date(text):
            return False
        if given and all(NUMBER.fullmatch(value) or values.is_date(value) for value in given):
            above_numbers.append(text)
    if row[0] in ("", header[0]) or any(map(_UNIT.fullmatch, above_numbers)):
        return bool(above_numbers)
    return len(above_numbers) > 1 and not re.search(r"\d", row[0])


def _combined(upper: Row, lower: Row, *, groups: bool = False) -> Row:
    """Above units, the upper names; below groups, the lower, with their group where they repeat."""
    spans = [bool(below and not above) for above, below in zip(upper, lower, strict=True)]
    named = list(filter(None, upper))
    if not (groups or any(spans)) and len(set(named)) == len(named):
        return upper
    names, group = [], ""
    for above, below, is_group in zip(upper, lower, [*spans[1:], groups], strict=True):
        group = above or group
        if below in ("", above) or (above and _UNIT.fullmatch(below) and not (is_group or groups)):
            names.append(above)
        else:
            in_need = lower.count(below) > 1 or (_UNIT.fullmatch(below) and not groups)
            names.append(f"{group} {below}".strip() if in_need else below)
    return names
