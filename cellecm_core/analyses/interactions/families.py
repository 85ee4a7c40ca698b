"""Contacts and mixing in the feature table: their step, their words and their picture."""

from collections.abc import Callable, Sequence

from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.interactions.contacts import PAIR, count_contacts
from cellecm_core.analyses.interactions.figures import contact_view
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.study import ECM_LABEL, Study

_UNIT = "× chance"


@step(version=1, needs=(count_contacts,), on_disk=False)
def pair_features(study: Study, settings: GraphSettings) -> Features:
    return count_contacts(study, settings).features


def _topics(labels: Sequence[str]) -> tuple[str, ...]:
    """A cell that meets other matrix has moved; the matrix has not."""
    cells = [label for label in labels if not ECM_LABEL.match(label)]
    return tuple(f"place of {label}" for label in cells or labels)


def _read_contact(key: Key, name: Callable[[str], str]) -> Reading:
    a, b = (key[end] for end in PAIR)
    between = f"of {name(a)} with its own kind" if a == b else f"between {name(a)} and {name(b)}"
    return Reading(f"contact {between}", _UNIT, _topics([a, b]))


def _read_mixing(key: Key, name: Callable[[str], str]) -> Reading:
    a, b = (key[end].split(" + ") for end in PAIR)
    topics = _topics([key[end] for end in PAIR]), _topics(a + b)
    sides = (" + ".join(map(name, side)) for side in (a, b))
    return Reading("the mixing of {} with {}".format(*sides), _UNIT, *topics)


def _draw(key: Key, style: Style, settings: Settings, rois: Sequence[str]) -> TissueView:
    own = GraphSettings.of(settings)
    members = count_contacts(style.study, own).members
    return contact_view(style, own, members, (key["from_label"], key["to_label"]), rois)


PAIR_FAMILIES = (
    Family("contact", "Contacts", _read_contact, _draw),
    Family("mixing", "Mixing", _read_mixing, _draw),
)
