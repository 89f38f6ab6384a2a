"""Putting our handlers and guards into a Starlette or FastAPI application's stack."""

from typing import Any, cast

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware

from skill_errors._adapters.asgi import (
    App,
    Guard,
    Receive,
    ResponderOf,
    Scope,
    Send,
    is_last_resort,
)
from skill_errors._adapters.wrapping import layers
from skill_errors._core.introspection import is_a
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder

from .guard import StarletteGuard, prevent_false_ends
from .handlers import is_stock, make_handlers, make_responder
from .own_handlers import CRASH_KEYS, broad_handlers, crash_handler, wrap_own_handlers
from .routes import layers_under

_INSTALLED = "_skill_errors"
# The attribute of a mounted application that holds the prefixes at which it is served.
_MOUNTED_AT = "_skill_errors_mounted_at"
# The key of the scope under which an application passes its responder to those mounted in it.
_RESPONDER = "skill_errors.responder"
# For a mounted application that is also served where we are not installed.
_COVERS_NOTHING = make_responder({"paths": []})


def install(app: Starlette, options: Options) -> None:
    """Hook `app`. The work is done when its stack is built, so the order of calls is free."""
    if not isinstance(app, Starlette):
        raise TypeError(f"install takes the application itself, not {type(app).__name__}")
    if app.middleware_stack is not None:
        raise RuntimeError("call install(app) before the application starts or serves a request")
    if hasattr(app, _INSTALLED):
        raise RuntimeError("skill_errors is already installed on this application")
    responder = make_responder(options)
    _hook(app, responder, is_mounted=False)
    _correct_openapi(app, responder)


def adopt(guard: Guard, stock: Any, app: Starlette, options: Options) -> Guard:
    """Hook a stack that is already built, and return the guard to use in place of `guard`.

    `stock` is the stack's ExceptionMiddleware.
    """
    responder = make_responder(options)
    responder.warn_of_handlers(broad_handlers(app))
    for key, handler in _handlers(app, lambda _: responder).items():
        stock.add_exception_handler(key, handler)
    _wrap_own_crash_handler(app, lambda _: responder)
    inner = _PassingOn(guard.app, responder) if _hook_routes(app, responder) else guard.app
    return StarletteGuard(inner, lambda _: responder, guard.handles_crash)


def _handlers(app: Starlette, responder_of: ResponderOf) -> dict[Any, Any]:
    """Return the handlers for all but crashes: ours, and the application's own inside ours."""
    return make_handlers(app, responder_of) | wrap_own_handlers(app, responder_of)


def _wrap_own_crash_handler(app: Starlette, responder_of: ResponderOf) -> None:
    """Let the envelope replace the application's page for a crash, in a stack that is built."""
    for layer in layers(app.middleware_stack):
        if isinstance(layer, ServerErrorMiddleware) and layer.handler:
            layer.handler = crash_handler(app, responder_of, lambda _, send: send)
            return


def _hook(app: Starlette, responder: Responder, is_mounted: bool) -> None:
    """Make `app` build its stack with our handlers, and with a guard around each middleware."""
    # Exception handlers never see a middleware's error, and one more middleware could only cover
    # those inside it. So the method that builds the stack is replaced, on this instance.
    build = app.build_middleware_stack

    def responder_of(scope: Scope) -> Responder:
        return _parents_responder(scope) if is_mounted else responder

    def build_guarded() -> App:
        responder.warn_of_handlers(broad_handlers(app))
        guards: list[StarletteGuard] = []  # from the inside out

        def guard(layer: App) -> App:
            prevent_false_ends([layer], responder_of)
            inner = guards[-1] if guards else None
            guards.append(StarletteGuard(layer, responder_of, lambda _: False, inner))
            return guards[-1]

        def for_own_response(scope: Scope, send: Send) -> Send:
            return guards[-1].for_own_response(scope, send) if guards else send

        # A crash is handled last, so the application's middleware and monitors see it first.
        on_crash = crash_handler(app, responder_of, for_own_response)
        own_handlers, own_middleware = app.exception_handlers, app.user_middleware
        handlers = own_handlers | _handlers(app, responder_of) | dict.fromkeys(CRASH_KEYS, on_crash)
        middleware = [Middleware(guard)]
        for own in own_middleware:
            middleware += [own, Middleware(guard)]
        if _hook_routes(app, responder) and not is_mounted:
            middleware.append(Middleware(_PassingOn, responder))
        app.exception_handlers, app.user_middleware = handlers, middleware
        try:
            stack: Any = build()
        finally:
            app.exception_handlers, app.user_middleware = own_handlers, own_middleware
        if guards and hasattr(stack, "app"):
            # Starlette calls no handler for a websocket's crash.
            guards[-1].handles_crash = lambda scope: scope["type"] == "websocket"
            if getattr(app, "max_body_size", None) is not None:  # enforced outside all middleware
                stack.app = guard(stack.app)
        else:
            warn_of_changed_internals("Starlette", "some errors will not be envelopes")
        return cast(App, stack)

    app.build_middleware_stack = build_guarded  # type: ignore[method-assign]
    setattr(app, _INSTALLED, True)


def _hook_routes(app: Starlette, responder: Responder) -> bool:
    """Hook the middleware and applications under `app`'s router. Return whether any is mounted."""
    found = list(layers_under(app.router))
    prevent_false_ends((layer for layer, _ in found), lambda _: responder)
    mounted = [(x, prefix) for x, prefix in found if isinstance(x, Starlette) and x is not app]
    for each, prefix in mounted:
        prefixes = {outer + prefix for outer in _prefixes_of(app)}
        vars(each).setdefault(_MOUNTED_AT, set()).update(prefixes)
        if not hasattr(each, _INSTALLED):
            _hook(each, responder, is_mounted=True)
            if each.middleware_stack is not None:
                _hook_built_stack(each, responder)
            _correct_openapi(each, responder)
    return bool(mounted)


def _prefixes_of(app: Starlette) -> set[str]:
    return getattr(app, _MOUNTED_AT, {""})


def _hook_built_stack(app: Starlette, responder: Responder) -> None:
    """Hook a mounted application that has started. A new stack would reset its middleware."""
    found = list(layers(app.middleware_stack))
    prevent_false_ends(found, _parents_responder)
    for layer in found:
        if isinstance(layer, ServerErrorMiddleware):
            layer.app = StarletteGuard(layer.app, _parents_responder, is_last_resort)
        elif isinstance(layer, ExceptionMiddleware):
            for key, handler in _handlers(app, _parents_responder).items():
                layer.add_exception_handler(key, handler)
    _wrap_own_crash_handler(app, _parents_responder)
    responder.warn_of_handlers(broad_handlers(app))
    _hook_routes(app, responder)


class _PassingOn:
    """Passes a responder to the mounted applications, which other parents may share."""

    def __init__(self, app: App, responder: Responder) -> None:
        self.app = app
        self._responder = responder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[_RESPONDER] = self._responder
        await self.app(scope, receive, send)


def _parents_responder(scope: Scope) -> Responder:
    return cast(Responder, scope.get(_RESPONDER, _COVERS_NOTHING))


def _correct_openapi(app: Any, responder: Responder) -> None:
    """Make a FastAPI application document our 400 in place of its 422."""
    if not is_a(app, "fastapi.FastAPI"):
        return
    from fastapi.exceptions import RequestValidationError

    from skill_errors._adapters.openapi import document_400

    generate = app.openapi

    def sends_400(scope: Scope) -> bool:
        if is_stock(app.exception_handlers.get(RequestValidationError)):
            return responder.covers(scope)
        exc = RequestValidationError([])
        return responder.precedence(exc, scope, type(exc), is_frameworks=True).replace_response

    def is_covered(path: str) -> bool:
        """A mounted application's document has its paths without the mount's prefix."""
        return all(sends_400({"path": prefix + path}) for prefix in _prefixes_of(app))

    def openapi() -> Any:
        document = generate()
        document_400(document, is_covered)
        return document

    app.openapi = openapi
