"""Starting Streamlit on the app, from a checkout or an installed wheel."""

import os

from cellecm_core.commands.prepare import prepare_in_background
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import app_folder, home_folder
from cellecm_core.workspace.lab import LOOPBACK


def run_dashboard(options: dict[str, object]) -> None:
    """`options` are Streamlit's, by their names in config.toml."""
    if not os.access(home := home_folder(), os.W_OK):
        raise InputError(
            f"The dashboard keeps your studies in {home}, which cannot be written to. Set "
            "CELLECM_HOME to a folder of your own."
        )
    prepare_in_background()
    from streamlit import net_util
    from streamlit.web import cli

    # Streamlit asks an outside service for this machine's address when it meets an unknown origin.
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
    # As a flag, loopback also beats a STREAMLIT_SERVER_ADDRESS meant for some other app.
    options = {"server.address": LOOPBACK[0], **options}
    flags = [
        f"--{name}={item}"
        for name, value in options.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    cli.main(["run", str(app_folder() / "app.py"), *flags], prog_name="cellecm")
