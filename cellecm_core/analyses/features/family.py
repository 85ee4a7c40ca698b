"""How the features of a family are put into words, and shown on the tissue."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView

# One row of `Features.keys`.
Key = Mapping[str, Any]


@dataclass(frozen=True)
class Reading:
    """phrase: names the measure, as in "the density of B cell", to go before "is".
    unit: follows a value. With "%", values are shares of 1.
    topics: what it tells of, such as "place of B cell". Findings that share a topic, and that
        rise and fall together over the subjects, fold under the strongest.
    follows: further topics under whose findings it may fold, but which never fold under it.
    """

    phrase: str
    unit: str = ""
    topics: tuple[str, ...] = ()
    follows: tuple[str, ...] = ()


@dataclass(frozen=True)
class Family:
    """name: as in the feature table. title: as users are shown it.
    read: takes a key and `Style.name`.
    draw: takes a key, the style, settings that hold those of the analysis, and ROIs. It gives a
        panel for each ROI, on one colour scale.
    """

    name: str
    title: str
    read: Callable[[Key, Callable[[str], str]], Reading]
    draw: Callable[[Key, Style, Any, Sequence[str]], TissueView]
