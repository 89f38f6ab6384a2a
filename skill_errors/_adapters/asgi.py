"""ASGI: answering an exception in the way that the connection's state allows."""

from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import Any

from skill_errors._core.class_names import is_a
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_RESPONSE_MESSAGES = {
    "http": ("http.response.start", "http.response.body"),
    "websocket": ("websocket.http.response.start", "websocket.http.response.body"),
}
_BEFORE_A_RESPONSE = (None, "http.response.debug", "http.response.early_hint")
_NOT_FAILURES = (
    "starlette.ClientDisconnect",
    "starlette.WebSocketDisconnect",
    "starlette.WebSocketException",
)
_POLICY_VIOLATION, _SERVER_ERROR = 1008, 1011


def path_of(scope: Scope) -> str:
    """Give the path below the prefix at which the server runs the site."""
    root = scope.get("app_root_path", scope.get("root_path", ""))
    path: str = scope["path"]
    return path[len(root) :] if f"{path}/".startswith(f"{root}/") else path


async def send_rendered(rendered: Rendered, scope: Scope, send: Send) -> None:
    """Send a response, or deny a websocket with it."""
    start, body = _RESPONSE_MESSAGES[scope["type"]]
    await send({"type": start, "status": rendered.status, "headers": rendered.raw_headers})
    await send({"type": body, "body": rendered.body})


def is_failure(exc: Exception) -> bool:
    """Tell a failure from a connection's ordinary end."""
    if isinstance(exc, ExceptionGroup):
        return any(map(is_failure, exc.exceptions))
    return not is_a(exc, *_NOT_FAILURES)


async def recover(
    exc: Exception,
    scope: Scope,
    send: Send,
    last_sent: str | None,
    responder: Responder,
    crashes: Collection[str],
) -> bool:
    """Answer `exc` if that is still possible, and tell whether that was the end of it.

    A crash is answered for the connection types in `crashes`, and must then be raised on, for
    the server and the monitors to see.
    """
    accepted = last_sent in ("websocket.accept", "websocket.send")
    if scope["type"] not in _RESPONSE_MESSAGES or not (accepted or last_sent in _BEFORE_A_RESPONSE):
        return False
    error = responder.resolve(exc, scope)
    if error is not None:
        rendered = responder.render(error)
    elif scope["type"] in crashes and responder.covers(scope) and is_failure(exc):
        rendered = responder.crash(exc)
    else:
        return False
    can_deny = "websocket.http.response" in (scope.get("extensions") or ())
    if scope["type"] == "http" or (can_deny and not accepted):
        await send_rendered(rendered, scope, send)
    else:
        code = _POLICY_VIOLATION if rendered.status < 500 else _SERVER_ERROR
        reason = error.code[:30] if error else "INTERNAL_ERROR"  # 123 bytes at most
        await send({"type": "websocket.close", "code": code, "reason": reason})
    return error is not None


def unmasked(exc: Exception) -> Exception:
    """Give the error that Starlette hides when it has a handler, but the response has begun."""
    masked = type(exc) is RuntimeError and str(exc).startswith("Caught handled exception")
    return exc.__cause__ if masked and isinstance(exc.__cause__, Exception) else exc
