"""The guards that go around each middleware of a Starlette application."""

import copy
from collections.abc import Awaitable, Collection
from types import MethodType
from typing import Any

from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware

from skill_errors._adapters.asgi import (
    App,
    Message,
    Receive,
    Scope,
    Send,
    recover,
    send_rendered,
    unmasked,
)
from skill_errors._core.errors import error_for
from skill_errors._core.responder import Responder

_BROKEN = "skill_errors.broken_stream"
_STOCK_413 = [(b"content-length", b"17"), (b"content-type", b"text/plain; charset=utf-8")]


class _Wire:
    """Remembers the last message that went through one `send`."""

    guard: "Guard"
    scope: Scope
    forward: Send
    last: Message = {"type": None}

    def send(self, message: Message) -> Awaitable[None]:
        self.last = message
        if message.get("status") == 413:
            self.forward = self.guard.instead_of_413(self.scope, message, self.forward)
        return self.forward(message)


class Guard:
    """Answers the known errors of one layer, so that the layers outside it see a response."""

    def __init__(self, app: App, responder: Responder, inner: "Guard | None") -> None:
        self.cors: Any = app if isinstance(app, CORSMiddleware) else inner and inner.cors
        self.crashes: Collection[str] = ()
        self._responder = responder
        self.guarded = self._around(
            _without_false_end(app) if isinstance(app, BaseHTTPMiddleware) else app
        )
        vars(self.guarded)["app"] = app  # other libraries walk the stack by this name

    def _around(self, app: App) -> App:
        # Every request pays for this, so it is a closure, and _Wire has no __init__ to call.
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            # Guards share a wire where the middleware between them passes `send` on untouched.
            wire = send.__self__ if type(send) is MethodType else None
            if type(wire) is not _Wire:
                wire = _Wire()
                wire.guard, wire.scope, wire.forward = self, scope, send
                send = wire.send
            try:
                return await app(scope, receive, send)
            except Exception as exc:
                failure = unmasked(exc)
                if await self._recover(failure, scope, wire):
                    return None
                if failure is exc:
                    raise
            raise failure

        return guarded

    async def _recover(self, exc: Exception, scope: Scope, wire: _Wire) -> bool:
        if wire.last["type"] == "http.response.start" or wire.last.get("more_body"):
            scope[_BROKEN] = True
        send = self.with_cors(scope, wire.send)
        return await recover(exc, scope, send, wire.last["type"], self._responder, self.crashes)

    def with_cors(self, scope: Scope, send: Send) -> Send:
        """Add the headers of a CORS middleware that is inside us, and never sees our response."""
        if self.cors is None or scope["type"] != "http":
            return send
        cors = copy.copy(self.cors)

        async def through_cors(message: Message) -> None:
            cors.app = lambda _scope, _receive, cors_send: cors_send(message)
            no_receive: Any = None
            await cors({**scope, "method": "GET"}, no_receive, send)  # not as a preflight

        return through_cors

    def instead_of_413(self, scope: Scope, start: Message, send: Send) -> Send:
        """Swap the plain text that Starlette's body limit sends without raising anything."""
        stock = "starlette.max_body_size" in scope and start.get("headers") == _STOCK_413
        if not (stock and self._responder.covers(scope)):
            return send

        async def swap(message: Message) -> None:
            if message is start:
                rendered = self._responder.render(error_for("CONTENT_TOO_LARGE", None))
                await send_rendered(rendered, scope, self.with_cors(scope, send))

        return swap


def _without_false_end(app: App) -> App:
    """BaseHTTPMiddleware ends a failed stream as if it were whole, and only then raises."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unless_false_end(message: Message) -> None:
            is_end = message.get("more_body") is False and not message.get("body")
            if not (is_end and _BROKEN in scope):
                await send(message)

        await app(scope, receive, send_unless_false_end)

    return call
