"""What DRF's exceptions mean."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, QueryDict
from rest_framework import exceptions

from skill_errors._adapters.django import responses
from skill_errors._core.errors import SkillError
from skill_errors._core.mapping import http_error
from skill_errors._validation.document_errors import json_fault, unreadable

from .violations import validation_error


def translate(exc: Exception, request: Any) -> SkillError | None:
    """Give the error for an exception that DRF's own handler would answer."""
    if isinstance(exc, Http404 | PermissionDenied):
        return responses.translate(exc, request)
    if isinstance(exc, exceptions.ParseError | RecursionError):
        fault = json_fault(exc.__context__ if isinstance(exc, exceptions.ParseError) else exc)
        if fault and _failed_to_parse_json(request):
            return unreadable(fault)
    if not isinstance(exc, exceptions.APIException):
        return None
    is_invalid = isinstance(exc, exceptions.ValidationError)
    error = _invalid(exc, request) if is_invalid else _refusal(exc)
    if error and (code := _own_code(exc)):
        error.details = {"code": code} | error.details
    return error


def _failed_to_parse_json(request: Any) -> bool:
    """When a parser fails, DRF leaves an empty QueryDict as the data. No JSON is parsed to one."""
    try:
        return "json" in request.content_type and isinstance(request.data, QueryDict)
    except Exception:  # the body had not been parsed until now, so the failure was another
        return False


def _invalid(exc: exceptions.APIException, request: Any) -> SkillError | None:
    invalid = validation_error(exc.detail, request)
    if exc.status_code == exceptions.ValidationError.status_code:
        return invalid
    error = http_error(exc.status_code)
    if error:
        error.details = invalid.details
    return error


def _refusal(exc: exceptions.APIException) -> SkillError | None:
    status, headers = exc.status_code, {}
    if isinstance(exc, exceptions.NotAuthenticated | exceptions.AuthenticationFailed):
        status = 401  # DRF makes it 403 if it has no challenge to send, but we have one
    if challenge := getattr(exc, "auth_header", None):
        headers["WWW-Authenticate"] = challenge
    if (wait := getattr(exc, "wait", None)) is not None:
        headers["Retry-After"] = str(wait)
    return http_error(status, None if _has_stock_text(exc) else exc.detail, headers)


def _stock_class(exc: exceptions.APIException) -> Any:
    return next(cls for cls in type(exc).__mro__ if cls.__module__ == exceptions.__name__)


def _own_code(exc: exceptions.APIException) -> str | None:
    """Give the code that the application chose, for the class or for this exception."""
    code = getattr(exc.detail, "code", None) or exc.default_code
    return None if code == _stock_class(exc).default_code else code


def _has_stock_text(exc: exceptions.APIException) -> bool:
    stock = str(_stock_class(exc).default_detail)
    if "{" in stock or isinstance(exc, exceptions.Throttled):  # DRF adds to these
        return str(exc.detail).startswith(stock.partition("{")[0])
    return str(exc.detail) == stock
