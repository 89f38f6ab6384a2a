"""The adapter for DRF: "EXCEPTION_HANDLER": "skill_errors.drf.exception_handler"."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from ._hooks.extras import require

require("rest_framework", "drf")

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, QueryDict
from rest_framework import exceptions
from rest_framework.settings import api_settings

from ._core.errors import SkillError
from ._core.mapping import http_error
from ._hooks import django_shared
from ._hooks.django_forms import Fault, from_faults, is_password
from ._validation.refusals import parser_error

__all__ = ["exception_handler"]


def exception_handler(exc: Exception, context: Mapping[str, Any]) -> HttpResponse | None:
    """Answer a DRF view's error with the envelope. A crash is left to Django and our middleware."""
    request = context["request"]
    rendered = django_shared.responder(_translate).respond(exc, request)
    if rendered is None:
        from rest_framework.views import exception_handler as stock  # reads the settings

        return stock(exc, dict(context))
    django_shared.roll_back()
    return django_shared.to_response(request, rendered)


def _translate(exc: Exception, request: Any) -> SkillError | None:
    if isinstance(exc, Http404 | PermissionDenied):
        return django_shared.translate(exc, request)
    if isinstance(exc, exceptions.ValidationError):
        return _validation_error(exc.detail, request)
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


def _validation_error(detail: Any, request: Any) -> SkillError:
    serializer = getattr(detail, "serializer", None)
    document = getattr(serializer, "initial_data", None)
    if serializer is None:
        try:
            document = request.data
        except exceptions.APIException:
            document = None
    location = "query" if document is request.query_params else None
    if isinstance(document, QueryDict):
        fields = getattr(serializer, "fields", {})
        document = {
            name: values if hasattr(fields.get(name), "child") else values[-1]
            for name, values in document.lists()
        }
    faults = list(_faults(detail, (), serializer))
    return from_faults(faults, document, _passwords(serializer, [document]), location)


def _faults(detail: Any, path: tuple[Any, ...], field: Any) -> Iterator[Fault]:
    """Walk DRF's nested errors beside the serializer."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            if key in (api_settings.NON_FIELD_ERRORS_KEY, "__all__"):
                yield from _faults(inner, path, field)
            else:
                yield from _faults(inner, (*path, key), _child(field, key))
        return
    for index, inner in enumerate([detail] if isinstance(detail, str) else detail):
        if isinstance(inner, str):
            yield Fault(path, getattr(inner, "code", None), str(inner), field)
        else:
            yield from _faults(inner, (*path, index), _child(field, index))


def _passwords(field: Any, values: list[Any]) -> list[Any]:
    """Find what was sent for the password fields at or below `field`, which was sent `values`."""
    if not values or is_password(field):
        return values
    if hasattr(field, "child"):
        containers = (
            v.values() if isinstance(v, dict) else v for v in values if isinstance(v, dict | list)
        )
        return _passwords(field.child, list(chain.from_iterable(containers)))
    return [
        password
        for name, inner in getattr(field, "fields", {}).items()
        for password in _passwords(
            inner, [v[name] for v in values if isinstance(v, dict) and name in v]
        )
    ]


def _child(field: Any, key: Any) -> Any:
    if hasattr(field, "child"):
        return field.child
    try:
        return field.fields[key]
    except (AttributeError, KeyError):
        return None
