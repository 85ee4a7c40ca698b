"""Passing a whole report through the codes, and listing the user's words that remain in it."""

import html
import re
from dataclasses import fields, is_dataclass, replace
from typing import Any

from cellecm_core.report.coded_figures import coded_figure
from cellecm_core.report.codes import NameCoder, Origin
from cellecm_core.report.document import Report
from cellecm_core.study import Study
from cellecm_core.workspace.pins import pins_of
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import NAMES

_ORIGINS: dict[str, Origin] = {"notes": "note", "remark": "note"}
_OWN_WORDS = ("facts", "citations")


def coded_report(report: Report, code: NameCoder, study: Study, saved: SavedStudy | None) -> Report:
    """Every field passes, so one that is added to `Report` or `Section` is covered too."""
    report = coded(report, code)
    shown = html.unescape("\n".join(code.passed()))

    def present(texts: Any, origin: Origin) -> list[str]:
        worded = {text for text in texts if re.search(r"[^\W\d_]|\d{3}", text)}
        own = {code(text, origin) for text in worded}
        found = (one for one in own if one in shown)
        return sorted(one for one in found if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", shown))

    names = saved.read(NAMES).values() if saved else ()
    sheet = study.samples.drop(columns=["subject", "pixel_size_um"], errors="ignore")
    values = (value for column in sheet for value in sheet[column] if not _is_number(value))
    regions = (one for own in study.regions.values() for one in own)
    kinds = {kind for one in regions for kind in (one.kind, *one.classes)}
    typed = {
        "Title": [report.title] * (report.title != "Report"),
        "Captions": present((pin.caption for pin in (pins_of(saved) if saved else ())), "typed"),
        "Niches and clusters": present((name for own in names for name in own.values()), "typed"),
        "Cell types": present([*study.cell_types, *study.type_groups], "figure"),
        "Classes of regions": present(kinds, "typed"),
        "Channels": present(study.channels, "figure"),
        "Sample sheet": present([*sheet.columns, *values, *study.choices.where], "figure"),
        "Input check": list(report.notes),
    }
    return replace(report, to_review={place: own for place, own in typed.items() if own})


def coded(value: Any, code: NameCoder, origin: Origin = "figure") -> Any:
    """Any nesting of text, figures and dataclasses."""
    if isinstance(value, str):
        return code(value, origin)
    if isinstance(value, dict):
        if "kind" in value and "caption" in value:
            return coded_figure(value, code)
        return {coded(key, code): coded(one, code, origin) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [coded(one, code, origin) for one in value]
    if is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in _OWN_WORDS)
        own = {n: coded(getattr(value, n), code, _ORIGINS.get(n, origin)) for n in names}
        return replace(value, **own)
    return value


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]*", text))
