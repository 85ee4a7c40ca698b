"""Starting Streamlit on the app, from a checkout or an installed wheel."""

from pathlib import Path

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def app_folder() -> Path:
    """Where app.py and pages/ are."""
    package = Path(__file__).parents[1]
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent


def run_dashboard(options: dict[str, object]) -> None:
    """`options` are Streamlit's, by their names in config.toml."""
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
