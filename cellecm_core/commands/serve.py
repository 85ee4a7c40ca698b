"""`cellecm serve`: the dashboard for a whole lab, behind a login."""

import argparse
import json
import tomllib
from importlib.util import find_spec
from pathlib import Path

from cellecm_core.commands.launcher import run_dashboard
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import cache_folder, home_folder
from cellecm_core.workspace.lab import LOOPBACK, Lab

_OIDC_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")


class Serve:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        login = parser.add_mutually_exclusive_group(required=True)
        login.add_argument("--oidc", metavar="FILE", type=Path, help="TOML with an [auth] table")
        login.add_argument(
            "--user-header", metavar="NAME", help="the header in which your proxy names the user"
        )
        parser.add_argument(
            "--data-root", metavar="DIR", type=Path, required=True, help="all that users may open"
        )
        parser.add_argument(
            "--host", metavar="NAME", required=True, help="the host name that users type"
        )
        parser.add_argument("--address", default=LOOPBACK[0], help="where to listen (OIDC only)")
        parser.add_argument("--port", type=int, default=8501)

    def execute(self, arguments: argparse.Namespace) -> None:
        options: dict[str, object] = {
            "server.address": arguments.address,
            "server.port": arguments.port,
            "server.headless": True,
            "server.allowedHosts": [arguments.host, *LOOPBACK[:2]],
            "browser.serverAddress": arguments.host,
            "client.showErrorDetails": "type",
        }
        if arguments.oidc:
            _check_oidc(arguments.oidc)
            options["secrets.files"] = [arguments.oidc.resolve()]
        elif arguments.address not in LOOPBACK:
            raise InputError(
                "The proxy's secret would cross the network as plain text, so --user-header "
                "listens on loopback only. Run the proxy on this machine, or use --oidc."
            )
        else:
            options["server.trustedUserHeaders"] = json.dumps({arguments.user_header: "email"})
        Lab(
            _checked_root(arguments.data_root), bool(arguments.oidc), arguments.user_header or ""
        ).activate()
        run_dashboard(options)


def _checked_root(folder: Path) -> Path:
    root = folder.resolve()
    if not root.is_dir():
        raise InputError(f"The data root {folder} is not a folder.")
    for private in (home_folder().resolve(), cache_folder().resolve()):
        if private.is_relative_to(root) or root.is_relative_to(private):
            raise InputError(
                f"The data root overlaps {private}, so users could read each other's work. Choose "
                "another data root, or set CELLECM_HOME to a folder outside it."
            )
    return root


def _check_oidc(path: Path) -> None:
    if not find_spec("authlib"):
        raise InputError('OIDC needs the server extra: pip install ".[server]".')
    try:
        auth = tomllib.loads(path.read_text(encoding="utf-8")).get("auth", {})
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}") from error
    if missing := [key for key in _OIDC_KEYS if not auth.get(key)]:
        raise InputError(f"The [auth] table of {path} lacks {', '.join(missing)}.")


COMMAND = Serve()
