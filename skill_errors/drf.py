"""The adapter for DRF: "EXCEPTION_HANDLER": "skill_errors.drf.exception_handler"."""

from collections.abc import Mapping
from typing import Any

from ._adapters.extras import require

require("rest_framework", "drf")

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from rest_framework import exceptions

from ._adapters.django import responses
from ._adapters.drf.violations import validation_error
from ._core.errors import SkillError
from ._core.mapping import http_error
from ._validation.document_errors import parser_error

__all__ = ["exception_handler"]


def exception_handler(exc: Exception, context: Mapping[str, Any]) -> HttpResponse | None:
    """Answer a DRF view's error with the envelope. A crash is left to Django and our middleware."""
    request = context["request"]
    rendered = responses.responder(_translate).respond(exc, request)
    if rendered is None:
        from rest_framework.views import exception_handler as stock  # reads the settings

        return stock(exc, dict(context))
    responses.roll_back()
    return responses.to_response(request, rendered)


def _translate(exc: Exception, request: Any) -> SkillError | None:
    if isinstance(exc, Http404 | PermissionDenied):
        return responses.translate(exc, request)
    if isinstance(exc, exceptions.ValidationError):
        return validation_error(exc.detail, request)
    if isinstance(exc, exceptions.ParseError | RecursionError) and (
        error := parser_error(exc, "rest_framework.parsers", "parse")
    ):
        return error
    if not isinstance(exc, exceptions.APIException):
        return None
    status, headers = exc.status_code, {}
    if isinstance(exc, exceptions.NotAuthenticated | exceptions.AuthenticationFailed):
        status = 401  # DRF makes it 403 if it has no challenge to send, but we have one
    if challenge := getattr(exc, "auth_header", None):
        headers["WWW-Authenticate"] = challenge
    if (wait := getattr(exc, "wait", None)) is not None:
        headers["Retry-After"] = str(wait)
    return http_error(status, None if _is_stock_text(exc) else exc.detail, headers)


def _is_stock_text(exc: exceptions.APIException) -> bool:
    owner = next(cls for cls in type(exc).__mro__ if cls.__module__ == exceptions.__name__)
    stock = str(vars(owner).get("default_detail"))
    if "{" in stock or isinstance(exc, exceptions.Throttled):  # DRF adds to these
        return str(exc.detail).startswith(stock.partition("{")[0])
    return str(exc.detail) == stock
