"""Who uses a page, once `gate` has let the request in."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from cellecm_core.workspace.lab import LOOPBACK, Lab, user_name


def signed_in_user() -> str:
    """On a lab server, the user that the proxy or the identity provider vouches for; else ""."""
    return user_named(st.user) if Lab.current() else ""


def user_named(claims: Mapping[str, Any]) -> str:
    lab = Lab.current()
    if lab is None or (lab.oidc and not claims.get("is_logged_in")):
        return ""
    # Anyone can register someone else's address with a provider that does not check it.
    trusted = claims.get("email_verified") not in (False, "false")
    email = claims.get("email") if trusted else None
    return user_name(str(email)) if email else f"id:{claims['sub']}" if lab.oidc else ""


def admitted() -> bool:
    """Whether pages may run. If not, this has shown why."""
    lab = Lab.current()
    if lab is None:
        if st.get_option("server.address") in LOOPBACK:
            return True
        st.error("To serve other computers, start CellECM with `cellecm serve`: it adds a login.")
        return False
    if signed_in_user():
        return True
    st.error("You are not logged in. Open CellECM through your lab's login address.")
    return False
