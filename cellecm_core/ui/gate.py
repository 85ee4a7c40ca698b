"""The gate in front of every route: pages, the websocket, pictures, downloads and uploads."""

import hashlib
import json
import secrets
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from cellecm_core.ui.login import user_named
from cellecm_core.workspace.lab import Lab
from cellecm_core.workspace.secret import kept_secret, owner_secret, proxy_secret_file

PROXY_HEADER = "X-CellECM-Secret"
_RETURN_COOKIE = "cellecm_return"
_LONGEST_COOKIE_S = 400 * 24 * 3600  # Browsers keep none for longer.
_PAGE = """<!doctype html><meta charset="utf-8"><title>CellECM</title>
<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">
<style>
body {{ font: 17px/1.55 system-ui, sans-serif; max-width: 34rem; margin: 18vh auto; padding: 1rem }}
a {{ padding: .6rem 1.4rem; border-radius: .5rem; background: #0e8a94; color: white;
  text-decoration: none; display: inline-block }}
</style><h1>CellECM</h1><p>{}</p>"""

# Each opens the dashboard once. A browser's command line, which others can list, gets no secret.
_tickets: set[str] = set()


def cookie_for(secret: str) -> tuple[str, str]:
    """Name and value. Cookies ignore ports, so the name tells workspaces apart."""
    digest = hashlib.sha256(secret.encode()).hexdigest()
    return f"cellecm_{digest[:8]}", digest[8:]


class Gate:
    """ASGI middleware. Each check returns its own answer, or None to let the request through."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.lab = app, Lab.current()

    @cached_property
    def secret(self) -> str:
        return kept_secret(proxy_secret_file()) if self.lab else owner_secret()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp | None = None
        if scope["type"] != "lifespan":
            check = self._owner if not self.lab else _oidc if self.lab.oidc else self._proxy
            answer = check(HTTPConnection(scope))
            if answer and scope["type"] == "websocket":
                answer = WebSocketClose(code=1008)
        await (answer or self.app)(scope, receive, send)

    def _owner(self, request: HTTPConnection) -> Response | None:
        name, value = cookie_for(self.secret)
        has_cookie = _same(request.cookies.get(name, ""), value)
        offered = request.query_params.get("secret")
        if offered and (_same(offered, self.secret) or _redeem(offered, request) or has_cookie):
            response = RedirectResponse(_address(request), 303)
            response.set_cookie(name, value, _LONGEST_COOKIE_S, httponly=True, samesite="lax")
            return response
        # A page on another port of this computer gets the cookie sent along with its requests.
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if has_cookie and (origin is None or urlsplit(origin).netloc == host):
            return None
        return _refusal(
            "This dashboard answers only to whoever started it. If that is you, open the whole "
            "address that <code>cellecm</code> printed in the terminal. This browser then "
            "remembers it."
        )

    def _proxy(self, request: HTTPConnection) -> Response | None:
        assert self.lab
        if not _same(request.headers.get(PROXY_HEADER, ""), self.secret):
            return _refusal(
                "You are not logged in. Open CellECM through your lab's login address. If you did, "
                f"tell its administrator that the proxy does not send the right {PROXY_HEADER}."
            )
        if not request.headers.get(self.lab.user_header, "").strip():
            return _refusal("You are not logged in: the proxy named no user.")
        return None


def user_of(request: HTTPConnection) -> str:
    """Who sent a request that the gate has let in, as `login.signed_in_user` would name them."""
    if (lab := Lab.current()) is None:
        return ""
    return user_named(
        _claims(request) if lab.oidc else {"email": request.headers.get(lab.user_header)}
    )


def _claims(request: HTTPConnection) -> dict[str, Any]:
    """From the signed cookie by which Streamlit itself recognises the user of a websocket."""
    from streamlit.web.server.starlette import starlette_websocket as streamlit_login

    name = streamlit_login.USER_COOKIE_NAME
    return json.loads(streamlit_login._get_signed_cookie_with_chunks(request.cookies, name) or "{}")


def _oidc(request: HTTPConnection) -> Response | None:
    from streamlit.user_info import generate_login_redirect_url

    path = request.scope["path"]
    if path in ("/auth/login", "/oauth2callback"):
        return None
    if path == "/auth/start":
        return RedirectResponse(generate_login_redirect_url("default"), 303)
    is_page = "text/html" in request.headers.get("accept", "")
    if not _claims(request):
        response = _refusal('<a href="/auth/start">Log in</a>')
        if is_page:
            response.set_cookie(_RETURN_COOKIE, quote(_address(request), ""), 3600, httponly=True)
        return response
    if is_page and (wanted := unquote(request.cookies.get(_RETURN_COOKIE, ""))):
        response = RedirectResponse("/" + wanted.lstrip("/\\\t\r\n "), 303)
        response.delete_cookie(_RETURN_COOKIE)
        return response
    return None


@asynccontextmanager
async def announce(app: object) -> AsyncIterator[None]:
    """Prints the address and opens it, once the server has its port."""
    lab, port = Lab.current(), st.get_option("server.port")
    host = st.get_option("server.address") or "127.0.0.1"
    address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    if lab is None:
        print(f"CellECM is at {address}?secret={owner_secret()}")
        print("Keep that address to yourself. Ctrl+C stops the dashboard.", flush=True)
        if not st.get_option("server.headless"):
            _tickets.add(ticket := secrets.token_hex(24))
            opened = [f"{address}?secret={ticket}"]
            threading.Thread(target=webbrowser.open, args=opened, daemon=True).start()
    else:
        print(f"CellECM listens at {address}", flush=True)
        if not lab.oidc:
            kept_secret(path := proxy_secret_file())
            print(f"The proxy must send the content of {path} as {PROXY_HEADER}.", flush=True)
    yield


def _redeem(ticket: str, request: HTTPConnection) -> bool:
    if ticket not in _tickets or _is_another_account(request):
        return False
    _tickets.remove(ticket)
    return True


def _is_another_account(request: HTTPConnection) -> bool:
    """Linux shows everyone's command lines, but also says whose socket is calling."""
    if not Path("/proc/net/tcp").exists():
        return False
    own_port, owners = request.scope["server"][1], set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for row in map(str.split, Path("/proc/net", table).read_text().splitlines()[1:]):
                ports = [int(end.rpartition(":")[2], 16) for end in row[1:3]]
                if request.client and ports == [request.client.port, own_port]:
                    owners.add(int(row[7]))
    # A forwarded address hides the socket. Root relays the connections of WSL and of containers.
    is_forwarded = "x-forwarded-for" in request.headers
    return is_forwarded or bool(owners - {0, Path("/proc/self").stat().st_uid})


def _same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(), secret.encode())


def _address(request: HTTPConnection) -> str:
    """Without the secret, and without the host, which a tunnel or proxy may have changed."""
    query = request.url.remove_query_params("secret").query
    return "/" + quote(request.scope["path"].lstrip("/")) + f"?{query}" * bool(query)


def _refusal(html: str) -> Response:
    return HTMLResponse(_PAGE.format(html), 403, {"Cache-Control": "no-store"})
