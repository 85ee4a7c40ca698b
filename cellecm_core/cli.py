"""The `cellecm` command: one for each analysis that declares it, and those in `commands`."""

import argparse
import codecs
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cellecm_core import __version__
from cellecm_core.analyses import registry
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.memory import OUT_OF_MEMORY

# Each is the `COMMAND` of the module of its name.
_OTHERS = {
    "dashboard": "Open the dashboard in the browser (the default).",
    "check": "Read and check the data, and write them as read.",
    "report": "Write report.html. --target adds classification, and --time with --event survival.",
    "export": "Export the graphs as h5ad, GraphML or PyG data.",
    "runs": "List the stored runs of a saved study.",
    "simulate": "Write a synthetic cohort in the plain folder layout.",
    "pack": "Pack a saved study with its files, results and models into one file.",
    "unpack": "Add a packed study to your workspace.",
    "serve": "Serve the dashboard to a lab, with a login and a data root.",
    "prepare": "Compile ahead, so that no page is slow on its first visit.",
}


def build_parser(chosen: str = "") -> argparse.ArgumentParser:
    """Only the `chosen` command is imported, and has its options."""
    parser = argparse.ArgumentParser(
        prog="cellecm", description="Cell-ECM graphs. With no command, opens the dashboard."
    )
    parser.add_argument("--version", action="version", version=f"cellecm {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    declared = {name: entry.command for name, entry in registry.ENTRIES.items() if entry.command}
    for name, summary in (declared | _OTHERS).items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if name == chosen:
            command = _command(name)
            command.add_arguments(subparser)
            subparser.set_defaults(command=command, command_name=name)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("cellecm", _plain_letters)
        sys.stdout.reconfigure(errors="cellecm")
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("--") and words[0] not in ("--help", "--version")):
        words.insert(0, "dashboard")
    arguments = build_parser(words[0]).parse_args(words)
    try:
        arguments.command.execute(arguments)
    except (InputError, OSError) as error:
        print(f"cellecm: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"cellecm: {OUT_OF_MEMORY}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _plain_letters(error: Any) -> tuple[str, int]:
    """Windows writes redirected output in the system's code page, which may lack even µ."""
    lacking = error.object[error.start : error.end].translate(str.maketrans("µ²×–−", "u2x--"))
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def _command(name: str) -> Any:
    if name in _OTHERS:
        return import_module(f"cellecm_core.commands.{name}").COMMAND
    from cellecm_core.commands.analysis import DeclaredCommand

    return DeclaredCommand.of(registry.analysis(name))
