"""The ASGI guard, which answers an exception in the way that the connection's state allows."""

import asyncio
import re
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from skill_errors._core.introspection import is_a, methods_of
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder
from skill_errors._core.streams import FLUSH_SECONDS, error_event, takes_error_event

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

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
# One error event is enough, whether an inner guard sent it or the application did.
_ERROR_EVENT = re.compile(rb"^event: ?error\r?$", re.MULTILINE)
_POLICY_VIOLATION, _SERVER_ERROR = 1008, 1011
_MAX_REASON = 123  # bytes, by RFC 6455


class Guard:
    """Answers what `app` raises. A crash is then raised on, for the server and monitors to see.

    Guards may be nested. Each watches only what it passes on, so an outer one finds the
    failure answered already.

    Attributes:
        answers_crash: Tells, from the scope, whether a crash is ours to answer or is left to a
            layer further out. In an event stream it is always ours.
    """

    def __init__(
        self, app: App, responder: Responder, answers_crash: Callable[[Scope], bool]
    ) -> None:
        self.app = app
        self.responder = responder
        self.answers_crash = answers_crash

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = last = _NOTHING
        last_data = b""

        async def watch(message: Message) -> None:
            nonlocal send, start, last, last_data
            if data := message.get("body"):
                last_data = data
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

        try:
            return await self.app(scope, receive, watch)
        except Exception as exc:
            failure, rendered = _unmasked(exc), None
            if scope["type"] == "websocket":
                rendered = await self._close(failure, scope, send, last)
            elif scope["type"] == "http" and last["type"] in _BEFORE_A_RESPONSE:
                rendered = await self._respond(failure, scope, send)
            elif is_mid_response(last) and _is_event_stream(start):
                rendered = await self._send_event(failure, scope, send, bytes(last_data))
            if rendered and not rendered.is_crash:
                return None
            if failure is exc:
                raise
        raise failure

    def for_own_response(self, scope: Scope, send: Send) -> Send:
        """Give the `send` for a response that we made."""
        return send

    def on_413(self, scope: Scope, start: Message, send: Send) -> Send:
        """Give the `send` for a 413 that `app` is starting."""
        return send

    async def before_stream_ends(self) -> None:
        """Run before the message that ends an event stream is passed on."""

    def _answer(self, exc: Exception, scope: Scope, crash_too: bool) -> Rendered | None:
        if crash_too and is_failure(exc):
            return self.responder.answer(exc, scope)
        return self.responder.respond(exc, scope)

    async def _respond(self, exc: Exception, scope: Scope, send: Send) -> Rendered | None:
        if rendered := self._answer(exc, scope, self.answers_crash(scope)):
            try:
                await send_rendered(rendered, scope, self.for_own_response(scope, send))
            except Exception:
                if not rendered.is_crash:  # a client that has left must not hide a crash
                    raise
        return rendered

    async def _send_event(
        self, exc: Exception, scope: Scope, send: Send, last_data: bytes
    ) -> Rendered | None:
        """Send the error event, and no end, so that a client which ignores it sees a failure."""
        if _ERROR_EVENT.search(last_data):
            return None
        if rendered := self._answer(exc, scope, crash_too=True):
            event = error_event(rendered, last_data)
            with suppress(Exception):  # the client has left, which must not hide `exc`
                await send({"type": "http.response.body", "body": event, "more_body": True})
                await let_the_server_write()
                return rendered
        return None

    async def _close(
        self, exc: Exception, scope: Scope, send: Send, last: Message
    ) -> Rendered | None:
        """Deny a websocket with the response where that is possible, or else close it."""
        is_open = last is _NOTHING or last["type"] in ("websocket.accept", "websocket.send")
        can_deny = "websocket.http.response" in (scope.get("extensions") or ())
        if is_open and (rendered := self._answer(exc, scope, self.answers_crash(scope))):
            with suppress(Exception):  # the client has left, which must not hide `exc`
                if last is _NOTHING and can_deny:
                    await send_rendered(rendered, scope, send)
                else:
                    await send(_close_message(rendered))
                return rendered
        return None


def path_of(scope: Scope) -> str:
    """Give the path below the prefix at which the server runs the site."""
    root = scope.get("app_root_path", scope.get("root_path", ""))
    path: str = scope["path"]
    return path[len(root) :] if f"{path}/".startswith(f"{root}/") else path


def views_of(scope: Scope) -> list[object]:
    """Return the endpoint that Starlette's router chose, and its methods if it is a class."""
    return [scope.get("endpoint"), *methods_of(scope.get("endpoint"), scope.get("method", ""))]


async def send_rendered(rendered: Rendered, scope: Scope, send: Send) -> None:
    """Send a response, or deny a websocket with it."""
    start, body = _RESPONSE_MESSAGES[scope["type"]]
    await send({"type": start, "status": rendered.status, "headers": rendered.raw_headers})
    await send({"type": body, "body": rendered.body})


async def let_the_server_write() -> None:
    """Pause after a stream's last event. A cancellation must not hide the failure that follows."""
    with suppress(asyncio.CancelledError, RuntimeError):  # the latter under trio
        await asyncio.sleep(FLUSH_SECONDS)


def is_failure(exc: Exception) -> bool:
    """Tell a failure from a connection's ordinary end."""
    if isinstance(exc, ExceptionGroup):
        return any(map(is_failure, exc.exceptions))
    return not is_a(exc, *_NOT_FAILURES)


def is_mid_response(last: Message) -> bool:
    """Tell, from the last message sent, whether a response has begun and has not ended."""
    return bool(last.get("type") == "http.response.start" or last.get("more_body"))


def _is_event_stream(start: Message) -> bool:
    return takes_error_event(start.get("headers", ()))


def _close_message(rendered: Rendered) -> Message:
    code = _POLICY_VIOLATION if rendered.status < 500 else _SERVER_ERROR
    reason = rendered.code.encode()[:_MAX_REASON].decode(errors="ignore")
    return {"type": "websocket.close", "code": code, "reason": reason}


def _unmasked(exc: Exception) -> Exception:
    """Give the error that Starlette hides when it has a handler, but the response has begun."""
    masked = type(exc) is RuntimeError and str(exc).startswith("Caught handled exception")
    return exc.__cause__ if masked and isinstance(exc.__cause__, Exception) else exc
