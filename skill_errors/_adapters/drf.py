"""What DRF's exceptions mean, and the violations in a serializer's errors."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied
from django.http import Http404, QueryDict, RawPostDataException
from rest_framework import exceptions
from rest_framework.fields import empty
from rest_framework.settings import api_settings
from rest_framework.utils.html import parse_html_list

from skill_errors._adapters.django.forms import CodedMessages
from skill_errors._core.errors import SkillError, http_error
from skill_errors._core.redaction.names import is_secret_name
from skill_errors._validation.form_libraries.report import list_errors
from skill_errors._validation.paths import Path, value_at
from skill_errors._validation.refusals import json_fault, unreadable

from .django import responses


def translate(exc: Exception, request: Any) -> SkillError | None:
    """Return the error for an exception that DRF's own handler would answer."""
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
    """Return whether the body was bad JSON. DRF then leaves an empty QueryDict as the data."""
    try:
        return "json" in request.content_type and isinstance(request.data, QueryDict)
    except Exception:  # the body had not been parsed until now, so the failure was another
        return False


def _invalid(exc: exceptions.APIException, request: Any) -> SkillError | None:
    invalid = validation_error(exc.detail, request)
    if exc.status_code == exceptions.ValidationError.status_code:
        return invalid
    if error := http_error(exc.status_code):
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
    """Return the code that the application chose, for the class or for this exception."""
    code = getattr(exc.detail, "code", None) or exc.default_code
    return None if code == _stock_class(exc).default_code else code


def _has_stock_text(exc: exceptions.APIException) -> bool:
    stock = str(_stock_class(exc).default_detail)
    if "{" in stock or isinstance(exc, exceptions.Throttled):  # DRF adds to these
        return str(exc.detail).startswith(stock.partition("{")[0])
    return str(exc.detail) == stock


# Violations from a serializer's errors.


_WITHOUT_BODY = ("GET", "HEAD", "DELETE")


def validation_error(detail: Any, request: Any) -> SkillError:
    """Return the error for the `detail` of DRF's `ValidationError`.

    A password box makes a field secret, but `write_only` does not.
    """
    serializer, library = getattr(detail, "serializer", None), _Serializers()
    document = getattr(serializer, "initial_data", None)
    if request is None:  # it was raised in a worker
        return list_errors(library, serializer, document, detail)
    if serializer is None:  # raised by hand, or by django-filter
        in_query = _blames_query(detail, request)
        document = request.query_params if in_query else _body(request)
    else:
        in_query = _is_query(document, request)
    library.rename = renamer(request, in_query)
    location = "query" if in_query else None
    return list_errors(library, serializer, _nested(serializer, document), detail, location)


class _Serializers(CodedMessages):
    lists_hold_items = True

    def __init__(self) -> None:
        super().__init__()
        self.whole = (api_settings.NON_FIELD_ERRORS_KEY, NON_FIELD_ERRORS)

    def child(self, field: Any, key: Any) -> Any:
        return field.child if hasattr(field, "child") else getattr(field, "fields", {}).get(key)

    def is_password(self, field: Any) -> bool:
        marked = getattr(field, "style", {}).get("input_type") == "password"
        return marked or is_secret_name(getattr(field, "source", None))  # it may be sent as another


def _body(request: Any) -> Any:
    # The view may never have read the body, so a parser may fail now, in any way.
    with suppress(Exception):
        return request.data
    return None


def _blames_query(detail: Any, request: Any) -> bool:
    """Return whether errors that have no serializer are about the query."""
    if not isinstance(detail, dict):
        return False
    body = _body(request)
    if isinstance(body, Mapping) and any(name in body for name in detail):
        return False
    return request.method in _WITHOUT_BODY or any(name in request.query_params for name in detail)


def _is_query(document: Any, request: Any) -> bool:
    """Return whether a serializer was given the query, or a copy of some of it."""
    query = request.query_params
    if document is query or not isinstance(document, Mapping):
        return document is query
    if request.method in _WITHOUT_BODY:
        copied = not document or any(name in query for name in document)
    else:
        same = (k in query and v in (query[k], query.getlist(k)) for k, v in document.items())
        copied = bool(document) and all(same)
    return copied and document is not _body(request)


def _nested(field: Any, value: Any) -> Any:
    """Return a form's data, with flat names such as `lines[0]count`, nested as in JSON."""
    if hasattr(field, "child") and isinstance(value, list):
        flat = any(hasattr(item, "getlist") for item in value)
        return [_nested(field.child, item) for item in value] if flat else value
    if not hasattr(value, "getlist"):
        return value
    if getattr(field, "many", False):  # only at the root, whose name is empty
        return _nested(field, parse_html_list(value, default=[]))
    document = dict(value.items())
    for name, member in getattr(field, "fields", {}).items():
        sent = member.get_value(value)
        if sent is not empty and (name not in document or isinstance(sent, list)):
            document[name] = _nested(member, sent)
    return document


# The keys that the caller wrote, where djangorestframework-camel-case has changed them.


_PACKAGE = "djangorestframework_camel_case"


def renamer(request: Any, in_query: bool) -> Callable[[Path], Path] | None:
    """Return the function that spells a path as the caller did, or None if no key was changed."""
    if in_query:
        if f"{_PACKAGE}.middleware.CamelCaseMiddleWare" not in settings.MIDDLEWARE:
            return None
        return _renamer(QueryDict(request.META.get("QUERY_STRING")))
    camel = [p for p in request.parsers if any(_PACKAGE in c.__module__ for c in type(p).__mro__)]
    if not camel or request.negotiator.select_parser(request, request.parsers) not in camel:
        return None
    with suppress(RawPostDataException, ValueError, RecursionError):
        return _renamer(json.loads(request.body))
    return _renamer(None)  # a form, or a body that is gone once it has been parsed


def _renamer(original: Any) -> Callable[[Path], Path]:
    """Return a function that spells each key as `original` does, or else in camel case."""
    camelize = import_module(f"{_PACKAGE}.util").camelize
    options = import_module(f"{_PACKAGE}.settings").api_settings.JSON_UNDERSCOREIZE

    @cache
    def sent(path: Path) -> Path:
        if not path:
            return ()
        parent, key = sent(path[:-1]), path[-1]
        if isinstance(key, str):
            key = keys_at(parent).get(_letters(key)) or next(iter(camelize({key: 0}, **options)))
        return (*parent, key)

    @cache
    def keys_at(path: Path) -> dict[str, str]:
        value = value_at(original, path)
        return {_letters(key): key for key in value} if isinstance(value, Mapping) else {}

    return sent


def _letters(key: str) -> str:
    return key.replace("_", "").lower()
