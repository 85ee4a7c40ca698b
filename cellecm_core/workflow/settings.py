"""Frozen, validated settings. Sliders, flags and settings files all derive from these fields."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from cellecm_core.errors import InputError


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
) -> Any:
    """Declares a field. `flag` is needed only where it is not the name less its `_um`."""
    hints: dict[str, Any] = {"step": step, "unit": unit, "flag": flag, "metavar": metavar}
    return Field(default, title=title, description=help, ge=low, le=high, json_schema_extra=hints)


class Settings(BaseModel):
    """Later steps inherit the settings of earlier ones, so each result carries them all."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_explain(type(self), error)) from None

    @classmethod
    def of(cls, other: "Settings | None" = None, **changes: Any) -> Self:
        """These settings, taking what they share with `other`, and then `changes`."""
        shared = {name: value for name, value in other or () if name in cls.model_fields}
        return cls(**{**shared, **changes})

    def but(self, **changes: Any) -> Self:
        return self.of(self, **changes)

    def changed(self) -> dict[str, Any]:
        """The values that differ from the defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


def hint(field: FieldInfo, name: str) -> Any:
    """One of `setting`'s step, unit, flag and metavar."""
    return field.json_schema_extra.get(name) if isinstance(field.json_schema_extra, dict) else None


def limits(field: FieldInfo) -> tuple[Any, Any]:
    """A numeric field's (lowest, highest) value; None where it has none."""
    low, high = (
        next((getattr(rule, bound) for rule in field.metadata if hasattr(rule, bound)), None)
        for bound in ("ge", "le")
    )
    return low, high


def flag_of(model: type[Settings], name: str) -> str:
    own = hint(model.model_fields[name], "flag")
    return own or "--" + name.removesuffix("_um").replace("_", "-")


def _explain(model: type[Settings], error: ValidationError) -> str:
    problems = error.errors()
    reasons = [problem["msg"].removeprefix("Value error, ") for problem in problems]
    if not problems[0]["loc"]:
        return reasons[0]
    name = str(problems[0]["loc"][0])
    if name not in model.model_fields:
        return f"There is no setting '{name}'. The settings are {', '.join(model.model_fields)}."
    reason = "; or ".join(
        text[0].lower() + text[1:]
        for text, problem in zip(reasons, problems, strict=True)
        if problem["loc"][:1] == (name,)
    )
    title = model.model_fields[name].title
    return f"{title} ({flag_of(model, name)}) cannot be {problems[0]['input']!r}: {reason}."
