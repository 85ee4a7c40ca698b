"""The last step before a figure enters a coded report, whoever drew it and however."""

import base64
import csv
import io
import re
from typing import Any

import numpy as np

from cellecm_core.plotting.portable import Portable
from cellecm_core.report.codes import WITHHELD, NameCoder
from cellecm_core.study.codes import CODE, ROI, SUBJECT

# Text under these keys is an instruction to Plotly or the viewer, or binary data.
_NOT_WORDS = re.compile(
    r"bdata|data|url|source|dtype|type|kind|shape|mode|path|dash|symbol|\w*colou?r\w*|\w*anchor"
    r"|[xy](axis|ref)|a[xy]ref|matches|overlaying|\w+format|\w+mode|hover(info|on)|orientation"
)
# A whole number of six digits or more may be a name in any column.
_NUMBER = re.compile(r"(?!\d{6,}$)[-+]?[\d.]*(e[-+]?\d+)?")
_KINDS = {"roi": ROI, "subject": SUBJECT, "patient": SUBJECT}
_CODE = re.compile(CODE)
_FIRST_CODE = r"((?:ROI|Subject) \d+)\b"


def coded_figure(item: Portable, code: NameCoder) -> Portable:
    """With every string searched for names, and subjects no longer in the order of their names."""
    tables: Portable = {}
    if "rows" in item:
        tables["columns"], *tables["rows"] = _table([item["columns"], *item["rows"]], code)
    if item.get("csv"):
        rows = _table(list(csv.reader(io.StringIO(item["csv"]))), code)
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        tables["csv"] = text.getvalue()
    rest = {key: _walk(value, code, key) for key, value in item.items() if key not in tables}
    for trace in rest.get("figure", {}).get("data", ()):
        _sort_points(trace)
    return rest | tables


def with_lasting_codes(coded: Any, named: Any, code: NameCoder) -> Any:
    """A pin of release 0.1.0 numbered its ROIs and subjects; its named twin says who they were."""
    if isinstance(coded, dict) and isinstance(named, dict):
        return {key: with_lasting_codes(one, named.get(key), code) for key, one in coded.items()}
    if isinstance(coded, list) and isinstance(named, list) and len(coded) == len(named):
        return [with_lasting_codes(*pair, code) for pair in zip(coded, named, strict=True)]
    if isinstance(coded, list):
        return [with_lasting_codes(one, None, code) for one in coded]
    if not isinstance(coded, str) or coded == named:
        return coded
    lines, twins = coded.split("\n"), str(named or "").split("\n")
    for number, line in enumerate(lines):
        parts = re.split(_FIRST_CODE, line)
        twin = twins[number] if len(twins) == len(lines) else ""
        names = re.fullmatch("(.+?)".join(map(re.escape, parts[::2])), twin)
        for n, old in enumerate(parts[1::2]):
            parts[2 * n + 1] = code.codes.of(old.split()[0], names[n + 1]) if names else WITHHELD
        lines[number] = "".join(parts)
    return "\n".join(lines)


def _walk(value: Any, code: NameCoder, key: str) -> Any:
    if isinstance(value, str):
        is_binary = len(value) > 1000 and " " not in value[:1000]
        return value if is_binary or _NOT_WORDS.fullmatch(key) else code(value)
    if isinstance(value, dict):
        # Only the keys of a tissue's details can be the user's words.
        return {
            code(name) if key == "details" else name: _walk(one, code, name)
            for name, one in value.items()
        }
    return [_walk(one, code, key) for one in value] if isinstance(value, list | tuple) else value


def _table(rows: list[list[str]], code: NameCoder) -> list[list[str]]:
    header, columns, sort_by = rows[0], [], []
    for name, values in zip(header, zip(*rows[1:], strict=False), strict=False):
        distinct = set(values) - {""}
        own = code.codes.given.get(_KINDS.get(name.casefold(), ""), {})
        if not own and distinct <= code.by_name.keys() and all(map(code.is_telling, distinct)):
            own = code.by_name
        new = {
            one: own.get(one) or (one if _NUMBER.fullmatch(one) else code(one)) for one in distinct
        }
        columns.append([new.get(one, one) for one in values])
        if new and all(map(_CODE.fullmatch, new.values())):
            sort_by.append(len(columns) - 1)
    body = sorted(zip(*columns, strict=True), key=lambda row: [row[n] for n in sort_by])
    return [[code(name) for name in header], *map(list, body)]


def _sort_points(trace: dict[str, Any]) -> None:
    """Where each point carries a code, and the order of the points changes nothing on screen."""
    kind, is_placed = trace.get("type", ""), "x" in trace and "y" in trace
    is_points = kind.startswith("scatter") and trace.get("mode") == "markers"
    if not (kind in ("box", "violin") or (is_placed and (is_points or kind == "bar"))):
        return
    for labels in (trace.get(key) for key in ("text", "hovertext", "customdata")):
        found = [_CODE.search(str(one)) for one in labels] if isinstance(labels, list) else []
        if len(found) > 1 and all(found):
            # A category's place on its axis is where it first appears.
            axes = [own for own in (trace.get("x"), trace.get("y")) if isinstance(own, list)]
            texts = next((own for own in axes if isinstance(own[0], str)), [""] * len(found))
            place = {text: n for n, text in enumerate(dict.fromkeys(texts))}
            keys = [(place[text], one[0]) for text, one in zip(texts, found, strict=False) if one]
            _permute(trace, sorted(range(len(keys)), key=keys.__getitem__))
            return


def _permute(node: dict[str, Any], order: list[int]) -> None:
    for key, value in node.items():
        if isinstance(value, list) and len(value) == len(order) and key != "colorscale":
            node[key] = [value[n] for n in order]
        elif isinstance(value, dict) and "bdata" in value:
            array = np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"])
            if int(str(value.get("shape", len(array))).split(",")[0]) == len(order):
                moved = array.reshape(len(order), -1)[order]
                value["bdata"] = base64.b64encode(moved.tobytes()).decode()
        elif isinstance(value, dict) and key != "colorbar":
            _permute(value, order)
