"""Proposals made from names alone. The user sees each one and can overrule it."""

import re
from collections.abc import Iterable

from cellecm_core.study.names import spaced

_IMMUNE = re.compile(
    r"immune|lymphocyt|leu[ck]ocyt|myeloid|macro|mono|neutro|eosino|baso(phil)?s?\b|granulocyt"
    r"|dendrit|microgli|kupffer|langerhans|plasma(?! ?membrane)|(cytotoxic|helper|regulatory)"
    r"|\b(mast|macs?|m[12]|tams?|[cmp]?dcs?\d?|nkt?|ilcs?\d?|mdscs?|apcs?|pmns?|ctls?|tils?)\b"
    r"|\b([tb]|[tb]cells?|t?regs?|th\d*|tc|tfh|trm|tem|tcm|gdt)\b"
    r"|\b(cd(3|3e|4|8|8a|14|15|19|20|45|56|68|163|11b|11c)(t|tcells?)?|foxp3)\b"
)
_NOT_IMMUNE = re.compile(
    r"\bnon ?immune|epitheli|endotheli|fibro|stroma|\b(tumou?r|cancer)\b(?! (assoc|infilt))"
)
_NEGATIVE_MARKER = re.compile(r"\w+(-(?![a-z0-9])|\s?neg\b)")
_NUCLEAR = re.compile(r"dna|dapi|hoechst|histone|\bhh3|iridium|ir19[13]|19[13]ir")
_ECM = re.compile(
    r"collagen|\bcol ?([ivx]+|\d+(a\d)?)\b|laminin|\blam[abc]\d|fibronectin|\bfn1?\b"
    r"|elastin|\beln\b"
    r"|fibrinogen|fibrillin|fibulin|tenascin|\btnc\b|periostin|postn|versican|vcan|decorin|biglycan"
    r"|lumican|aggrecan|perlecan|nidogen|vitronectin|thrombospondin|osteopontin|hyaluron|\bhabp?\b"
    r"|heparan|chondroitin|\b(hs|cs|ecm)\b"
)
_USUAL_CONDITIONS = ("condition", "group", "treatment", "diagnosis")
_CONDITION = re.compile(rf"\b({'|'.join(_USUAL_CONDITIONS)}|genotype|arm|respon(se|der))\b")
# Whole words for the short ones: "platelets" and "sustained" name no batch.
_BATCH = re.compile(
    r"batch|\bstain|slide|(\brun|\bplate|^tma(?! (spot|core|pos)))(id|n[or]|number|date|\d+)?\b"
)
_BOOKKEEPING = re.compile(r"\b(tma|fold|split|replicate|rep|core|fov|cage|scanner|operator)\b")
_BESIDE_THE_QUESTION = re.compile(
    r"\b(sex|gender|age|event|censor(ed)?|dea(d|th)|vital)\b|^status$"
)


def suggest_immune_types(names: Iterable[str]) -> tuple[str, ...]:
    """The cell types whose names sound immune, in the order given."""
    return tuple(name for name in names if _sounds_immune(name))


def suggest_ecm_markers(names: Iterable[str]) -> tuple[str, ...]:
    """The channels that are named after a matrix molecule, in the order given."""
    return tuple(name for name in names if _ECM.search(spaced(name)))


def suggest_nuclear_markers(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if _NUCLEAR.search(spaced(name)))


def _sounds_immune(name: str) -> bool:
    words = spaced(_NEGATIVE_MARKER.sub(" ", name.casefold()))
    return bool(_IMMUNE.search(words)) and not _NOT_IMMUNE.search(words)


def sounds_like_batch(column: str) -> bool:
    return bool(_BATCH.search(spaced(column)))


def question_rank(column: str) -> int:
    """Lower for a column of the sample sheet that is likelier to be what a study compares."""
    words = spaced(column)
    if words in _USUAL_CONDITIONS:
        return 0
    if sounds_like_batch(column) or _BOOKKEEPING.search(words):
        return 4
    return 3 if _BESIDE_THE_QUESTION.search(words) else 1 if _CONDITION.search(words) else 2
