"""Violations from a serializer's errors."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.http import QueryDict
from rest_framework import exceptions
from rest_framework.settings import api_settings

from skill_errors._adapters.django.forms import Fault, from_faults, is_password
from skill_errors._core.errors import SkillError


def validation_error(detail: Any, request: Any) -> SkillError:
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
