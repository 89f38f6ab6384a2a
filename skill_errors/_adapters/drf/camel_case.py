"""The keys that the caller wrote, where djangorestframework-camel-case has changed them."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.http import QueryDict, RawPostDataException

from skill_errors._validation.locate import value_at
from skill_errors._validation.shape import Path

_PACKAGE = "djangorestframework_camel_case"


def renamer(request: Any, in_query: bool) -> Callable[[Path], Path] | None:
    """Give the function that spells a path as the caller did, or None if no key was changed."""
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
    """A key is looked for in the `original` document. If it is not there, it gets camel case."""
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
