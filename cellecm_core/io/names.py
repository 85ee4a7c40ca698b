"""Matching names that people and programs spell in different ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

import numpy as np
import pandas as pd

_IMAGE_SUFFIX = re.compile(
    r"(\.ome)?\.(tiff?|qptiff|btf|im3|svs|czi|ndpi|vsi|png|jpe?g)$", re.IGNORECASE
)


def tidy(text: str) -> str:
    """Single plain spaces, and accents in one form: macOS stores é as two characters."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def simple(name: str) -> str:
    """Letters and digits only, so that `Centroid X µm` and R's `Centroid.X.um` are one name."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold().replace("\u03bc", "u"))


def image_stem(name: str) -> str:
    """An image's file name or path, from any system, as an ROI name. Other text is unchanged."""
    stem, is_file = _IMAGE_SUFFIX.subn("", name := tidy(name))
    return re.split(r"[\\/]", stem)[-1] if is_file else name


def matched(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name that each name stands for, where there is no doubt.

    Letter case, punctuation and the zeros that spreadsheets drop or add may differ.
    """
    names, known = set(names), set(known)
    found = {name: name for name in names & known}
    spellings: list[Callable[[str], Hashable]] = [lambda name: image_stem(name).casefold(), _tokens]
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


def usual_spellings(labels: pd.Series) -> dict[str, str]:
    """For labels that differ only in letter case, the commonest spelling.

    Short words are left alone: AA, Aa and aa are three genotypes.
    """
    usual: dict[str, str] = {}
    names = [name for name, count in labels.value_counts().items() if count]
    spellings = {name: usual.setdefault(name.casefold(), name) for name in names}
    return {
        name: spelling
        for name, spelling in spellings.items()
        if name != spelling and (len(name) > 2 or not name.isalpha())
    }


def _as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _tokens(name: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W\d_]+|\d+", image_stem(name).casefold().removesuffix(".0"))
    return tuple(word.lstrip("0") for word in words)
