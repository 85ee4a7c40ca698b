"""Matching names that people and programs spell in different ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing

_IMAGE_SUFFIX = re.compile(
    r"(\.ome)?\.(tiff?|qptiff|btf|zarr|im3|svs|czi|ndpi|vsi|png|jpe?g)$", re.IGNORECASE
)


def tidy(text: str) -> str:
    """Single plain spaces, and accents in one form: macOS stores é as two characters."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def simple(name: str) -> str:
    """Letters and digits only, so that `Centroid X µm` and R's `Centroid.X.um` are one name."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold().replace("\u03bc", "u"))


def spaced(name: str) -> str:
    """Lower-case words with single spaces between them, for rules that look for whole words."""
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sort key that puts ROI 2 before ROI 10."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def caseless(text: str) -> str:
    """One key for `Treated` and `treated`. AA, Aa and aa are genotypes, and keep their case."""
    is_genotype = re.fullmatch(r"(?:([a-hj-z])\1){1,3}", text, re.IGNORECASE)
    return text if is_genotype else text.casefold()


def find_name(name: str, among: Iterable[str]) -> str | None:
    """The one of `among` that a typed name means, whatever its letter case and punctuation.

    None where there is no such name, or several are equally like it.
    """
    among = list(among)
    if name in among:
        return name
    for spelling in (_lowered, _bare):
        if alike := {one for one in among if spelling(one) == spelling(name)}:
            return alike.pop() if len(alike) == 1 else None
    return None


def known_name(name: str, among: Iterable[str], what: str) -> str:
    """`find_name`, or else an error that lists the choices. `what` is a noun, such as "niche"."""
    among = list(among)
    if (found := find_name(name, among)) is None:
        raise InputError(
            f"There is no {what} '{name}'. Choose from {listing(among, 30) or 'none'}."
        )
    return found


def _lowered(name: str) -> str:
    return tidy(name).casefold()


@lru_cache(maxsize=8192)
def _bare(name: str) -> tuple[str, ...]:
    # A sign, as in CD8+ or CD8-, says which cells are meant and is no separator.
    signs = re.findall(r"\+|(?<=\w)-(?![^\W_])", name)
    return simple(name), *signs


def image_stem(name: str) -> str:
    """An image's file name or path, from any system, as an ROI name. Other text is unchanged."""
    stem, is_file = _IMAGE_SUFFIX.subn("", name := tidy(name))
    return re.split(r"[\\/]", stem)[-1] if is_file else name


def without_series(name: str) -> str:
    """QuPath calls an image `A1.ome.tif - Image0`, after its file and its series."""
    file, dash, _ = name.partition(" - ")
    return file if dash and _IMAGE_SUFFIX.search(file) else name


def matched(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name that each name stands for, where there is no doubt.

    Letter case, punctuation and the zeros that spreadsheets drop or add may differ.
    """
    names, known = set(names), set(known)
    found = {name: name for name in names & known}
    spellings: list[Callable[[str], Hashable]] = [
        lambda name: image_stem(name).casefold(),
        _tokens,
        lambda name: _tokens(without_series(name)),
    ]
    for spelling in spellings:
        free, waiting = known - set(found.values()), names - set(found)
        targets = {spelling(name): name for name in free}
        uses = Counter(map(spelling, free)) + Counter(map(spelling, waiting))
        keys = {name: spelling(name) for name in waiting}
        found |= {n: targets[key] for n, key in keys.items() if key in targets and uses[key] == 2}
    return found


def distinct(names: Iterable[str]) -> list[str]:
    """Repeats become `DNA (2)`, `DNA (3)` and so on."""
    taken: dict[str, None] = {}
    for name in names:
        label, repeat = name, 1
        while label in taken:
            repeat += 1
            label = f"{name} ({repeat})"
        taken[label] = None
    return list(taken)


def relabelled(labels: pd.Series, rename: Callable[[str], str], blank: str = "") -> pd.Series:
    """Categorical text, renamed once per category. Labels may merge; "" becomes missing."""
    values = pd.Categorical(labels)
    names = [rename(_as_text(name)) or blank for name in values.categories]
    names.append(blank if labels.hasnans else "")
    codes, merged = pd.factorize(np.array([name or None for name in names], object))
    recoded = pd.Categorical.from_codes(codes.astype(np.int32)[values.codes], merged)
    return pd.Series(recoded, labels.index, name=labels.name)


def usual_spellings(labels: pd.Series, *, keep_short: bool = False) -> dict[str, str]:
    """For labels that differ only in letter case, the commonest spelling.

    keep_short: leaves words of one or two letters alone, as release 0.1.0 did.
    """
    usual: dict[str, str] = {}
    names = [name for name, count in labels.value_counts().items() if count]
    names = [name for name in names if not (keep_short and len(name) < 3 and name.isalpha())]
    spellings = {name: usual.setdefault(caseless(name), name) for name in names}
    return {name: spelling for name, spelling in spellings.items() if name != spelling}


def _as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _tokens(name: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W\d_]+|\d+", image_stem(name).casefold().removesuffix(".0"))
    return tuple(word.lstrip("0") for word in words)
