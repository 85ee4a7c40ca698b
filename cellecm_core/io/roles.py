"""Which column plays which role, from the names that pipelines and people give them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.study.names import simple

NONE = "none"
ROW_NAMES = "row name"

SUBJECT_WORDS = "subject|patient|mouse|animal|donor|participant|case"
FURTHER_SUBJECT_WORDS = "rat|mice|pig|rabbit|monkey|macaque|individual|volunteer|person"

_MICRONS = "(um|microns?|micromet(er|re)s?)"


def _position(axis: str, array_axis: int) -> tuple[str, ...]:
    centre = "(centroid|cent(er|re)|pos(ition)?|coord(inate)?|location(center)?)"
    usual = f"(cell)?({centre}{axis}|{axis}{centre})"
    return (
        *(f"{axis}{_MICRONS}", f"{axis}(px|pixels?)?", f"centroid{array_axis}"),
        *(f"{usual}{_MICRONS}", f"{usual}(px|pixels?)?", f"areashapecenter{axis}"),
        *(f"{axis}{axis}|cell{axis}|{axis}int", f"(spatial|boxcentre){axis}"),
    )


# Patterns for `simple` names, the likeliest first. Finer units of tissue come before coarser.
_PATTERNS = {
    "roi": (
        *("roi(id|name)?", "fov(id|name)?", "annotationid", "samplextileytile"),
        *("image(id|name|nb)?", "imagelocation", "imagenumber", "core(id|name)?", "samplename"),
        *("libraryid", "sample(id)?", "filename", "field(id)?", "region(id)?", "slide(id)?"),
    ),
    "cell_id": (
        *("cell(id|label|number|index)", "object(id|number)?|instanceid|masklabel", "label", "id"),
    ),
    "x": _position("x", 1),
    "y": _position("y", 0),
    "cell_type": (
        *("celltypes?", "cellmetacluster", "(cell)?phenotypes?", "classification|class"),
        *("imagingphenotypeclusterid", "type"),
    ),
    "subject": (
        *(f"{word}(id|no|nr|number|name|code)?" for word in SUBJECT_WORDS.split("|")),
        "pid|ptid",
        f"({FURTHER_SUBJECT_WORDS})(id|no|nr|number|name|code)?",
    ),
    "pixel_size_um": (f"(pixelsize|resolution){_MICRONS}|pixelsize|mpp|{_MICRONS}perpixel",),
    "marker": (
        "name",
        "marker(name)?|target|antigen|antibody",
        "(channel)?label",
        "channel(name)?",
    ),
}
_COMPILED = {role: [re.compile(one) for one in many] for role, many in _PATTERNS.items()}
_AXIS = str.maketrans("yY0", "xX1")
_USER_ROLES = (
    *("roi", "cell_id", "x", "y", "x_um", "y_um", "x_px", "y_px"),
    *("cell_type", "subject", "sample_roi"),
)
_ALIASES = {"patient": "subject", "mouse": "subject", "id": "cell_id", "label": "cell_id"}


def candidates(role: str, columns: Iterable[str]) -> list[str]:
    """The columns whose names suggest the role, the likeliest first."""
    names = [(simple(column), column) for column in columns]
    return [
        column for pattern in _COMPILED[role] for name, column in names if pattern.fullmatch(name)
    ]


def propose(role: str, columns: Iterable[str]) -> str | None:
    return next(iter(candidates(role, columns)), None)


def position_columns(columns: Iterable[str]) -> dict[str, str]:
    """x and y as a pair, named alike: a lone `X` is only R's row numbers."""
    columns = list(columns)
    pairs = ((x, y) for x in candidates("x", columns) for y in candidates("y", columns))
    twins = ({"x": x, "y": y} for x, y in pairs if x.translate(_AXIS) == y.translate(_AXIS))
    return next(twins, {})


def known_roles(columns: Sequence[str]) -> int:
    """How many roles these names fill: the header of a table fills more than its title."""
    return sum(propose(role, columns) is not None for role in _COMPILED)


def in_microns(column: str) -> bool:
    return bool(re.search(f"{_MICRONS}$", simple(column)))


def given_roles(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's `--column` pairs under the roles' own names; "" stands for no column."""
    spellings = {simple(role): role for role in _USER_ROLES} | _ALIASES
    given: dict[str, str] = {}
    for role, name in columns.items():
        if simple(role) not in spellings:
            raise InputError(f"--column knows no role '{role}'. Use {listing(_USER_ROLES, 20)}.")
        # A later pair for an axis replaces an earlier one, in whichever unit.
        given = {
            old: it for old, it in given.items() if old[0] not in "xy" or old[0] != simple(role)[0]
        }
        given[spellings[simple(role)]] = "" if name.strip().casefold() == NONE else name.strip()
    return given
