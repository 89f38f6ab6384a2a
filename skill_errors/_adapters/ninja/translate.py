"""What Ninja's exceptions mean."""

import math
from typing import Any

from ninja import NinjaAPI, errors

from skill_errors._adapters.django import responses
from skill_errors._core.errors import SkillError
from skill_errors._core.mapping import http_error
from skill_errors._validation.document_errors import json_fault, unreadable

from .challenges import challenges
from .violations import validation_error

_STOCK_TEXTS = [
    exc.message
    for exc in (errors.AuthenticationError(), errors.AuthorizationError(), errors.Throttled(None))
]
_UNPARSED = "Cannot parse request body"


def translate(api: NinjaAPI, exc: Exception, request: Any) -> SkillError | None:
    """Give the error for one of Ninja's exceptions, or of Django's."""
    if isinstance(exc, errors.ValidationError):
        return validation_error(exc, api, request)
    if not isinstance(exc, errors.HttpError):
        return responses.translate(exc, request)
    if exc.__cause__ and str(exc.message).startswith(_UNPARSED):
        # Under DEBUG the message holds the exception's text.
        return unreadable(json_fault(exc.__cause__) or "the body cannot be parsed")
    return from_http_error(exc, challenges(request) if exc.status_code == 401 else [])


def from_http_error(exc: errors.HttpError, ways_to_authenticate: list[str]) -> SkillError | None:
    """Give the error for Ninja's exception, or None below 400."""
    headers = [("WWW-Authenticate", way) for way in ways_to_authenticate]
    if (wait := getattr(exc, "wait", None)) is not None:
        headers.append(("Retry-After", str(math.ceil(wait))))
    message = None if exc.message in _STOCK_TEXTS else exc.message
    return http_error(exc.status_code, message, headers)
