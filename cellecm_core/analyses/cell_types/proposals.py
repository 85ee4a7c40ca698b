"""A table of signatures, proposed from the names of a panel's markers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cellecm_core.study.names import spaced


class Signature(NamedTuple):
    """A cell fits if it has all the positive markers and none of the negative ones."""

    cell_type: str
    positive: tuple[str, ...]
    negative: tuple[str, ...] = ()


_KERATIN = r"pan ?c(k|yto\w*),pan ?keratin,(ck|krt) ?(8|18|19|7),ck,(cyto)?keratin(?! ?(5|14)\b)"
_JUNCTION = r"e ?cad\w*,cdh1,epcam"
# For each role, the markers that can play it, the best first. Instruments cut names short.
_ROLES = {
    "epithelial": rf"{_KERATIN},{_JUNCTION}",
    "junction": _JUNCTION,
    "basal": r"(ck|krt|(cyto)?keratin) ?(5|14),t?p63",
    "melanocytic": r"sox ?10,melan ?a,mart ?1",
    "at2": r"(pro ?)?sp ?c,sftpc",
    "immune": r"cd45,ptprc",
    "t": r"cd3(d|e\w*)?",
    "cd4": r"cd4",
    "cd8": r"cd8(a|alpha)?",
    "foxp3": r"fox ?p3",
    "b": r"cd20,cd19,cd79a,b220,cd45r",
    "plasma": r"cd138",
    "nk": r"nkp46,nk1 1,cd56",
    "macrophage": r"cd68,f4 ?80,iba ?1,cd163,cd206",
    "monocyte": r"cd14,ly ?6c",
    "dendritic": r"cd11c,cd1c",
    "neutrophil": r"mpo,cd66b,ly ?6g,cd15",
    "eosinophil": r"siglec ?[f8],epx",
    "mast": r"(mast )?tryptase,cd117,c ?kit",
    "endothelial": r"cd31,pecam ?1?,vwf,cd34",
    "lymphatic": r"lyve ?1,prox ?1",
    "muscle": r"(a|alpha|\u03b1)? ?sma,acta2",
    "stromal": r"vim\w*",
    "fibroblast": r"pdgfr ?(a|alpha),fap",
}
# A role with a question mark is used where the panel has it. Rows of one name are alternatives.
_TYPES = (
    ("Epithelial", "epithelial", "immune"),
    ("Epithelial", "junction", "immune"),
    ("Basal epithelial", "basal", "immune"),
    ("Myoepithelial", "muscle epithelial", "immune endothelial"),
    ("Melanocytic", "melanocytic", "immune"),
    ("AT2", "at2", "immune"),
    ("T cell", "t", "b"),
    ("CD4 T cell", "t cd4", "cd8"),
    ("CD8 T cell", "t? cd8", "b"),
    ("Regulatory T cell", "t? cd4? foxp3", "cd8"),
    ("B cell", "b", "t"),
    ("Plasma cell", "plasma", "epithelial t"),
    ("NK cell", "nk immune?", "t epithelial"),
    ("Macrophage", "macrophage", "t b"),
    ("Monocyte", "monocyte", "macrophage t b"),
    ("Dendritic cell", "dendritic", "macrophage t b"),
    ("Neutrophil", "neutrophil", "epithelial"),
    ("Eosinophil", "eosinophil", "macrophage"),
    ("Mast cell", "mast", "epithelial"),
    ("Other immune", "immune", "t b macrophage mast"),
    ("Endothelial", "endothelial", "immune epithelial"),
    ("Lymphatic endothelial", "lymphatic endothelial?", "immune epithelial"),
    ("Smooth muscle", "muscle", "immune epithelial endothelial"),
    ("Fibroblast", "stromal", "immune epithelial endothelial"),
    ("Fibroblast", "fibroblast", "immune epithelial endothelial"),
)


def propose_signatures(markers: Sequence[str]) -> list[Signature]:
    """The common types that these markers can tell; none where no name is known."""
    found = {role: name for role in _ROLES if (name := _playing(role, markers))}

    def names(roles: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(found[r.rstrip("?")] for r in roles if r.rstrip("?") in found))

    rows = (
        Signature(cell_type, own, tuple(n for n in names(negative.split()) if n not in own))
        for cell_type, positive, negative in _TYPES
        if all(role in found or role.endswith("?") for role in positive.split())
        and (own := names(positive.split()))
    )
    return list(dict.fromkeys(rows))


def _playing(role: str, markers: Sequence[str]) -> str:
    words = {name: spaced(name) for name in markers}
    for pattern in _ROLES[role].split(","):
        for name, text in words.items():
            if re.search(rf"\b({pattern})\b", text):
                return name
    return ""
