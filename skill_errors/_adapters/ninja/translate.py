"""What Ninja's exceptions mean."""

import math
from typing import Any

from django.http import HttpRequest
from ninja import NinjaAPI, errors

from skill_errors._adapters.django import responses
from skill_errors._adapters.django.views import ninja_operations
from skill_errors._core.errors import SkillError, http_error
from skill_errors._core.headers import challenge
from skill_errors._validation import refusals

from .violations import validation_error

_STOCK = (errors.AuthenticationError(), errors.AuthorizationError(), errors.Throttled(None))
_UNPARSED = "Cannot parse request body"


def translate(api: NinjaAPI, exc: Exception, request: Any) -> SkillError | None:
    """Return the error for one of Ninja's exceptions, or of Django's."""
    if isinstance(exc, errors.ValidationError):
        return validation_error(exc, api, request)
    if not isinstance(exc, errors.HttpError):
        return responses.translate(exc, request)
    if exc.__cause__ and str(getattr(exc, "message", "")).startswith(_UNPARSED):
        # Under DEBUG the message holds the exception's text.
        fault = refusals.json_fault(exc.__cause__)
        return refusals.unreadable(fault or "the body cannot be parsed")
    return from_http_error(exc, challenges(request) if exc.status_code == 401 else [])


def from_http_error(exc: errors.HttpError, ways_to_authenticate: list[str]) -> SkillError | None:
    """Return the error for Ninja's exception, or None below 400."""
    headers = [("WWW-Authenticate", way) for way in ways_to_authenticate]
    if (wait := getattr(exc, "wait", None)) is not None:
        headers.append(("Retry-After", str(math.ceil(wait))))
    text = getattr(exc, "message", None)  # django-ninja-extra's subclasses have none
    message = None if text in [stock.message for stock in _STOCK] else text
    return http_error(exc.status_code, message, headers)


# The WWW-Authenticate challenges of an operation's auth classes. Ninja itself sends none.


_BEARER = challenge(None, None)


def challenges(request: HttpRequest) -> list[str]:
    """Return one challenge for each way to authenticate, or none if the core's own will do."""
    operations = ninja_operations(request)
    callbacks = [auth for each in operations for auth in getattr(each, "auth_callbacks", ())]
    found = list(dict.fromkeys(map(_challenge, callbacks)))
    return [] if found == [_BEARER] else found  # the core's also names the scopes


def _challenge(auth: object) -> str:
    if getattr(auth, "openapi_type", None) == "apiKey":
        return challenge("api_key", None)
    return _BEARER.replace("Bearer", getattr(auth, "openapi_scheme", "bearer").capitalize())
