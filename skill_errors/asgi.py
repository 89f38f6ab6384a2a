"""Middleware for a bare ASGI application. Starlette and FastAPI have `install`, which does more."""

from collections.abc import Awaitable
from typing import Unpack

from ._adapters.asgi import App, Guard, Receive, Scope, Send, is_last_resort, path_of, views_of
from ._adapters.checks import refuse_frameworks
from ._adapters.wrapping import layers
from ._core.introspection import is_a
from ._core.options import Options
from ._core.responder import Responder

__all__ = ["SkillErrorMiddleware"]


class SkillErrorMiddleware:
    """Sends the envelope for whatever `app` raises. A crash is then raised again, for the server.

    Added with `app.add_middleware`, it leaves the OpenAPI document and the body limit's 413 as
    they are, and a `BaseHTTPMiddleware` above it ends a failed stream cleanly after its event.

    Args:
        app: An ASGI application that lets its exceptions out.
        options: See `skill_errors.Options`. `on_error` gets the scope as its request, or
            Starlette's `Request` where `app.add_middleware` added this class.

    Raises:
        TypeError: `app` is a framework that handles its own errors, so we would never see one.
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(self, app: App, **options: Unpack[Options]) -> None:
        refuse_frameworks(app)
        self.app = app
        responder = Responder(None, path_of, views_of, **options)
        self._guard = Guard(self._call_app, lambda _: responder, is_last_resort)
        self._options = options
        # Where app.add_middleware put us, this layer would send 404 and the like by itself.
        self._stock = next(
            (x for x in layers(app) if is_a(x, "starlette.ExceptionMiddleware")), None
        )
        if any(is_a(layer, "starlette.BaseHTTPMiddleware") for layer in layers(app)):
            from ._adapters.starlette.guard import prevent_false_ends

            prevent_false_ends(layers(app), lambda _: responder)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._stock and "app" in scope:
            from ._adapters.starlette.stack import adopt

            self._guard = adopt(self._guard, self._stock, scope["app"], self._options)
            self._stock = None
        await self._guard(scope, receive, send)

    def _call_app(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Read `app` for each request, as a tool may put a layer of its own there."""
        return self.app(scope, receive, send)
