"""Putting our handlers and guards into a Starlette or FastAPI application's stack."""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any, cast

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Host, Mount, Router

from skill_errors._adapters.asgi import App, Guard, Receive, Scope, Send, is_failure, send_rendered
from skill_errors._adapters.checks import layers
from skill_errors._core.introspection import is_a
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder

from .guard import StarletteGuard, prevent_false_ends
from .handlers import is_stock, make_handlers, make_responder

_INSTALLED = "_skill_errors"


def install(app: Starlette, options: Options) -> None:
    """Hook `app`. The work is done when its stack is built, so the order of calls is free."""
    if not isinstance(app, Starlette):
        raise TypeError(f"install takes the application itself, not {type(app).__name__}")
    if app.middleware_stack is not None:
        raise RuntimeError("call install(app) before the application starts or serves a request")
    if hasattr(app, _INSTALLED):
        raise RuntimeError("skill_errors is already installed on this application")
    responder = make_responder(options)
    _hook(app, responder)
    _correct_openapi(app, lambda path: responder.covers({"path": path}))


def adopt(guard: Guard, stock: Any, app: Starlette, options: Options) -> Guard:
    """Hook a stack that is already built, and give the guard to use in place of `guard`.

    `stock` is the stack's ExceptionMiddleware.
    """
    responder = make_responder(options)
    for cls, handler in make_handlers(app, responder).items():
        stock.add_exception_handler(cls, handler)
    _hook_routes(app, responder)
    return StarletteGuard(guard.app, responder, guard.answers_crash)


def _hook(app: Starlette, responder: Responder) -> None:
    build = app.build_middleware_stack

    def build_guarded() -> App:
        guards: list[StarletteGuard] = []  # from the inside out

        def guard(layer: App) -> App:
            prevent_false_ends([layer])
            inner = guards[-1] if guards else None
            guards.append(StarletteGuard(layer, responder, lambda _: False, inner))
            return guards[-1]

        # A crash is answered last, so the application's middleware and monitors see it first.
        async def on_crash(request: HTTPConnection, exc: Exception) -> App:
            async def respond(scope: Scope, receive: Receive, send: Send) -> None:
                if is_failure(exc) and (rendered := responder.answer(exc, scope)):
                    send = guards[-1].for_own_response(scope, send) if guards else send
                    await send_rendered(rendered, scope, send)
                else:
                    await PlainTextResponse("Internal Server Error", 500)(scope, receive, send)

            return respond  # which runs only if no response has begun

        _hook_routes(app, responder)
        handlers = app.exception_handlers | make_handlers(app, responder)
        if 500 not in handlers:
            handlers.setdefault(Exception, on_crash)
        middleware = [Middleware(guard)]
        for own in app.user_middleware:
            middleware += [own, Middleware(guard)]
        with _swapped(app, exception_handlers=handlers, user_middleware=middleware):
            stack: Any = build()
        if not (guards and hasattr(stack, "app")):
            warn_of_changed_internals("Starlette", "some errors will not be envelopes")
            return cast(App, stack)
        # Starlette calls no handler for a websocket's crash.
        guards[-1].answers_crash = lambda scope: scope["type"] == "websocket"
        if getattr(app, "max_body_size", None) is not None:  # enforced outside all middleware
            stack.app = guard(stack.app)
        return cast(App, stack)

    app.build_middleware_stack = build_guarded  # type: ignore[method-assign]
    setattr(app, _INSTALLED, True)


def _hook_routes(app: Starlette, responder: Responder) -> None:
    layers = list(beneath(app.router))
    prevent_false_ends(layers)
    for layer in layers:
        if isinstance(layer, Starlette) and layer is not app and not hasattr(layer, _INSTALLED):
            layer.middleware_stack = None
            _hook(layer, responder)
            if responder.covers({"path": "/"}):  # its document's paths lack the mount's prefix
                _correct_openapi(layer, lambda _: True)


def _correct_openapi(app: Any, covers: Callable[[str], bool]) -> None:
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


@contextmanager
def _swapped(app: Starlette, **attributes: object) -> Iterator[None]:
    """Let the framework build from our lists, and leave the application's own as they were."""
    before = {name: getattr(app, name) for name in attributes}
    vars(app).update(attributes)
    try:
        yield
    finally:
        vars(app).update(before)


# Finding the middleware and the applications that lie beneath a router.


# The names under which middleware keeps the application that it wraps.
_NAMES = ("app", "_app", "application", "asgi_app", "inner")


def beneath(router: object) -> Iterator[object]:
    """Give each layer under `router`, down to and including the mounted applications."""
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
    if isinstance(middleware, FunctionType):
        return _enclosed(middleware)
    if isinstance(middleware, partial):
        names = inspect.signature(middleware.func).parameters
        given = dict(zip(names, middleware.args, strict=False)) | middleware.keywords
        return map(given.get, _NAMES)
    return (getattr(middleware, name, None) for name in _NAMES)


def _enclosed(function: FunctionType) -> Iterator[object]:
    """Give the values that a closure uses whole, and not just to read an attribute."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for load, then in pairwise(dis.get_instructions(function)):
        if load.opname == "LOAD_DEREF" and then.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            with suppress(KeyError, ValueError):  # its own variable, or one not yet bound
                yield cells[load.argval].cell_contents


def _may_be_asgi(value: object) -> bool:
    call = type(value).__call__ if callable(value) else None
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(value)
