"""Frozen, validated settings. Sliders, flags and settings files all derive from these fields."""

import inspect
from collections.abc import Mapping
from copy import copy
from functools import cache, reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from cellecm_core.engine.errors import InputError


def setting(
    default: Any,
    title: str,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
    unit: str = "",
    flag: str = "",
    metavar: str = "",
    repeated: bool = False,
    before: Any = None,
) -> Any:
    """Declares a field. `flag` is needed only where it is not the name less its `_um`.

    repeated: the flag is given once for each item, as the items hold commas themselves.
    before: for a setting that is newer than some stored runs and models, what they were made with.
    """
    hints: dict[str, Any] = {"step": step, "unit": unit, "flag": flag, "metavar": metavar}
    hints |= {"repeated": repeated, "before": before}
    return Field(default, title=title, description=help, ge=low, le=high, json_schema_extra=hints)


class Leaf(NamedTuple):
    """One setting. `id` is `section.name`: the same wherever it is nested, and when stored."""

    id: str
    field: FieldInfo
    path: tuple[str, ...]


class Settings(BaseModel):
    """An analysis's own settings, and as nested fields those of the analyses that it builds on.

    They are made from flat keywords, as in `NicheSettings(k=5, n_edge=7)`, and listed flat.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    section: ClassVar[str] = ""

    def __init__(self, **values: Any) -> None:
        model, known = type(self), leaves(type(self))
        if unknown := [name for name in values if name not in known]:
            raise InputError(
                f"There is no setting '{unknown[0]}'. The settings are {', '.join(known)}."
            )
        by_id = {known[name].id: value for name, value in values.items()}
        own = {name: value for name, value in values.items() if name in model.model_fields}
        parts = {name: part.from_ids(by_id) for name, part in _parts(model).items()}
        try:
            super().__init__(**own, **parts)
        except ValidationError as error:
            raise InputError(_explain(model, error)) from None

    @classmethod
    def of(cls, other: "Settings | None" = None, **changes: Any) -> Self:
        """These settings, taking what they share with `other`, and then `changes`."""
        if type(other) is cls and not changes:
            return other
        return cls.from_ids(other.by_id() if other else {}, **changes)

    @classmethod
    def from_ids(cls, values: Mapping[str, Any], /, **changes: Any) -> Self:
        shared = {name: values[leaf.id] for name, leaf in leaves(cls).items() if leaf.id in values}
        return cls(**shared | changes)

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """From the `as_json` of a run or model, which an earlier release may have stored."""
        older = {name: hint(leaf.field, "before") for name, leaf in leaves(cls).items()}
        known = {name: value for name, value in values.items() if name in older}
        return cls(**{name: value for name, value in older.items() if value is not None} | known)

    @classmethod
    def shared(cls, name: str) -> Any:
        """Declares, in other settings, a field that is this very setting."""
        leaf = leaves(cls)[name]
        field = copy(leaf.field)
        field.json_schema_extra = {**cast(dict, field.json_schema_extra), "id": leaf.id}
        return field

    def but(self, **changes: Any) -> Self:
        return self.of(self, **changes)

    def flat(self) -> dict[str, Any]:
        return {name: reduce(getattr, leaf.path, self) for name, leaf in leaves(type(self)).items()}

    def by_id(self) -> dict[str, Any]:
        return {leaves(type(self))[name].id: value for name, value in self.flat().items()}

    def as_json(self) -> dict[str, Any]:
        return to_jsonable_python(self.flat())

    def changed(self) -> dict[str, Any]:
        """The values that differ from the defaults, as JSON."""
        known = leaves(type(self))
        return to_jsonable_python(
            {
                name: value
                for name, value in self.flat().items()
                if value != known[name].field.default
            }
        )

    if not TYPE_CHECKING:  # Users read settings flat; our own code names the nested part.

        def __getattr__(self, name: str) -> Any:
            if leaf := leaves(type(self)).get(name):
                return reduce(object.__getattribute__, leaf.path, self)
            return super().__getattr__(name)


def leaves(model: type[Settings]) -> dict[str, Leaf]:
    """Every setting by its flat name. A model's own name hides the same one further in."""
    return _leaves(model)


@cache
def _leaves(model: type[Settings]) -> dict[str, Leaf]:
    found: dict[str, Leaf] = {}
    for name, field in model.model_fields.items():
        if part := _parts(model).get(name):
            inner = {n: leaf._replace(path=(name, *leaf.path)) for n, leaf in leaves(part).items()}
            found |= {n: leaf for n, leaf in inner.items() if n not in found}
        else:
            owner: Any = next(one for one in model.__mro__ if name in inspect.get_annotations(one))
            found[name] = Leaf(hint(field, "id") or f"{owner.section}.{name}", field, (name,))
    return found


@cache
def _parts(model: type[Settings]) -> dict[str, type[Settings]]:
    defaults = {name: field.default for name, field in model.model_fields.items()}
    return {name: type(one) for name, one in defaults.items() if isinstance(one, Settings)}


def hint(field: FieldInfo, name: str) -> Any:
    """One of `setting`'s keywords."""
    return field.json_schema_extra.get(name) if isinstance(field.json_schema_extra, dict) else None


def limits(field: FieldInfo) -> tuple[Any, Any]:
    """A numeric field's (lowest, highest) value; None where it has none."""
    low, high = (
        next((getattr(rule, bound) for rule in field.metadata if hasattr(rule, bound)), None)
        for bound in ("ge", "le")
    )
    return low, high


def flag_of(model: type[Settings], name: str) -> str:
    own = hint(leaves(model)[name].field, "flag")
    return own or "--" + name.removesuffix("_um").replace("_", "-")


def differences(then: Settings, now: Settings) -> list[str]:
    """In words, each setting that `then` has otherwise than `now`."""
    known, other = leaves(type(then)), now.flat()
    return [
        f"{known[name].field.title} {value_text(value)} (now {value_text(other[name])})"
        for name, value in then.flat().items()
        if value != other.get(name, value)
    ]


def value_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key}={value_text(item)}" for key, item in value.items()]
    if isinstance(value, tuple | list):
        value = ", ".join(map(value_text, value))
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value) or "not set"


def _explain(model: type[Settings], error: ValidationError) -> str:
    problems = error.errors()
    reasons = [problem["msg"].removeprefix("Value error, ") for problem in problems]
    if not problems[0]["loc"]:
        return reasons[0]
    name = str(problems[0]["loc"][0])

    reason = "; or ".join(
        text[0].lower() + text[1:]
        for text, problem in zip(reasons, problems, strict=True)
        if problem["loc"][:1] == (name,)
    )
    title = model.model_fields[name].title
    return f"{title} ({flag_of(model, name)}) cannot be {problems[0]['input']!r}: {reason}."
