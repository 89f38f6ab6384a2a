"""What the exceptions of Flask and of its well-known extensions mean."""

from functools import partial
from operator import attrgetter
from typing import Any

from flask import Flask, Request, Response, request
from werkzeug.exceptions import (
    BadRequest,
    BadRequestKeyError,
    HTTPException,
    InternalServerError,
    default_exceptions,
)
from werkzeug.http import HTTP_STATUS_CODES

from skill_errors._core import errors
from skill_errors._core.errors import SkillError, http_error
from skill_errors._core.headers import challenge, listed
from skill_errors._core.introspection import class_names, frames_of, methods_of, package_of
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import CheckedOptions, Options
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder
from skill_errors._validation.refusals import parser_error

from .missing_keys import missing_key_error
from .violations import validation_error

EXTENSION = "skill_errors"
_JWT_EXTENSION = "flask-jwt-extended"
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

# The well-known extensions, whose own handlers count as the framework's.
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


class Envelope(Response):
    """A response that we made."""


def as_response(rendered: Rendered) -> Envelope:
    """Convert the core's response to Flask's."""
    return Envelope([rendered.body], rendered.status, rendered.headers)


class FlaskResponder(Responder):
    """One application's responder, which is kept in `app.extensions`."""

    has_middleware = False  # whether WSGI middleware is around `app.wsgi_app`, once that is known

    def __init__(self, app: Flask, options: Options) -> None:
        scopes = CheckedOptions(options).auth.get("scopes")
        translate = partial(_translate, app, challenge(None, scopes, "invalid_token"))
        super().__init__(translate, attrgetter("path"), partial(_views_of, app), **options)
        self.broad_handlers: list[object] = []  # for `warn_of_handlers`

    def response(self, exc: Exception) -> Response | None:
        """Return the envelope for a failure of the current request, or None if it is not ours.

        A crash is not ours until Flask has reported it, and wrapped it in an InternalServerError.
        """
        if isinstance(exc, InternalServerError) and isinstance(exc.original_exception, Exception):
            rendered = self.answer(exc.original_exception, current_request())
        else:
            rendered = self.respond(exc, current_request())
        return None if rendered is None else as_response(rendered)


def _views_of(app: Flask, request: Request) -> list[object]:
    view = app.view_functions.get(request.endpoint or "")
    return [view, *methods_of(getattr(view, "view_class", None), request.method)]


def responder_of(app: Flask) -> FlaskResponder | None:
    """Return the application's responder, or None if it does not use this library."""
    return app.extensions.get(EXTENSION)


def current_request() -> Request:
    """Return the request behind Flask's proxy, which stays usable after its context has ended."""
    return request._get_current_object()  # type: ignore[attr-defined,no-any-return]


def _translate(app: Flask, bad_token: str, exc: Exception, request: Request) -> SkillError | None:
    """Return the error that `exc` stands for, or None if it is a crash or not an error.

    `bad_token` is the challenge for a JWT that is refused.
    """
    if error := validation_error(exc, request):
        return error
    if isinstance(exc, BadRequest | RecursionError) and (
        error := parser_error(exc, "werkzeug.wrappers.request", "get_json")
    ):
        return error
    if isinstance(exc, BadRequestKeyError) and (error := missing_key_error(exc, request)):
        return error
    if isinstance(exc, HTTPException):
        return from_werkzeug(exc)
    for name in class_names(exc):
        if name == "apiflask.HTTPError":
            return _from_apiflask(exc)
        if name == "flask_restx.MaskError":
            return errors.SkillValidationError("The field mask is not valid")
        if name in _JWT_MESSAGES and _JWT_EXTENSION in app.extensions:
            # By RFC 6750, section 3, the challenge has an error code only if a token was sent.
            headers = {"WWW-Authenticate": bad_token} if _JWT_MESSAGES[name] else None
            return errors.AuthRequiredError(_JWT_MESSAGES[name], headers=headers)
    return None


def from_werkzeug(exc: HTTPException) -> SkillError | None:
    """Return the error for an `abort`, or None if it is no error or brings its own response."""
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
        messages = given.get("errors", given.get("messages"))
        details = {} if messages is None else {"errors": messages}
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
    """Return a bare error for bad input that `validation_error` missed, as it may hold secrets."""
    if (library := _aborting_extension(exc)) is None:
        return None
    warn_of_changed_internals(library, "its request errors list no violations")
    return http_error(400 if status == 422 else status)


def _with_details(error: SkillError | None, details: dict[str, Any]) -> SkillError | None:
    if error:
        error.details |= details
    return error


def is_stock(function: object) -> bool:
    """Return whether one of the extensions wrote this function."""
    return _package(function) in _PACKAGES


def is_frameworks(app: Flask, cls: type[Exception]) -> bool:
    """Return whether Flask or one of the extensions defines this class, or raises it as its own."""
    if _package(cls) == "jwt":
        return _JWT_EXTENSION in app.extensions
    return _package(cls) in ("flask", "werkzeug", *_PACKAGES)


def is_stock_handler(app: Flask, cls: type[Exception], handler: object) -> bool:
    """Return whether the handler for `cls` is an extension's, with no callback of the user's."""
    package = _package(handler)
    if package == "apiflask":
        return _holds_stock_callback(app, "error_callback", "APIFlask")
    if package == "flask_jwt_extended":
        name = _JWT_CALLBACKS.get(cls.__name__, "_invalid_token_callback")
        return _holds_stock_callback(app.extensions.get(_JWT_EXTENSION), name, "Flask-JWT-Extended")
    return package in _PACKAGES


def _aborting_extension(exc: Exception) -> str | None:
    """Return the extension that called `abort` for `exc`, or None if the application did."""
    caller = None  # the exception is the same either way, so only its traceback shows who did
    for frame in frames_of(exc):
        package = package_of(frame)
        if frame.f_code.co_name != "abort" and package != "werkzeug":
            caller = package
    return caller if caller in _PACKAGES else None


def _holds_stock_callback(holder: Any, name: str, library: str) -> bool:
    if not hasattr(holder, name):  # the extensions have a public setter, but no getter
        warn_of_changed_internals(library, "its errors keep its own format")
        return False
    return is_stock(getattr(holder, name))


def _package(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]
