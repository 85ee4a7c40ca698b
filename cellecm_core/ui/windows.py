"""The route by which a viewer fetches what is in its window, without running the page again."""

import secrets
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from weakref import WeakValueDictionary

import streamlit as st
from pydantic import BaseModel, Field, ValidationError, field_validator
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.tiles import Bounds
from cellecm_core.plotting.pictures import Sight
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.plotting.tissue_payload import part_payload, sharp_payload, view_payload
from cellecm_core.ui import session
from cellecm_core.ui.gate import user_of
from cellecm_core.ui.login import signed_in_user

WINDOW_PATH = "/tissue-window"
# The pictures are compressed already; the second header keeps the server from trying again.
_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}
_Um = Annotated[float, Field(gt=-1e12, lt=1e12)]


@dataclass(eq=False)
class _Offer:
    """A view on one user's screen. `context` makes the cache that user's."""

    token: str
    view: TissueView
    user: str
    check_access: Callable[[], None]
    context: Context


class _Question(BaseModel):
    token: str
    kind: Literal["whole", "part", "sharp"]
    panel: Annotated[int, Field(ge=0)] = 0
    window: tuple[_Um, _Um, _Um, _Um] = (0, 0, 1, 1)
    px_per_um: Annotated[float, Field(gt=1e-9, lt=1e9)] = 1
    density: Annotated[float, Field(gt=0.01, lt=100)] = 1
    hidden: tuple[str, ...] = ()

    @field_validator("window")
    @classmethod
    def _has_an_area(cls, window: Bounds) -> Bounds:
        if window[0] >= window[2] or window[1] >= window[3]:
            raise ValueError("the window is empty")
        return window


# The tab's session holds each offer, so that it ends with the tab.
_offers: WeakValueDictionary[str, _Offer] = WeakValueDictionary()


def offer(view: TissueView, key: str) -> str:
    """The token with which this user's viewer can ask for windows of the view."""
    session.workspace()
    held = st.session_state.setdefault(session.OFFERS, {})
    # A viewer may still be asking while the page runs again, so the token stays.
    token = held[key].token if key in held else secrets.token_hex(16)
    own = _Offer(token, view, signed_in_user(), session.access_check(), copy_context())
    held[key] = _offers[token] = own
    return token


def whole_payload(view: TissueView) -> dict[str, Any]:
    panels = view_payload(view)
    return {"panels": panels, "digest": digest_of(panels)}


def _answer(own: _Offer, asked: _Question) -> Response:
    own.check_access()
    panel = own.view.panels[asked.panel]
    content: Any
    if asked.kind == "whole":
        content = whole_payload(own.view)
    elif asked.kind == "part":
        content = part_payload(panel, asked.window, asked.hidden)
    else:
        content = sharp_payload(panel, Sight(asked.window, asked.px_per_um, asked.density))
    return JSONResponse(content, headers=_HEADERS)


async def _window(request: Request) -> Response:
    try:
        asked = _Question.model_validate_json(await request.body())
    except ValidationError:
        return Response(status_code=400)
    own = _offers.get(asked.token)
    if own is None or own.user != user_of(request) or asked.panel >= len(own.view.panels):
        return Response(status_code=404)
    try:
        return await run_in_threadpool(own.context.copy().run, _answer, own, asked)
    except InputError as error:
        return PlainTextResponse(str(error), 422)


WINDOW_ROUTE = Route(WINDOW_PATH, _window, methods=["POST"])
