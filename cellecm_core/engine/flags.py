"""Settings as command-line flags, and back."""

import argparse
from collections.abc import Container
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings, flag_of, hint, leaves


def add_flags(
    parser: argparse.ArgumentParser, model: type[Settings], title: str, skip: Container[str] = ()
) -> None:
    group = parser.add_argument_group(title)
    for name, (_, field, _) in leaves(model).items():
        if name in skip:
            continue
        unit = hint(field, "unit")
        shown = isinstance(field.default, str | int | float) and field.default != ""
        default = f" Default: {field.default}{f' {unit}' * (field.default != 'auto')}" * shown
        options: dict[str, Any] = {"help": f"{field.description}{default}".replace("%", "%%")}
        if field.annotation is bool:
            options["action"] = argparse.BooleanOptionalAction
        else:
            is_choice = get_origin(field.annotation) is Literal
            guess = "|".join(get_args(field.annotation)) if is_choice else "UM" if unit else "N"
            options["metavar"] = hint(field, "metavar") or guess
            repeated = hint(field, "repeated") or _container(field.annotation) is dict
            options["action"] = "append" if repeated else "store"
        group.add_argument(flag_of(model, name), dest=name, default=argparse.SUPPRESS, **options)


def given_values(arguments: argparse.Namespace, model: type[Settings]) -> dict[str, Any]:
    """The model's fields that were given as flags, with lists and mappings taken apart."""
    values = {name: value for name, value in vars(arguments).items() if name in leaves(model)}
    for name, value in values.items():
        field = leaves(model)[name].field
        container = _container(field.annotation)
        if container is tuple and not hint(field, "repeated"):
            values[name] = [part.strip() for part in value.split(",") if part.strip()]
        elif container is dict:
            if malformed := [pair for pair in value if "=" not in pair]:
                form = hint(field, "metavar")
                raise InputError(f"{flag_of(model, name)} takes {form}, not '{malformed[0]}'.")
            values[name] = dict(pair.split("=", 1) for pair in value)
    return values


def flag_words(settings: Settings) -> list[str]:
    """The flags that turn the defaults into these settings."""
    words = []
    for name, value in settings.changed().items():
        flag = flag_of(type(settings), name)
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
            continue
        if isinstance(value, dict):
            texts = [f"{key}={_joined(item)}" for key, item in value.items()]
        else:
            texts = (
                value if hint(leaves(type(settings))[name].field, "repeated") else [_joined(value)]
            )
        for text in texts:
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def _joined(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _container(annotation: Any) -> type | None:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return next((get_origin(one) for one in members if get_origin(one) in (tuple, dict)), None)
