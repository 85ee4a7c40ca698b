"""Finding the names of subjects and ROIs in any text, and putting their codes in their place."""

import html
import re
from collections.abc import Iterable
from typing import Literal

from cellecm_core.study import Study
from cellecm_core.study.codes import CODE, ROI, SUBJECT, Codes

WITHHELD = "[withheld]"
# Whose words a text is: a figure's, the input check's, or the user's.
Origin = Literal["figure", "note", "typed"]

_RUN = re.compile(r"[^\W\d_]+|\d+")
_CODE = re.compile(f"({CODE}|{re.escape(WITHHELD)})")
_FEWEST_TELLING, _UNMISTAKABLE = 5, 6
_INTRODUCED = re.compile(
    r"(?<![^\W_])(roi|subject|subj|patient|pat|pt|mouse|animal|case|donor|sample|core|id)s?"
    r"[ .#:_-]{0,2}$",
    re.IGNORECASE,
)
_COUNTED = re.compile(r" ?(%|µm|px)| (of|more|\w+ )?(ROI|cell|row|subject|patient|value|column|of)")
_FILE = re.compile(
    r"(?:[^\s,;'\"()]|,(?=\S))+"  # inForm names its files such as S1_[1216,3416].
    r"\.(tiff?|qptiff|btf|mcd|csv|tsv|txt|gz|parquet|xls[xm]?|h5ad|geojson|zarr)\b"
    r"(/[\w./-]*\w)?",  # What a store holds is named as freely as a file.
    re.IGNORECASE,
)
_USUAL_FILE = re.compile(r"(cells|samples|panel|images)\.\w+")


class NameCoder:
    """A name is found in any letter case and, unless it is short, with any punctuation.

    A name such as 12, B or CD4 also means other things. Figures code it where they take it from
    `Style`; in text it is coded after a word such as "patient", and else left for the user to see.
    """

    def __init__(self, study: Study, codes: Codes) -> None:
        self.codes = codes
        self.by_name = _aliases(study, codes) | codes.given[SUBJECT] | codes.given[ROI]
        words = (word for label in (*study.cell_types, *study.channels) for word in label.split())
        self._other_words = {word.casefold() for word in words if len(word) < _FEWEST_TELLING}
        self._by_runs: dict[tuple[str, ...], list[str]] = {}
        for name in self.by_name:
            for spelling in {name, html.escape(name, quote=False)}:
                self._by_runs.setdefault(_runs(spelling), []).append(name)
        self._lengths = sorted(set(map(len, self._by_runs)) - {0}, reverse=True)
        self._starts = {runs[0] for runs in self._by_runs if runs}
        self._by_start: dict[str, list[str]] = {}
        for name in sorted(self.by_name, key=len, reverse=True):
            if len(name) >= _UNMISTAKABLE and not name.isalpha() and re.search(r"[^\W\d_]", name):
                self._by_start.setdefault(name[:_UNMISTAKABLE].lower(), []).append(name)
        self._done: dict[tuple[str, Origin], str] = {}

    def __call__(self, text: str, origin: Origin = "figure") -> str:
        if text in self.by_name and self.is_telling(text):
            return self.by_name[text]
        if (text, origin) not in self._done:
            parts = _CODE.split(_FILE.sub(_file_name, text) if origin == "note" else text)
            parts[::2] = [self._coded(part, origin) for part in parts[::2]]
            parts = _CODE.split("".join(parts))
            parts[::2] = map(self._inside_words, parts[::2])
            self._done[text, origin] = "".join(parts)
        return self._done[text, origin]

    def is_telling(self, name: str) -> bool:
        """Whether it can only be a name, wherever it stands."""
        bare = "".join(_runs(name))
        if bare.isdigit():
            return len(bare) >= _FEWEST_TELLING and not re.fullmatch(r"\d+[.,]\d+", name)
        return (len(bare) > 2 or not bare.isalpha()) and name.casefold() not in self._other_words

    def passed(self) -> Iterable[str]:
        """Every text as it came out."""
        return self._done.values()

    def _inside_words(self, text: str) -> str:
        """A long name of letters and digits is one even in the middle of a word."""
        for start in range(len(text) - _UNMISTAKABLE + 1):
            for name in self._by_start.get(text[start : start + _UNMISTAKABLE].lower(), ()):
                found, rest = text[start : start + len(name)], text[start + len(name) :]
                if found.lower() == name.lower() and not re.match(r"[.,]?\d", rest):
                    return f"{text[:start]} {self.by_name[name]} {self._inside_words(rest)}".strip()
        return text

    def _coded(self, text: str, origin: Origin) -> str:
        runs = list(_RUN.finditer(text))
        keys, pieces, done, at = [run[0].casefold() for run in runs], [], 0, 0
        while at < len(runs):
            for length in self._lengths if keys[at] in self._starts else ():
                names = self._by_runs.get(tuple(keys[at : at + length]))
                if not names or at + length > len(runs):
                    continue
                start, end = runs[at].start(), runs[at + length - 1].end()
                if code := self._code(names, text[:start], text[start:end], text[end:], origin):
                    gap = " " * text[start - 1 : start].isalnum()
                    pieces += [text[done:start], gap, code]
                    done, at = end, at + length - 1
                    break
            at += 1
        return "".join([*pieces, text[done:]])

    def _code(self, names: list[str], before: str, found: str, after: str, origin: Origin) -> str:
        """The code where `found`, between those texts, is one of the names; else ""."""
        before, bare = before[-12:], "".join(_runs(found))
        spelled = [name for name in names if html.unescape(found).casefold() in name.casefold()]
        is_long = len(bare) >= _FEWEST_TELLING and not bare.isdigit()
        introduced = _INTRODUCED.search(before)
        if not is_long:
            is_glued = (before[-1:].isalnum() and not introduced) or after[:1].isalnum()
            in_number = re.search(r"(\d[.,]|ECM-)$", before) and found[0].isdigit()
            in_number = in_number or (re.match(r"[.,]\d", after) and found[-1].isdigit())
            if not spelled or in_number or (is_glued and len(bare) < _FEWEST_TELLING):
                return ""
        name = found if found in names else (spelled or names)[0]
        if not self.is_telling(name):
            # In a figure, "patient 12" may well be the end of "median per patient 12".
            is_named = introduced and origin != "figure" and (found == name or origin == "typed")
            is_doubtful = origin == "note" and found == name and not _COUNTED.match(after)
            if not (is_named and (bare.isdigit() or found == name)):
                return WITHHELD if is_doubtful else ""
            kind = ROI if introduced and introduced[1].lower() in ("roi", "core") else SUBJECT
            return self.codes.given[kind].get(name) or self.by_name[name]
        is_clear = found in names or len({self.by_name[one] for one in spelled or names}) == 1
        return self.by_name[name] if is_clear else WITHHELD


def _runs(text: str) -> tuple[str, ...]:
    return tuple(run.casefold() for run in _RUN.findall(text))


def _file_name(match: re.Match[str]) -> str:
    return match[0] if _USUAL_FILE.fullmatch(match[0]) else f"a .{match[1]} file"


def _aliases(study: Study, codes: Codes) -> dict[str, str]:
    """A column in which no two subjects share a value, such as a surname, names them as well."""
    aliases: dict[str, str] = {}
    for column in study.samples.columns.drop(["subject", "pixel_size_um"], errors="ignore"):
        values = study.samples[column]
        worded = values.str.contains(r"[^\W\d_]") | values.str.fullmatch(r"\d{6,}")
        owners = study.samples["subject"][worded].groupby(values[worded]).agg(set)
        if len(owners) >= _FEWEST_TELLING and all(len(own) == 1 for own in owners):
            aliases |= {value: codes.of(SUBJECT, min(own)) for value, own in owners.items()}
    return aliases
