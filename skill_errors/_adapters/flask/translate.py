"""From an exception to Flask's response, under one application's options."""

from functools import partial
from operator import attrgetter
from typing import Any

from flask import Flask, Request, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, InternalServerError, default_exceptions
from werkzeug.http import HTTP_STATUS_CODES

from skill_errors._core.errors import (
    AuthRequiredError,
    SkillError,
    SkillValidationError,
    http_error,
)
from skill_errors._core.headers import listed
from skill_errors._core.introspection import class_names, frames_of, methods_of, package_of
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder
from skill_errors._validation.document_errors import parser_error

from .violations import validation_error

EXTENSION = "skill_errors"


class Answers:
    """What we keep in `app.extensions`."""

    def __init__(self, app: Flask, options: Options) -> None:
        self.responder = Responder(
            partial(translate, app), attrgetter("path"), partial(_views_of, app), **options
        )

    def response(self, exc: Exception) -> Response | None:
        """Give the envelope for a failure of the current request, or None if it is not ours.

        A crash is not ours until Flask has reported it, and wrapped it in an InternalServerError.
        """
        if isinstance(exc, InternalServerError) and isinstance(exc.original_exception, Exception):
            rendered = self.responder.answer(exc.original_exception, current_request())
        else:
            rendered = self.responder.respond(exc, current_request())
        if rendered is None:
            return None
        return Response([rendered.body], rendered.status, rendered.headers)


def _views_of(app: Flask, request: Request) -> list[object]:
    view = app.view_functions.get(request.endpoint or "")
    return [view, *methods_of(getattr(view, "view_class", None), request.method)]


def answers_of(app: Flask) -> Answers | None:
    """Give the application's `Answers`, or None if it does not use this library."""
    return app.extensions.get(EXTENSION)


def current_request() -> Request:
    """Give the request behind Flask's proxy, which stays usable after its context has ended."""
    return request._get_current_object()  # type: ignore[attr-defined,no-any-return]


# What the exceptions of Flask and of its well-known extensions mean.


_STOCK_TEXTS = [cls.description for cls in default_exceptions.values()]

# The exceptions' own texts may quote the token, so these are sent instead.
_JWT_MESSAGES = {
    "jwt.ExpiredSignatureError": "The token has expired",
    "jwt.InvalidTokenError": "The token is not valid",
    "flask_jwt_extended.NoAuthorizationError": None,
    "flask_jwt_extended.RevokedTokenError": "The token has been revoked",
    "flask_jwt_extended.FreshTokenRequired": "A fresh token is required",
    "flask_jwt_extended.JWTExtendedException": "The token is not valid",
}


def translate(app: Flask, exc: Exception, request: Request) -> SkillError | None:
    """Give the error that `exc` stands for, or None if it is a crash or not an error."""
    if error := validation_error(exc, request):
        return error
    if isinstance(exc, BadRequest | RecursionError) and (
        error := parser_error(exc, "werkzeug.wrappers.request", "get_json")
    ):
        return error
    if isinstance(exc, HTTPException):
        return from_werkzeug(exc)
    for name in class_names(exc):
        if name == "apiflask.HTTPError":
            return _from_apiflask(exc)
        if name == "flask_restx.MaskError":
            return SkillValidationError("The field mask is not valid")
        if name in _JWT_MESSAGES and JWT_EXTENSION in app.extensions:
            return AuthRequiredError(_JWT_MESSAGES[name])
    return None


def from_werkzeug(exc: HTTPException) -> SkillError | None:
    """Give the error for an `abort`, or None if it is no error or brings its own response."""
    if exc.code is None or exc.response is not None:
        return None
    # In debug mode, the description of a missing key has a note for the developer added.
    text = getattr(exc, "_description", exc.description)
    text = None if text in _STOCK_TEXTS else text
    headers = exc.get_headers()
    if not isinstance(given := getattr(exc, "data", None), dict):
        return http_error(exc.code, text, headers)
    if error := _unread_bad_input(exc, exc.code):
        return error
    # The extensions' `abort` keeps its keywords in `data`.
    if hasattr(exc, "exc"):  # webargs and flask-smorest, whose other keywords are never sent
        headers += listed(given.get("headers") or ())
        errors = given.get("errors", given.get("messages"))
        details = {} if errors is None else {"errors": errors}
    else:
        details = {key: value for key, value in given.items() if key != "message"}
    return _with_details(http_error(exc.code, given.get("message", text), headers), details)


def _from_apiflask(exc: Any) -> SkillError | None:
    if error := _unread_bad_input(exc, exc.status_code):
        return error
    text = None if exc.message == HTTP_STATUS_CODES.get(exc.status_code) else exc.message
    details = exc.detail if isinstance(exc.detail, dict) else {"errors": exc.detail}
    error = http_error(exc.status_code, text, exc.headers)
    return _with_details(error, {**details, **exc.extra_data})


def _unread_bad_input(exc: Exception, status: int) -> SkillError | None:
    """Stand in for a request error that `validation_error` missed, as it may quote a secret."""
    if (library := aborting_extension(exc)) is None:
        return None
    warn_of_changed_internals(library, "its request errors list no violations")
    return http_error(400 if status == 422 else status)


def _with_details(error: SkillError | None, details: dict[str, Any]) -> SkillError | None:
    if error:
        error.details |= details
    return error


# Telling the code of a well-known extension from code that the application wrote.


JWT_EXTENSION = "flask-jwt-extended"

_PACKAGES = (
    "apiflask",
    "flask_jwt_extended",
    "flask_restful",
    "flask_restx",
    "flask_smorest",
    "webargs",
)

# The callback of the JWTManager that each of its handlers calls, if not the one for a bad token.
_JWT_CALLBACKS = {
    "CSRFError": "_unauthorized_callback",
    "NoAuthorizationError": "_unauthorized_callback",
    "ExpiredSignatureError": "_expired_token_callback",
    "FreshTokenRequired": "_needs_fresh_token_callback",
    "RevokedTokenError": "_revoked_token_callback",
    "UserClaimsVerificationError": "_token_verification_failed_callback",
    "UserLookupError": "_user_lookup_error_callback",
}


def is_stock(function: object) -> bool:
    """Tell whether one of the extensions wrote this function."""
    return _package(function) in _PACKAGES


def is_stock_handler(app: Flask, cls: type[Exception], handler: object) -> bool:
    """Tell whether the handler for `cls` is an extension's, with no callback of the user's."""
    package = _package(handler)
    if package == "apiflask":
        return _holds_stock_callback(app, "error_callback", "APIFlask")
    if package == "flask_jwt_extended":
        name = _JWT_CALLBACKS.get(cls.__name__, "_invalid_token_callback")
        return _holds_stock_callback(app.extensions.get(JWT_EXTENSION), name, "Flask-JWT-Extended")
    return package in _PACKAGES


def aborting_extension(exc: Exception) -> str | None:
    """Name the extension that called `abort` for `exc`, or give None if the application did."""
    caller = None
    for frame in frames_of(exc):
        package = package_of(frame)
        if frame.f_code.co_name != "abort" and package != "werkzeug":
            caller = package
    return caller if caller in _PACKAGES else None


def _holds_stock_callback(holder: Any, name: str, library: str) -> bool:
    if not hasattr(holder, name):
        warn_of_changed_internals(library, "its errors keep its own format")
        return False
    return is_stock(getattr(holder, name))


def _package(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]
