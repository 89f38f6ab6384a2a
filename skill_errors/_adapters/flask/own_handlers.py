"""Calling one of the application's own error handlers, whose response the envelope may replace."""

from collections.abc import Callable
from typing import Any

from flask import Response, current_app
from werkzeug.exceptions import HTTPException, InternalServerError, UnprocessableEntity

from skill_errors._core.handlers import Precedence, respond_despite
from skill_errors._core.introspection import is_a

from .translate import FlaskResponder, as_response, current_request, is_stock

# Their handlers take all crashes, all HTTP errors, or all the validation errors of webargs.
BROAD_CLASSES = (Exception, InternalServerError, HTTPException, UnprocessableEntity)

# While a handler runs, this key of the environ lists the envelopes that it has asked for.
_ASKED_FOR = "skill_errors.asked_for"


def call_own_handler(
    responder: FlaskResponder,
    handled: type[Exception],
    handler: Callable[[Exception], Any],
    exc: Exception,
    precedence: Precedence,
) -> Any:
    """Return the response of the handler for `handled`, or the envelope, as `precedence` says."""
    environ = current_request().environ
    if _ASKED_FOR in environ:  # one handler is calling another, as APIFlask's calls its processor
        return handler(exc)
    if precedence.envelope_first and (envelope := responder.response(exc)):
        exc.__traceback__ = None  # an extension's frames hold it in a cycle
        return envelope
    asked_for: list[Response] = []
    environ[_ASKED_FOR] = asked_for
    try:
        response = handler(exc)
    except Exception as raised:
        if precedence.replace_response and (
            envelope := respond_despite(raised, exc, responder.response)
        ):
            return envelope
        raise
    finally:
        del environ[_ASKED_FOR]
    if precedence.replace_response:
        # A second envelope would be logged again, and passed to `on_error` again.
        return asked_for[-1] if asked_for else _in_place_of(response, handler, responder, exc)
    if handled in BROAD_CLASSES and not asked_for:
        responder.warn_of_handlers(responder.broad_handlers)
    return response


def response_for_handler(responder: FlaskResponder, exc: Exception) -> Response | None:
    """Return the envelope that a handler asks for, and note that it has been made."""
    if envelope := responder.response(exc):
        current_request().environ.get(_ASKED_FOR, []).append(envelope)
    return envelope


def _in_place_of(response: Any, handler: object, responder: FlaskResponder, exc: Exception) -> Any:
    if envelope := responder.response(exc):
        return envelope
    # These are not errors, or bring a response. A handler gets a redirect only if it is trapped.
    if isinstance(exc, HTTPException):
        return exc if current_app.trap_http_exception(exc) else response
    if is_a(exc, "apiflask.HTTPError"):
        return response
    # Flask never sees this crash, so our record has its traceback, unless an `Api` has logged it.
    is_printed = is_stock(handler) and getattr(response, "status_code", 0) >= 500
    return as_response(responder.crash(exc, current_request(), traceback=not is_printed))
