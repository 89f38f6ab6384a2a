"""What the exceptions of Flask and of its well-known extensions mean."""

from typing import Any

from flask import Flask, Request
from werkzeug.exceptions import BadRequest, HTTPException, default_exceptions
from werkzeug.http import HTTP_STATUS_CODES

from skill_errors._core.class_names import class_names
from skill_errors._core.errors import AuthRequiredError, SkillError, SkillValidationError
from skill_errors._core.headers import listed
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.mapping import http_error
from skill_errors._validation.document_errors import parser_error

from .extensions import JWT_EXTENSION, aborting_extension
from .violations import validation_error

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
