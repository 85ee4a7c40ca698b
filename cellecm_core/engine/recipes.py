"""Settings written out as a command line and as a Python script."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from cellecm_core.engine.flags import flag_words
from cellecm_core.engine.settings import Settings


def command_line(command: str, data: Path, *settings: Settings) -> str:
    flags = [word for own in settings for word in flag_words(own)]
    words = ["cellecm", command, str(data), "--out", f"{command}-results", *flags]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def python_script(
    function: str,
    data: Path,
    design: Settings,
    settings: Settings,
    others: Mapping[str, Settings] | None = None,
    **more: object,
) -> str:
    """`others` are further functions with their settings; `more` are arguments of the first."""
    others = others or {}
    lines = [
        f"from cellecm_core import {', '.join(sorted([function, *others, 'load_study']))}",
        "",
        f"study = {python_call('load_study', design.changed(), repr(str(data)))}",
        *(f"{name}_result = {python_call(name, own.changed())}" for name, own in others.items()),
        f"result = {python_call(function, more | settings.changed())}",
    ]
    return "\n".join(lines)


def python_call(function: str, values: Mapping[str, object], study: str = "study") -> str:
    return f"{function}({study}{''.join(f', {name}={value!r}' for name, value in values.items())})"
