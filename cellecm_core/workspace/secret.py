"""The secrets by which a server knows its owner's browser, or the lab's proxy."""

import os
import secrets
from pathlib import Path

from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.places import home_folder

_SHORTEST = 32


def owner_secret() -> str:
    return kept_secret(home_folder() / "secret")


def proxy_secret_file() -> Path:
    return home_folder() / "proxy-secret"


def kept_secret(path: Path) -> str:
    """The same after a restart, so that bookmarks go on working, until the file is deleted."""
    secret = path.read_text(encoding="ascii", errors="ignore").strip() if path.exists() else ""
    is_exposed = bool(secret) and os.name == "posix" and _others_can_read(path)
    if len(secret) < _SHORTEST or is_exposed:
        secret = secrets.token_hex(24)
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(secret, encoding="ascii")
    return secret


def _others_can_read(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o044 and path.parent.stat().st_mode & 0o011)
