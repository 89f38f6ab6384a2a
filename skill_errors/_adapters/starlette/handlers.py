"""What Starlette's and FastAPI's exceptions mean, and our handlers for them."""

from http.client import responses
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import HTTPConnection, Request

from skill_errors._adapters.asgi import ResponderOf, Scope, path_of, send_rendered, views_of
from skill_errors._adapters.fastapi import validation_error
from skill_errors._core.errors import SkillError, http_error
from skill_errors._core.introspection import is_a, leaves_of
from skill_errors._core.options import OnError, Options, imported, read_callback
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder
from skill_errors._validation.refusals import json_fault, parser_error, unreadable

from .guard import is_over_limit

# By name, as FastAPI need not be installed. It may be mounted in a Starlette application.
_REQUEST_ERRORS = ("fastapi.RequestValidationError", "fastapi.WebSocketRequestValidationError")
_UNPARSED = "There was an error parsing the body"  # FastAPI's text for whatever stops it reading


def make_responder(options: Options) -> Responder:
    """Return a responder whose requests are scopes, as a `Request` takes time to build."""
    options = imported(options)
    on_error = read_callback("on_error", options.get("on_error"), "error, exc, request")
    if on_error is not None:
        options = {**options, "on_error": _with_request(on_error)}
    if callable(idempotent := options.get("idempotent")):
        read_callback("idempotent", idempotent, "request")
        options = {**options, "idempotent": lambda scope: idempotent(_request(scope))}
    return Responder(_translate, path_of, views_of, **options)


def make_handlers(app: Starlette, responder_of: ResponderOf) -> dict[Any, Any]:
    """Return our handlers, for the classes that the application does not handle itself."""

    def handler(fallback: Any) -> Any:
        async def handle(connection: HTTPConnection, exc: Exception) -> Any:
            scope = connection.scope
            responder = responder_of(scope)
            if scope["type"] == "http":
                for_cause = respond_to_cause(responder, exc, scope) if exc.__cause__ else None
                if rendered := for_cause or responder.respond(exc, scope):
                    return lambda scope, _, send: send_rendered(rendered, scope, send)
            # A websocket's error goes to a guard, which knows whether it is accepted yet.
            if fallback and (scope["type"] == "http" or not responder.resolve(exc, scope)):
                return await fallback(connection, exc)
            try:
                raise exc
            finally:
                del exc  # its traceback holds this frame, which would make a cycle

        return handle

    stock: dict[Any, Any] = {
        SkillError: None,
        HTTPException: ExceptionMiddleware(app).http_exception,
    }
    for cls, present in app.exception_handlers.items():
        if is_stock(present):
            stock[cls] = present
        else:
            stock.pop(cls, None)
    return {cls: handler(fallback) for cls, fallback in stock.items()}


def respond_to_cause(responder: Responder, exc: Exception, scope: Scope) -> Rendered | None:
    """Return the response for an error that FastAPI took for a bad body, if `exc` hides one.

    A middleware's `receive` may raise an error while FastAPI reads the body.
    """
    cause = exc.__cause__
    if isinstance(exc, HTTPException) and exc.detail == _UNPARSED and isinstance(cause, Exception):
        is_error = all(isinstance(leaf, HTTPException | SkillError) for leaf in leaves_of(cause))
        return responder.respond(cause, scope) if is_error else None
    return None


def is_stock(handler: object) -> bool:
    """Return whether a handler is the framework's default, and not the application's own."""
    return handler is None or getattr(handler, "__module__", "") == "fastapi.exception_handlers"


def _translate(exc: Exception, scope: Scope) -> SkillError | None:
    if isinstance(exc, HTTPException):
        return from_http_exception(exc)
    if isinstance(exc, ValueError | RecursionError):
        return parser_error(exc, "starlette.requests", "json")
    return validation_error(exc, scope) if is_a(exc, *_REQUEST_ERRORS) else None


def from_http_exception(exc: HTTPException) -> SkillError | None:
    """Return the error for Starlette's or FastAPI's exception, or None below 400."""
    if exc.detail == _UNPARSED and (fault := json_fault(exc.__cause__)):
        return unreadable(fault)
    stock_text = exc.detail in (responses.get(exc.status_code), "Content Too Large")
    return http_error(exc.status_code, None if stock_text else exc.detail, exc.headers)


def _with_request(on_error: OnError) -> OnError:
    def call(error: SkillError, exc: Exception | None, scope: Scope) -> None:
        # The body limit's 413, which has no exception, is reported in place of what it replaces.
        if exc is None or not is_over_limit(scope):
            on_error(error, exc, _request(scope))

    return call


def _request(scope: Scope) -> HTTPConnection:
    return (Request if scope["type"] == "http" else HTTPConnection)(scope)
