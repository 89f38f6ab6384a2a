"""The ASGI guard, which turns an exception into a response, an event or a websocket's close."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from skill_errors._core import streams
from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import frames_of, is_a, leaves_of, methods_of
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
ResponderOf = Callable[[Scope], Responder]

# These stand in for the last message sent.
_NOTHING: Message = {"type": "nothing"}
_UNDELIVERED: Message = {"type": "undelivered"}

_RESPONSE_MESSAGES = {
    "http": ("http.response.start", "http.response.body"),
    "websocket": ("websocket.http.response.start", "websocket.http.response.body"),
}
_BEFORE_A_RESPONSE = ("nothing", "http.response.debug", "http.response.early_hint")
_NOT_FAILURES = (
    "starlette.ClientDisconnect",
    "starlette.WebSocketDisconnect",
    "starlette.WebSocketException",
    "sse_starlette.SendTimeoutError",  # the client has stopped reading, so an event would hang
)
_POLICY_VIOLATION, _SERVER_ERROR = 1008, 1011
_MAX_REASON = 123  # bytes, by RFC 6455


class Guard:
    """Sends the envelope for what `app` raises. A crash is then raised again, for the server.

    Guards may be nested. Each watches the messages that it passes on, so an outer one knows that
    a response has already been sent.

    Attributes:
        responder_of: Returns the responder for a request.
        handles_crash: Returns whether to respond to a request's crash here, or leave it to an
            outer layer. In an event stream it is always handled here.
    """

    def __init__(
        self, app: App, responder_of: ResponderOf, handles_crash: Callable[[Scope], bool]
    ) -> None:
        self.app = app
        self.responder_of = responder_of
        self.handles_crash = handles_crash

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = last = _NOTHING
        tail = b""  # the last three bytes of the body, or more

        async def watch(message: Message) -> None:
            nonlocal send, start, last, tail
            if chunk := message.get("body"):
                tail = chunk if len(chunk) > 2 else bytes(tail[-2:]) + chunk
            elif "status" in message:
                start = message
                if message["status"] == 413:
                    send = self.on_413(scope, message, send)
            elif message.get("more_body") is False and _is_event_stream(start):
                await self.before_stream_ends()
            last = message
            try:
                await send(message)
            except BaseException as exc:
                # After a cancelled chunk, a stream can go on. After a cancelled start, it cannot.
                if isinstance(exc, Exception) or message is start:
                    last = _UNDELIVERED
                raise

        # No variable may keep the exception: its traceback holds this frame, making a cycle.
        try:
            return await self.app(scope, receive, watch)
        except Exception as exc:
            if await self._handle(_unmasked(exc, last), scope, send, start, last, tail):
                return None
            if not self._takes_off_mask(exc, scope, last):
                raise
            masked = [_unmasked(exc, last)]
        raise masked.pop()  # out here, so that the mask does not become its context

    def for_own_response(self, scope: Scope, send: Send) -> Send:
        """Return the `send` for a response that we made."""
        return send

    def on_413(self, scope: Scope, start: Message, send: Send) -> Send:
        """Return the `send` for a 413 that `app` is starting."""
        return send

    async def before_stream_ends(self) -> None:
        """Run before the message that ends an event stream is passed on."""

    def _takes_off_mask(self, exc: Exception, scope: Scope, last: Message) -> bool:
        """Return whether to raise what `exc` hides. Outside `paths`, that must be our error."""
        hidden = _unmasked(exc, last)
        if hidden is exc:
            return False
        return isinstance(hidden, SkillError) or self.responder_of(scope).covers(scope)

    def _render(self, exc: Exception, scope: Scope, *, in_stream: bool = False) -> Rendered | None:
        responder = self.responder_of(scope)
        if rendered := responder.respond(exc, scope):
            return rendered
        if (in_stream or self.handles_crash(scope)) and is_failure(exc) and responder.covers(scope):
            traceback = not in_stream and server_drops_crash(scope)
            return responder.crash(exc, scope, traceback=traceback)
        return None

    # Each of the next four returns True if the exception need not be raised again.

    async def _handle(
        self, exc: Exception, scope: Scope, send: Send, start: Message, last: Message, tail: bytes
    ) -> bool:
        """Report a failure in whichever way is still open, given what has been sent."""
        if start is not _NOTHING:  # a middleware may be holding the response back
            streams.mid_stream(exc)
        if scope["type"] == "websocket":
            return await self._close(exc, scope, send, last)
        if scope["type"] == "http" and last["type"] in _BEFORE_A_RESPONSE:
            return await self._respond(exc, scope, send)
        if is_mid_response(last) and _is_event_stream(start):
            return await self._end_stream(exc, scope, send, tail)
        return False

    async def _respond(self, exc: Exception, scope: Scope, send: Send) -> bool:
        if (rendered := self._render(exc, scope)) is None:
            return False
        try:
            await send_rendered(rendered, scope, self.for_own_response(scope, send))
        except Exception:
            if not rendered.is_crash:  # a client that has left must not hide a crash
                raise
        return not rendered.is_crash

    async def _end_stream(self, exc: Exception, scope: Scope, send: Send, tail: bytes) -> bool:
        """Take the steps in `_core.streams`."""
        is_new = not streams.was_just_sent(exc, tail)
        if is_new and (rendered := self._render(exc, scope, in_stream=True)):
            ending = streams.Ending(rendered, [tail], scope)
            with ending.sending(exc), suppress(Exception):  # a lost client must not hide `exc`
                await send({"type": "http.response.body", "body": ending.event, "more_body": True})
                if ending.pause:
                    with suppress(RuntimeError):  # the event loop is not asyncio's
                        await asyncio.sleep(ending.pause)
                return not ending.reraise
        return False

    async def _close(self, exc: Exception, scope: Scope, send: Send, last: Message) -> bool:
        """Deny a websocket with the response where that is possible, or else close it."""
        is_open = last is _NOTHING or last["type"] in ("websocket.accept", "websocket.send")
        can_deny = "websocket.http.response" in (scope.get("extensions") or ())
        if is_open and (rendered := self._render(exc, scope)):
            with suppress(Exception):  # a lost client must not hide `exc`
                if last is _NOTHING and can_deny:
                    await send_rendered(rendered, scope, send)
                else:
                    code = _POLICY_VIOLATION if rendered.status < 500 else _SERVER_ERROR
                    reason = rendered.code.encode()[:_MAX_REASON].decode(errors="ignore")
                    await send({"type": "websocket.close", "code": code, "reason": reason})
                return not rendered.is_crash
        return False


async def send_rendered(rendered: Rendered, scope: Scope, send: Send) -> None:
    """Send a response, or deny a websocket with it."""
    start, body = _RESPONSE_MESSAGES[scope["type"]]
    headers = rendered.raw_headers
    # The server drops the connection when the crash reaches it, so the client must not reuse it.
    # A bridge has no connection of its own, and WSGI forbids this header.
    is_dropped = rendered.is_crash and scope["type"] == "http" and not streams.is_bridged(scope)
    if is_dropped and scope.get("http_version") == "1.1":
        headers.append((b"connection", b"close"))
    await send({"type": start, "status": rendered.status, "headers": headers})
    await send({"type": body, "body": rendered.body})


def path_of(scope: Scope) -> str:
    """Return the path below the prefix at which the server runs the site."""
    root = scope.get("app_root_path", scope.get("root_path", ""))
    path: str = scope["path"]
    return path[len(root) :] if f"{path}/".startswith(f"{root}/") else path


def views_of(scope: Scope) -> list[object]:
    """Return the endpoint that Starlette's router chose, and its methods if it is a class."""
    return [scope.get("endpoint"), *methods_of(scope.get("endpoint"), scope.get("method", ""))]


def is_failure(exc: Exception) -> bool:
    """Return False if `exc` is only a connection's ordinary end."""
    return not all(is_a(leaf, *_NOT_FAILURES) for leaf in leaves_of(exc))


def server_drops_crash(scope: Scope) -> bool:
    """Return whether the server prints nothing of a crash that is raised after a whole response."""
    # gunicorn's ASGI worker takes it for a lost client under HTTP/1. Nothing in its scope names it.
    is_http_1 = scope["type"] == "http" and scope.get("http_version") != "2"
    return is_http_1 and "gunicorn.workers.gasgi" in sys.modules


def is_last_resort(scope: Scope) -> bool:
    """Return False inside Starlette if its debugger or the application's handler comes first."""
    app = scope.get("app")
    handlers = getattr(app, "exception_handlers", ())
    is_handled = getattr(app, "debug", False) or 500 in handlers or Exception in handlers
    return scope["type"] == "websocket" or not is_handled


def is_mid_response(last: Message) -> bool:
    """Return whether a response has begun and has not ended, given the last message sent."""
    return bool(last.get("type") == "http.response.start" or last.get("more_body"))


def _is_event_stream(start: Message) -> bool:
    return streams.takes_error_event(start.get("headers", ()))


def _unmasked(exc: Exception, last: Message) -> Exception:
    """Return the exception that Starlette hides behind `exc`, or else `exc` itself."""
    hidden = None
    # Its handler came too late. This mask is a plain RuntimeError, so only its text identifies it.
    if type(exc) is RuntimeError and str(exc).startswith("Caught handled exception"):
        hidden = exc.__cause__
    # On an ASGI 2.4 server, it takes any OSError in a stream for a lost client. That is true only
    # if a message could not be sent.
    elif is_a(exc, "starlette.ClientDisconnect") and is_mid_response(last):
        was_caught_there = exc.__context__ and frames_of(exc.__context__)[:1] == frames_of(exc)[-1:]
        hidden = exc.__context__ if was_caught_there else None
    return hidden if isinstance(hidden, Exception) else exc
