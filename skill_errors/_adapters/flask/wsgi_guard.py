"""The failures that come when Flask has let go of a request: in a stream, or in WSGI middleware."""

from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Request, Response
from werkzeug.wsgi import ClosingIterator

from skill_errors._adapters.wsgi import call_guarded, guard_body
from skill_errors._core.render import Rendered
from skill_errors._core.streams import mid_stream, takes_error_event

from .translate import FlaskResponder

Answer = Callable[..., Rendered | None]

# These keys of the environ outlast Flask's request.
_ROUTE = "skill_errors.route"
_IS_STREAM = "skill_errors.is_stream"


def note_route(request: Request) -> None:
    """Keep the route that Flask chose, as its view may forbid a retry of a later failure."""
    request.environ[_ROUTE] = request.url_rule


def guard_stream(response: Response, request: Request, responder: FlaskResponder) -> None:
    """Guard an event stream. Mark any other stream, so that its status waits for a first chunk."""
    if takes_error_event(response.headers):
        render = partial(responder.answer, request=request)
        response.response = guard_body(response.response, response.headers, request.environ, render)
        return
    is_file = response.direct_passthrough
    is_werkzeugs_page = isinstance(response.response, ClosingIterator)
    if not (is_file or is_werkzeugs_page):
        request.environ[_IS_STREAM] = True
        note_route(request)


def guard_wsgi_app(app: Flask, responder: FlaskResponder) -> None:
    """Wrap `app.wsgi_app`. Call this once any middleware has been put there."""
    responder.has_middleware = "wsgi_app" in vars(app)
    guard = _GuardedMiddleware if responder.has_middleware else _with_held_streams
    answer = partial(_answer, app, responder)
    app.wsgi_app = guard(app.wsgi_app, answer)  # type: ignore[assignment,method-assign]


def _with_held_streams(wsgi_app: WSGIApplication, answer: Answer) -> WSGIApplication:
    """Wrap Flask's own `wsgi_app`. Any response but a stream starts just when it did before."""

    @wraps(wsgi_app)
    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        held: list[Any] = []
        has_returned = False  # a subclass's `wsgi_app` may start its response later

        def start_or_hold(*status_and_headers: Any) -> Any:
            if has_returned or _IS_STREAM not in environ:
                return start_response(*status_and_headers)
            held[:] = status_and_headers
            return None

        body = wsgi_app(environ, start_or_hold)
        has_returned = True
        if not held:
            return body
        return call_guarded(partial(_resume, held, body), environ, start_response, answer)

    return call


def _resume(
    held: list[Any], body: Iterable[bytes], _: WSGIEnvironment, start_response: StartResponse
) -> Iterable[bytes]:
    start_response(*held)
    return body


class _GuardedMiddleware:
    """Wraps WSGI middleware, which may fail even after Flask has started its response."""

    def __init__(self, middleware: WSGIApplication, answer: Answer) -> None:
        self._middleware = middleware
        self._answer = answer

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return call_guarded(self._middleware, environ, start_response, self._answer, _is_ready)

    def __getattr__(self, name: str) -> Any:
        """Keep code such as `app.wsgi_app.mounts[prefix] = other` working."""
        return getattr(self._middleware, name)


def _is_ready(body: object, environ: WSGIEnvironment) -> bool:
    if _ROUTE in environ:  # Flask made the response
        return _IS_STREAM not in environ
    return isinstance(body, list | tuple | ClosingIterator)


def _answer(
    app: Flask, responder: FlaskResponder, exc: Exception, request: WSGIEnvironment, **_: bool
) -> Rendered | None:
    """Do what `Responder.answer` does, for an environ, and treat a crash as Flask would."""
    if (debug := app.config["PROPAGATE_EXCEPTIONS"]) is None:
        debug = app.debug or app.testing
    # The environ must not refer back to the request, which would make a cycle.
    flask_request = app.request_class(request, populate_request=False)
    flask_request.url_rule = request.get(_ROUTE)
    if _IS_STREAM in request:  # the view has run, although no chunk has been sent
        exc = mid_stream(exc)
    rendered = responder.answer(exc, flask_request, debug=debug)
    if rendered and rendered.is_crash:
        # The server will not see it, so this record is how it reaches the console.
        app.logger.error("Crash in a stream or in WSGI middleware", exc_info=exc)
    return rendered
