"""Stopping BaseHTTPMiddleware from ending a failed stream as if it were whole."""

from collections.abc import Iterable
from typing import Any

from skill_errors._adapters.asgi import App, Message, Receive, Scope, Send, is_mid_response
from skill_errors._core.introspection import is_a
from skill_errors._core.log import warn_of_changed_internals

_UNFINISHED = "skill_errors.unfinished"


def prevent_false_ends(layers: Iterable[Any]) -> None:
    """Make each BaseHTTPMiddleware in `layers` end a response only if its application did."""
    for layer in layers:
        if not is_a(layer, "starlette.BaseHTTPMiddleware"):
            continue
        if not (hasattr(layer, "app") and hasattr(layer, "dispatch_func")):
            warn_of_changed_internals("Starlette", "a failed stream may look finished")
        elif not isinstance(layer.app, _NoteUnfinished):
            layer.app = _NoteUnfinished(layer.app)
            layer.dispatch_func = _without_false_end(layer.dispatch_func)


class _NoteUnfinished:
    """Notes in the scope that `app` stopped in the middle of a response."""

    def __init__(self, app: App) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last: Message = {}

        async def watch(message: Message) -> None:
            nonlocal last
            await send(message)
            last = message

        try:
            await self.app(scope, receive, watch)
        finally:
            if is_mid_response(last):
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
