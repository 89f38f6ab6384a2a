"""Putting our handlers and guards into a Starlette or FastAPI application's stack."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, cast

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Host, Mount, Router

from skill_errors._adapters.asgi import App, Guard, Receive, Scope, Send, is_failure, send_rendered
from skill_errors._adapters.checks import layers
from skill_errors._core.introspection import closure_of, is_a
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder

from .guard import StarletteGuard, prevent_false_ends
from .handlers import is_stock, make_handlers, make_responder

_INSTALLED = "_skill_errors"
# The key of the scope under which an application passes its responder to those mounted in it.
_RESPONDER = "skill_errors.responder"
# For a mounted application that is also served where we are not installed.
_COVERS_NOTHING = make_responder({"paths": []})
# The names under which middleware keeps the application that it wraps.
_APP_NAMES = ("app", "_app", "application", "asgi_app", "inner")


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
    _correct_openapi(app, lambda path: responder.covers({"path": path}))


def adopt(guard: Guard, stock: Any, app: Starlette, options: Options) -> Guard:
    """Hook a stack that is already built, and return the guard to use in place of `guard`.

    `stock` is the stack's ExceptionMiddleware.
    """
    responder = make_responder(options)
    for cls, handler in make_handlers(app, lambda _: responder).items():
        stock.add_exception_handler(cls, handler)
    inner = _passing_on(guard.app, responder) if _hook_routes(app, responder) else guard.app
    return StarletteGuard(inner, lambda _: responder, guard.handles_crash)


def _hook(app: Starlette, responder: Responder, is_mounted: bool) -> None:
    """Make `app` build its stack with our handlers, and with a guard around each middleware."""
    # Exception handlers never see a middleware's error, and one more middleware could only cover
    # those inside it. So the method that builds the stack is replaced, on this instance.
    build = app.build_middleware_stack

    def responder_of(scope: Scope) -> Responder:
        return scope.get(_RESPONDER, _COVERS_NOTHING) if is_mounted else responder

    def build_guarded() -> App:
        guards: list[StarletteGuard] = []  # from the inside out

        def guard(layer: App) -> App:
            prevent_false_ends([layer])
            inner = guards[-1] if guards else None
            guards.append(StarletteGuard(layer, responder_of, lambda _: False, inner))
            return guards[-1]

        # A crash is handled last, so the application's middleware and monitors see it first.
        async def on_crash(request: HTTPConnection, exc: Exception) -> App:
            return crash_response  # which runs only if no response has begun

        async def crash_response(scope: Scope, receive: Receive, send: Send) -> None:
            exc: Any = sys.exception()  # a response that held it would make a cycle
            if exc and is_failure(exc) and (rendered := responder_of(scope).answer(exc, scope)):
                send = guards[-1].for_own_response(scope, send) if guards else send
                await send_rendered(rendered, scope, send)
            else:
                await PlainTextResponse("Internal Server Error", 500)(scope, receive, send)

        own_handlers, own_middleware = app.exception_handlers, app.user_middleware
        handlers = own_handlers | make_handlers(app, responder_of)
        if 500 not in handlers:
            handlers.setdefault(Exception, on_crash)
        middleware = [Middleware(guard)]
        for own in own_middleware:
            middleware += [own, Middleware(guard)]
        if _hook_routes(app, responder) and not is_mounted:
            middleware.append(Middleware(_passing_on, responder))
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
    found = list(_layers_under(app.router))
    prevent_false_ends(found)
    mounted = [layer for layer in found if isinstance(layer, Starlette) and layer is not app]
    for each in mounted:
        if not hasattr(each, _INSTALLED):
            each.middleware_stack = None
            _hook(each, responder, is_mounted=True)
            if responder.covers({"path": "/"}):  # its document's paths lack the mount's prefix
                _correct_openapi(each, lambda _: True)
    return bool(mounted)


def _passing_on(app: App, responder: Responder) -> App:
    """Pass `responder` to the mounted applications, which other parents may share."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        scope[_RESPONDER] = responder
        await app(scope, receive, send)

    return call


def _correct_openapi(app: Any, covers: Callable[[str], bool]) -> None:
    """Make a FastAPI application document our 400 in place of its 422."""
    if not is_a(app, "fastapi.FastAPI"):
        return
    from fastapi.exceptions import RequestValidationError

    from skill_errors._adapters.openapi import document_400

    generate = app.openapi

    def openapi() -> Any:
        document = generate()
        if is_stock(app.exception_handlers.get(RequestValidationError)):
            document_400(document, covers)
        return document

    app.openapi = openapi


def _layers_under(router: object) -> Iterator[object]:
    """Yield each layer under `router`, down to and including the mounted applications."""
    work, seen = [router], set()
    while work:
        node = work.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, Router):
            for route in _routes(node):
                if isinstance(route, Mount | Host):
                    work.append(route.app)
                else:  # a route may have middleware of its own
                    yield from (x for x in layers(route) if not isinstance(x, Starlette))
        elif not isinstance(node, Starlette):
            work += filter(_may_be_asgi, _wrapped_by(node))


def _routes(router: Router) -> Iterable[object]:
    if is_a(router, "fastapi.APIRouter"):
        from fastapi import routing

        # An older FastAPI lacks this, as it copies an included router's routes into the list.
        if hasattr(routing, "iter_route_contexts"):
            return (each.original_route for each in routing.iter_route_contexts(router.routes))
    return router.routes


def _wrapped_by(middleware: Any) -> Iterable[object]:
    """Return the values that may be the application inside `middleware`. ASGI has no way to ask."""
    if inspect.isfunction(middleware):
        return closure_of(middleware).values()
    if isinstance(middleware, partial):
        names = inspect.signature(middleware.func).parameters
        given = dict(zip(names, middleware.args, strict=False)) | middleware.keywords
        return map(given.get, _APP_NAMES)
    return (getattr(middleware, name, None) for name in _APP_NAMES)


def _may_be_asgi(value: object) -> bool:
    call = type(value).__call__ if callable(value) else None
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(value)
