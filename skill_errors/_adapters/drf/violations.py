"""Violations from a serializer's errors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS
from rest_framework.fields import empty
from rest_framework.settings import api_settings
from rest_framework.utils.html import parse_html_list

from skill_errors._adapters.django.forms import CodedMessages
from skill_errors._core.errors import SkillError
from skill_errors._core.secrets import is_secret_name
from skill_errors._validation.document_errors import invalid
from skill_errors._validation.field_errors import list_errors

from .camel_case import renamer

_WITHOUT_BODY = ("GET", "HEAD", "DELETE")


def validation_error(detail: Any, request: Any) -> SkillError:
    """Make the error for the `detail` of DRF's `ValidationError`."""
    serializer = getattr(detail, "serializer", None)
    library = _Serializers()
    if request is None:  # it was raised in a worker
        return invalid(
            list_errors(library, serializer, getattr(serializer, "initial_data", None), detail)
        )
    if serializer is None:  # raised by hand, or by django-filter
        in_query = _blames_query(detail, request)
        document = request.query_params if in_query else _body(request)
    else:
        document = getattr(serializer, "initial_data", None)
        in_query = _is_query(document, request)
    library.rename = renamer(request, in_query)
    location = "query" if in_query else None
    return invalid(
        list_errors(library, serializer, _nested(serializer, document), detail, location)
    )


class _Serializers(CodedMessages):
    lists_hold_items = True

    def __init__(self) -> None:
        self.whole = (api_settings.NON_FIELD_ERRORS_KEY, NON_FIELD_ERRORS)

    def child(self, field: Any, key: Any) -> Any:
        if hasattr(field, "child"):
            return field.child
        return getattr(field, "fields", {}).get(key)

    def is_password(self, field: Any) -> bool:
        marked = getattr(field, "style", {}).get("input_type") == "password"
        return marked or is_secret_name(getattr(field, "source", None))  # it may be sent as another


def _body(request: Any) -> Any:
    # The view may never have read the body, so a parser may fail now, in any way.
    with suppress(Exception):
        return request.data
    return None


def _blames_query(detail: Any, request: Any) -> bool:
    """Tell whether errors that have no serializer are about the query."""
    if not isinstance(detail, dict):
        return False
    body = _body(request)
    if isinstance(body, Mapping) and any(name in body for name in detail):
        return False
    return request.method in _WITHOUT_BODY or any(name in request.query_params for name in detail)


def _is_query(document: Any, request: Any) -> bool:
    """Tell whether a serializer was given the query, or a copy of some of it."""
    query = request.query_params
    if document is query:
        return True
    if not isinstance(document, Mapping):
        return False
    if request.method in _WITHOUT_BODY:
        copied = not document or any(name in query for name in document)
    else:
        copied = bool(document) and all(
            name in query and document[name] in (query[name], query.getlist(name))
            for name in document
        )
    return copied and document is not _body(request)


def _nested(field: Any, value: Any) -> Any:
    """Lay out a form's flat names, such as `lines[0]count`, as the same data would be in JSON."""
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
