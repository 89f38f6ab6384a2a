"""What the ASGI guard must also do inside a Starlette application."""

from collections.abc import Callable
from typing import Any

from anyio.lowlevel import checkpoint
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware

from skill_errors._adapters.asgi import App, Guard, Message, Receive, Scope, Send, send_rendered
from skill_errors._core.errors import error_for
from skill_errors._core.responder import Responder

_REPLAY = "skill_errors.replay"
_LIMIT = "starlette.max_body_size"
_STOCK_413 = [(b"content-length", b"17"), (b"content-type", b"text/plain; charset=utf-8")]


class StarletteGuard(Guard):
    """The guard around one layer of the stack. `inner` is the next guard further in."""

    def __init__(
        self,
        app: App,
        responder: Responder,
        answers_crash: Callable[[Scope], bool],
        inner: "StarletteGuard | None" = None,
    ) -> None:
        super().__init__(app, responder, answers_crash)
        self.cors: App | None = inner.cors if inner else None
        if inner and isinstance(app, CORSMiddleware) and getattr(app, "app", inner) is inner:
            self.cors = app
            inner.app = _Replay(inner.app)

    def for_own_response(self, scope: Scope, send: Send) -> Send:
        """Add the headers of a CORS middleware that is inside us, and never sees our response."""
        if (cors := self.cors) is None:
            return send
        no_receive: Any = None
        # As a GET, so that it is not taken for a preflight.
        return lambda message: cors({**scope, "method": "GET", _REPLAY: message}, no_receive, send)

    def on_413(self, scope: Scope, start: Message, send: Send) -> Send:
        """Swap the plain text that Starlette's body limit sends without raising anything."""
        is_stock = _LIMIT in scope and start.get("headers") == _STOCK_413
        if not (is_stock and self.responder.covers(scope)):
            return send

        async def swap(message: Message) -> None:
            if message is start:
                rendered = self.responder.render(error_for("CONTENT_TOO_LARGE", None), None, scope)
                await send_rendered(rendered, scope, self.for_own_response(scope, send))

        return swap

    async def before_stream_ends(self) -> None:
        """Give the event loop one turn, in which a cancellation can stop the stream.

        FastAPI runs an SSE generator in a task of its own. When that fails, it cancels the
        response, but the response would send a clean end before it noticed.
        """
        await checkpoint()


class _Replay:
    """Lies beneath a CORS middleware, and sends a given message out through it."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (send(scope[_REPLAY]) if _REPLAY in scope else self.app(scope, receive, send))


def is_over_limit(scope: Scope) -> bool:
    """Tell whether the body limit will send its own 413 in place of any response."""
    length = Headers(scope=scope).get("content-length", "")
    return _LIMIT in scope and length.isdecimal() and float(length) > scope[_LIMIT]
