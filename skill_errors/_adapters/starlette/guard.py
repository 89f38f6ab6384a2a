"""What the ASGI guard must also do inside a Starlette application."""

from collections.abc import Callable, Iterable
from typing import Any

from anyio.lowlevel import checkpoint
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware

from skill_errors._adapters import asgi
from skill_errors._adapters.asgi import App, Message, Receive, ResponderOf, Scope, Send
from skill_errors._core.errors import SkillError, error_for
from skill_errors._core.headers import header_value
from skill_errors._core.introspection import chain_of
from skill_errors._core.log import warn_of_changed_internals

_REPLAY = "skill_errors.replay"
_UNFINISHED = "skill_errors.unfinished"
# Starlette's body limit sends its 413 without raising, so we can only recognise the response.
_LIMIT = "starlette.max_body_size"
_STOCK_413 = [(b"content-length", b"17"), (b"content-type", b"text/plain; charset=utf-8")]


class StarletteGuard(asgi.Guard):
    """The guard around one layer of the stack. `inner` is the next guard further in."""

    def __init__(
        self,
        app: App,
        responder_of: ResponderOf,
        handles_crash: Callable[[Scope], bool],
        inner: "StarletteGuard | None" = None,
    ) -> None:
        super().__init__(app, responder_of, handles_crash)
        self.cors: App | None = inner.cors if inner else None
        if inner and isinstance(app, CORSMiddleware) and getattr(app, "app", inner) is inner:
            self.cors = app
            inner.app = _Replaying(inner.app)

    def for_own_response(self, scope: Scope, send: Send) -> Send:
        """Add the headers of a CORS middleware that is inside us, and never sees our response."""
        if (cors := self.cors) is None:
            return send
        # It has no method that returns them, so each message is sent out through it. The request
        # is shown as a GET, so that it is not taken for a preflight.
        no_receive: Any = None
        return lambda message: cors({**scope, "method": "GET", _REPLAY: message}, no_receive, send)

    def on_413(self, scope: Scope, start: Message, send: Send) -> Send:
        """Send the envelope in place of the plain text of Starlette's body limit."""
        responder = self.responder_of(scope)
        if not (_LIMIT in scope and start.get("headers") == _STOCK_413 and responder.covers(scope)):
            return send

        async def swap(message: Message) -> None:
            if message is start:
                rendered = responder.render(error_for("CONTENT_TOO_LARGE", None), None, scope)
                await asgi.send_rendered(rendered, scope, self.for_own_response(scope, send))

        return swap

    async def before_stream_ends(self) -> None:
        """Let the event loop run once, so that a pending cancellation can stop the stream.

        FastAPI runs an SSE generator in a task of its own. When that fails, it cancels the
        response, but the response would send a clean end before it noticed.
        """
        await checkpoint()


class _Replaying:
    """The layer inside a CORS middleware. It sends the message in the scope, if there is one."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if _REPLAY in scope:
            await send(scope[_REPLAY])
        else:
            await self.app(scope, receive, send)


def is_over_limit(scope: Scope) -> bool:
    """Return whether the body limit will send its own 413 in place of any response."""
    length = header_value(scope["headers"], "content-length")
    return _LIMIT in scope and length.isdecimal() and float(length) > scope[_LIMIT]


def prevent_false_ends(layers: Iterable[Any], responder_of: ResponderOf) -> None:
    """Make each BaseHTTPMiddleware in `layers` end a response only if its application did.

    Outside `paths`, that holds only for a stream that a `SkillError` has stopped.
    """
    # It ends a failed stream as if it were whole, and has no option or hook to prevent that.
    for layer in layers:
        if not isinstance(layer, BaseHTTPMiddleware):
            continue
        if not (hasattr(layer, "app") and hasattr(layer, "dispatch_func")):
            warn_of_changed_internals("Starlette", "a failed stream may look finished")
        elif not isinstance(layer.app, _NoteUnfinished):
            layer.app = _NoteUnfinished(layer.app, responder_of)
            layer.dispatch_func = _without_false_end(layer.dispatch_func)


class _NoteUnfinished:
    """Notes in the scope that `app` stopped in the middle of a response."""

    def __init__(self, app: App, responder_of: ResponderOf) -> None:
        self.app = app
        self._responder_of = responder_of

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last: Message = {}

        async def watch(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        is_skill_error = False
        try:
            await self.app(scope, receive, watch)
        except Exception as exc:
            is_skill_error = any(isinstance(each, SkillError) for each in chain_of(exc))
            raise
        finally:
            if asgi.is_mid_response(last):
                # A guard further in raises nothing once it has sent an error's event.
                is_ours = is_skill_error or b"event: error\n" in bytes(last.get("body", b""))
                if is_ours or self._responder_of(scope).covers(scope):
                    scope[_UNFINISHED] = True


def _without_false_end(dispatch: Any) -> Any:
    async def dispatch_func(request: Any, call_next: Any) -> App:
        response = await dispatch(request, call_next)

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_unless_false_end(message: Message) -> None:
                is_end = message.get("more_body") is False and not message.get("body")
                if not (is_end and _UNFINISHED in scope):
                    await send(message)

            await response(scope, receive, send_unless_false_end)

        return respond

    return dispatch_func
