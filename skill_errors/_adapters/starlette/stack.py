"""Putting our handlers and guards into a Starlette or FastAPI application's stack."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import responses
from typing import Any, cast

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from skill_errors._adapters.asgi import (
    App,
    Receive,
    Scope,
    Send,
    is_failure,
    path_of,
    send_rendered,
)
from skill_errors._adapters.fastapi.violations import validation_error
from skill_errors._core.class_names import is_a
from skill_errors._core.errors import SkillError
from skill_errors._core.mapping import http_error
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder
from skill_errors._validation.document_errors import json_fault, unreadable

from .guard import Guard
from .mounts import mounted_apps

_INSTALLED = "_skill_errors"
# By name, as FastAPI need not be installed. It may be mounted in a Starlette application.
_REQUEST_ERRORS = ("fastapi.RequestValidationError", "fastapi.WebSocketRequestValidationError")


def install(app: Starlette, options: Options) -> None:
    """Hook `app`. The work is done when its stack is built, so the order of calls is free."""
    if not isinstance(app, Starlette):
        raise TypeError(f"install takes the application itself, not {type(app).__name__}")
    if app.middleware_stack is not None:
        raise RuntimeError("call install(app) before the application starts or serves a request")
    if hasattr(app, _INSTALLED):
        raise RuntimeError("skill_errors is already installed on this application")
    responder = Responder(_translate, path_of, **options)
    _hook(app, responder)
    _correct_openapi(app, lambda path: responder.covers({"path": path}))


def adopt(stock: Any, app: Starlette, options: Options) -> Responder:
    """Hook the ExceptionMiddleware of a stack that is already built, and the mounts."""
    responder = Responder(_translate, path_of, **options)
    for cls, handler in _handlers(app, responder).items():
        stock.add_exception_handler(cls, handler)
    _hook_mounts(app, responder)
    return responder


def _is_stock(handler: object) -> bool:
    """Tell the framework's default handler from one that the application registered."""
    return handler is None or getattr(handler, "__module__", "") == "fastapi.exception_handlers"


def _hook(app: Starlette, responder: Responder) -> None:
    build = app.build_middleware_stack
    guards: list[Guard] = []  # from the inside out

    def guard(inner: App) -> App:
        guards.append(Guard(inner, responder, guards[-1] if guards else None))
        return guards[-1].guarded

    def build_guarded() -> App:
        guards.clear()
        _hook_mounts(app, responder)
        handlers = app.exception_handlers | _handlers(app, responder)
        if 500 not in handlers:
            handlers.setdefault(Exception, on_crash)
        middleware = [Middleware(guard)]
        for own in app.user_middleware:
            middleware += [own, Middleware(guard)]
        with _swapped(app, exception_handlers=handlers, user_middleware=middleware):
            stack: Any = build()
        guards[-1].crashes = ("websocket",)  # ServerErrorMiddleware leaves those out
        if getattr(app, "max_body_size", None) is not None:  # enforced outside all middleware
            stack.app = guard(stack.app)
        return cast(App, stack)

    # A crash is answered last, so that the application's middleware and monitors see it first.
    async def on_crash(request: HTTPConnection, exc: Exception) -> Any:
        if not (responder.covers(request.scope) and is_failure(exc)):
            return PlainTextResponse("Internal Server Error", status_code=500)

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            await send_rendered(responder.crash(exc), scope, guards[-1].with_cors(scope, send))

        return respond  # which runs only if no response has begun

    app.build_middleware_stack = build_guarded  # type: ignore[method-assign]
    setattr(app, _INSTALLED, True)


def _hook_mounts(app: Starlette, responder: Responder) -> None:
    for mounted in mounted_apps(app.router):
        if mounted is not app and not hasattr(mounted, _INSTALLED):
            mounted.middleware_stack = None
            _hook(mounted, responder)
            if responder.covers({"path": "/"}):  # its document's paths lack the mount's prefix
                _correct_openapi(mounted, lambda _: True)


def _correct_openapi(app: Any, covers: Callable[[str], bool]) -> None:
    if not is_a(app, "fastapi.FastAPI"):
        return
    from fastapi.exceptions import RequestValidationError

    from skill_errors._adapters.fastapi.openapi import document_400

    generate = app.openapi

    def openapi() -> Any:
        document = generate()
        if _is_stock(app.exception_handlers.get(RequestValidationError)):
            document_400(document, covers)
        return document

    app.openapi = openapi


def _handlers(app: Starlette, responder: Responder) -> dict[Any, Any]:
    """Make our handlers, for the classes that the application does not handle itself."""

    def handler(fallback: Any) -> Any:
        async def handle(connection: HTTPConnection, exc: Exception) -> Any:
            scope = connection.scope
            if scope["type"] != "http":
                if responder.resolve(exc, scope):
                    raise exc  # to a guard, which knows whether the socket is accepted yet
            elif rendered := responder.respond(exc, scope):
                return lambda scope, _, send: send_rendered(rendered, scope, send)
            if fallback is None:
                raise exc
            return await fallback(connection, exc)

        return handle

    stock: dict[Any, Any] = {
        SkillError: None,
        HTTPException: ExceptionMiddleware(app).http_exception,
    }
    for cls, present in app.exception_handlers.items():
        if _is_stock(present):
            stock[cls] = present
        else:
            stock.pop(cls, None)
    return {cls: handler(fallback) for cls, fallback in stock.items()}


def _translate(exc: Exception, scope: Scope) -> SkillError | None:
    if not isinstance(exc, HTTPException):
        return validation_error(exc, scope) if is_a(exc, *_REQUEST_ERRORS) else None
    if exc.detail == "There was an error parsing the body" and (fault := json_fault(exc.__cause__)):
        return unreadable(fault)
    stock_text = exc.detail in (responses.get(exc.status_code), "Content Too Large")
    return http_error(exc.status_code, None if stock_text else exc.detail, exc.headers)


@contextmanager
def _swapped(app: Starlette, **attributes: object) -> Iterator[None]:
    """Let the framework build from our lists, and leave the application's own as they were."""
    before = {name: getattr(app, name) for name in attributes}
    vars(app).update(attributes)
    try:
        yield
    finally:
        vars(app).update(before)
