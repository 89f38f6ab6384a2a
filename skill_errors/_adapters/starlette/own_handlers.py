"""The application's own exception handlers, whose responses the envelope may replace."""

import sys
from collections.abc import Callable
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from skill_errors._adapters.asgi import (
    App,
    Receive,
    ResponderOf,
    Scope,
    Send,
    is_failure,
    send_rendered,
    server_drops_crash,
)
from skill_errors._core.handlers import respond_despite
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder

from .handlers import is_stock, respond_to_cause

CRASH_KEYS = (500, Exception)  # Starlette calls the handler of either last of all, for a crash
_PACKAGES = ("starlette", "fastapi")
_BROAD_CLASSES = ("HTTPException", "RequestValidationError")


def broad_handlers(app: Starlette) -> list[object]:
    """Return the application's handlers for all HTTP errors, validation errors or crashes."""
    return [
        handler
        for key, handler in _own_handlers(app).items()
        if key in CRASH_KEYS or (_is_frameworks(key) and key.__name__ in _BROAD_CLASSES)
    ]


def wrap_own_handlers(app: Starlette, responder_of: ResponderOf) -> dict[Any, Any]:
    """Return a handler to use in place of each of the application's, but that for crashes."""
    return {
        key: partial(_handle, responder_of, HTTPException if isinstance(key, int) else key, handler)
        for key, handler in _own_handlers(app).items()
        if key not in CRASH_KEYS
    }


def crash_handler(
    app: Starlette, responder_of: ResponderOf, for_own_response: Callable[[Scope, Send], Send]
) -> Any:
    """Return the handler for crashes, which calls the application's own if there is one."""
    own = None
    for key, handler in app.exception_handlers.items():
        if key in CRASH_KEYS:
            own = handler  # the last one counts

    async def send_envelope(scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette calls a handler's response only if no other response has begun."""
        exc: Any = sys.exception()  # a response that held it would make a cycle
        answer = partial(responder_of(scope).answer, traceback=server_drops_crash(scope))
        if exc and is_failure(exc) and (rendered := answer(exc, scope)):
            await send_rendered(rendered, scope, for_own_response(scope, send))
        else:
            await PlainTextResponse("Internal Server Error", 500)(scope, receive, send)

    async def handle(request: HTTPConnection, exc: Exception) -> Any:
        if own is None:
            return send_envelope
        responder = responder_of(request.scope)
        precedence = responder.precedence(exc, request.scope, Exception, is_frameworks=False)
        if not (precedence.replace_response and is_failure(exc)):
            return await _call(own, request, exc)
        try:
            return _in_place_of(await _call(own, request, exc), send_envelope)
        except Exception as raised:
            return respond_despite(raised, exc, lambda _: send_envelope)

    return handle


async def _handle(
    responder_of: ResponderOf,
    handled: type[Exception],
    handler: Any,
    connection: HTTPConnection,
    exc: Exception,
) -> Any:
    scope = connection.scope
    responder = responder_of(scope)
    precedence = responder.precedence(exc, scope, handled, is_frameworks=_is_frameworks(handled))
    is_http = scope["type"] == "http"
    if precedence.envelope_first and is_http and (envelope := _envelope(responder, scope, exc)):
        return envelope
    if not (precedence.replace_response and is_failure(exc)):
        return await _call(handler, connection, exc)
    try:
        response = await _call(handler, connection, exc)
    except Exception as raised:
        # A websocket's error goes to a guard, which knows whether it is accepted yet.
        respond = partial(_envelope, responder, scope)
        if is_http and (envelope := respond_despite(raised, exc, respond)):
            return envelope
        raise
    if response is None and not is_http:  # the handler has dealt with the websocket itself
        return None
    if envelope := _envelope(responder, scope, exc):
        return _in_place_of(response, envelope)
    if isinstance(exc, HTTPException) and exc.status_code < 400:
        return response
    # The handler has kept this crash from the server, which would have printed it.
    return _in_place_of(response, _as_response(responder.crash(exc, scope, traceback=True)))


async def _call(handler: Any, connection: HTTPConnection, exc: Exception) -> Any:
    """Call a handler as Starlette does, which is in a thread unless it is async."""
    if iscoroutinefunction(handler):
        return await handler(connection, exc)
    response = await run_in_threadpool(handler, connection, exc)
    return await response if isawaitable(response) else response  # an object's async `__call__`


def _envelope(responder: Responder, scope: Scope, exc: Exception) -> App | None:
    rendered = respond_to_cause(responder, exc, scope) or responder.respond(exc, scope)
    return _as_response(rendered) if rendered else None


def _as_response(rendered: Rendered) -> App:
    return lambda scope, _, send: send_rendered(rendered, scope, send)


def _in_place_of(response: object, envelope: App) -> App:
    """Return `envelope`, with the background task of `response`, which may report the failure."""
    if (background := getattr(response, "background", None)) is None:
        return envelope

    async def send_then_run(scope: Scope, receive: Receive, send: Send) -> None:
        await envelope(scope, receive, send)
        await background()

    return send_then_run


def _own_handlers(app: Starlette) -> dict[Any, Any]:
    return {
        key: handler for key, handler in app.exception_handlers.items() if not is_stock(handler)
    }


def _is_frameworks(key: object) -> bool:
    return isinstance(key, type) and key.__module__.partition(".")[0] in _PACKAGES
