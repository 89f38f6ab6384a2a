"""Telling the code of a well-known extension from code that the application wrote."""

from typing import Any

from flask import Flask

from skill_errors._core.frames import frames_of, package_of
from skill_errors._core.log import warn_of_changed_internals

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
