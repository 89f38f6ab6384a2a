"""The WWW-Authenticate challenges of an operation's auth classes. Ninja itself sends none."""

from inspect import getclosurevars, unwrap
from typing import Any

from django.http import HttpRequest

from skill_errors._core.headers import challenge
from skill_errors._core.log import warn_of_changed_internals

_BEARER = challenge(None, None)


def challenges(request: HttpRequest) -> list[str]:
    """Give one challenge for each way to authenticate, or none if the core's own will do."""
    found = list(dict.fromkeys(map(_challenge, _auth_callbacks(request))))
    return [] if found == [_BEARER] else found  # the core's also names the scopes


def _challenge(auth: object) -> str:
    if getattr(auth, "openapi_type", None) == "apiKey":
        return challenge("api_key", None)
    return _BEARER.replace("Bearer", getattr(auth, "openapi_scheme", "bearer").capitalize())


def _auth_callbacks(request: Any) -> list[object]:
    """Ninja tells a handler nothing of the operation, so we ask the view that Django called."""
    if request.resolver_match is None:  # a test has called the view itself
        return []
    try:
        operations = (
            getclosurevars(unwrap(request.resolver_match.func)).nonlocals["self"].operations
        )
        return next(list(op.auth_callbacks) for op in operations if request.method in op.methods)
    except (AttributeError, KeyError, TypeError, StopIteration):
        warn_of_changed_internals("Django Ninja", "a 401's challenge ignores its auth classes")
        return []
