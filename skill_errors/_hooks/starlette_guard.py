"""The guards that go around each middleware of a Starlette application."""

import copy
from collections.abc import Awaitable, Collection
from typing import Any

from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware

from skill_errors._core.errors import error_for
from skill_errors._core.responder import Responder

from .guard import App, Message, Receive, Scope, Send, recover, send_rendered, unmasked

_BROKEN = "skill_errors.broken_stream"
_STOCK_413 = [(b"content-length", b"17"), (b"content-type", b"text/plain; charset=utf-8")]


class _Wire:
    """Remembers the last message that went through one `send`."""

    __slots__ = ("forward", "guard", "last", "scope")

    def __init__(self, guard: "Guard", scope: Scope, forward: Send) -> None:
        self.guard = guard
        self.scope = scope
        self.forward = forward
        self.last: Message = _NOTHING

    def send(self, message: Message) -> Awaitable[None]:
        self.last = message
        if message.get("status") == 413:
            self.forward = self.guard.instead_of_413(self.scope, message, self.forward)
        return self.forward(message)


_NOTHING: Message = {"type": None}


class Guard:
    """Answers the known errors of what it wraps, so that the layers outside see a response."""

    def __init__(self, app: App, responder: Responder, inner: "Guard | None") -> None:
        self.app = app
        self.cors: Any = app if isinstance(app, CORSMiddleware) else inner and inner.cors
        self.crashes: Collection[str] = ()
        self._call = _without_false_end(app) if isinstance(app, BaseHTTPMiddleware) else app
        self._responder = responder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Guards share a wire where the middleware between them passes `send` on untouched.
        wire = getattr(send, "__self__", None)
        if type(wire) is not _Wire:
            wire = _Wire(self, scope, send)
            send = wire.send
        try:
            return await self._call(scope, receive, send)
        except Exception as exc:
            failure, last = unmasked(exc), wire.last
            send = self.with_cors(scope, send)
            if await recover(failure, scope, send, last["type"], self._responder, self.crashes):
                return None
            if last["type"] == "http.response.start" or last.get("more_body"):
                scope[_BROKEN] = True
            if failure is exc:
                raise
        raise failure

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
