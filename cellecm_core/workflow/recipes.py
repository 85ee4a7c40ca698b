"""Settings written out as a command line and as a Python script."""

import os
import shlex
import subprocess
from pathlib import Path

from cellecm_core.workflow.flags import flag_words
from cellecm_core.workflow.settings import Settings


def command_line(command: str, data: Path, settings: Settings) -> str:
    words = ["cellecm", command, str(data), "--out", f"{command}-results", *flag_words(settings)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def python_script(function: str, data: Path, settings: Settings, **more: object) -> str:
    values = more | settings.changed()
    arguments = "".join(f", {name}={value!r}" for name, value in values.items())
    return (
        f"from cellecm_core import {', '.join(sorted([function, 'load_study']))}\n\n"
        f"study = load_study({str(data)!r})\n"
        f"result = {function}(study{arguments})\n"
    )
