"""Middleware for any ASGI application. Starlette and FastAPI have `install`, which does more."""

from collections.abc import Collection
from typing import Unpack

from ._adapters.asgi import App, Message, Receive, Scope, Send, path_of, recover, unmasked
from ._adapters.framework_check import layers, refuse_frameworks
from ._core.class_names import is_a
from ._core.options import Options
from ._core.responder import Responder

__all__ = ["SkillErrorMiddleware"]


class SkillErrorMiddleware:
    """Sends the envelope for whatever `app` raises. A crash is then raised on, to the server."""

    def __init__(self, app: App, **options: Unpack[Options]) -> None:
        refuse_frameworks(app)
        self.app = app
        self._responder = Responder(None, path_of, **options)
        self._options = options
        # Where app.add_middleware put us, this layer would answer 404 and the like by itself.
        self._stock = next(
            (x for x in layers(app) if is_a(x, "starlette.ExceptionMiddleware")), None
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._stock and "app" in scope:
            from ._adapters.starlette.stack import adopt

            self._responder, self._stock = adopt(self._stock, scope["app"], self._options), None
        last_sent = None

        async def watch(message: Message) -> None:
            nonlocal last_sent
            last_sent = message["type"]
            await send(message)

        try:
            await self.app(scope, receive, watch)
        except Exception as exc:
            failure = unmasked(exc)
            if await recover(failure, scope, send, last_sent, self._responder, _crashes(scope)):
                return
            if failure is exc:
                raise
        else:
            return
        raise failure


def _crashes(scope: Scope) -> Collection[str]:
    """Inside Starlette, its debugger and the application's own handler come first."""
    app = scope.get("app")
    handlers = getattr(app, "exception_handlers", ())
    if getattr(app, "debug", False) or 500 in handlers or Exception in handlers:
        return ("websocket",)
    return ("http", "websocket")
