"""What the adapters for Django, DRF and Ninja have in common."""

import sys
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from http.cookies import CookieError, Morsel, SimpleCookie
from operator import attrgetter
from typing import Any, cast

from django.conf import settings
from django.core import exceptions
from django.core.signals import setting_changed
from django.db import connections
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.log import log_response

from skill_errors._core.errors import SkillError, http_error
from skill_errors._core.levels import copy_of
from skill_errors._core.options import Options
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder, Translate

from .views import views_of

# The attribute of a request that holds the responder of the Ninja API that is serving it.
API_RESPONDER = "_skill_errors_responder"

# The nearest base class decides. Django's own texts for these are meant for developers.
_MEANINGS: dict[type, tuple[int, str | None]] = {
    Http404: (404, None),
    exceptions.BadRequest: (400, None),
    exceptions.DisallowedHost: (400, "Invalid Host header"),
    exceptions.RequestDataTooBig: (400, "The request body is too large"),
    exceptions.TooManyFieldsSent: (400, "The request has too many fields"),
    exceptions.TooManyFilesSent: (400, "The request has too many files"),
    exceptions.SuspiciousOperation: (400, None),
    MultiPartParserError: (400, "The multipart body cannot be parsed"),
}


def meaning(exc: Exception) -> tuple[int, Any] | None:
    """Return the status and the text that one of Django's own exceptions stands for."""
    if isinstance(exc, exceptions.PermissionDenied):
        return 403, exc.args[0] if exc.args else None
    return next((_MEANINGS[cls] for cls in type(exc).__mro__ if cls in _MEANINGS), None)


def is_http_error(cls: type[Exception]) -> bool:
    """Return whether Django defines this class, and has a status for it."""
    has_status = issubclass(cls, (exceptions.PermissionDenied, *_MEANINGS))
    return has_status and cls.__module__.startswith("django.")


def translate(exc: Exception, _: object) -> SkillError | None:
    """Return the error that one of Django's own exceptions stands for."""
    known = meaning(exc)
    return http_error(*known) if known else None


def merged(options: Options) -> Options:
    """Return the SKILL_ERRORS setting, with `options` on top."""
    return cast(Options, {**getattr(settings, "SKILL_ERRORS", {}), **options})


def make_responder(
    translate: Translate | None,
    options: Options,
    path_of: Callable[[Any], str] = attrgetter("path_info"),
) -> Responder:
    """Return a responder from the setting and `options`."""
    try:
        return Responder(translate, path_of, views_of, **merged(options))
    except (TypeError, ValueError) as exc:
        raise exceptions.ImproperlyConfigured(f"SKILL_ERRORS: {exc}") from exc


@cache
def responder(translate: Translate | None) -> Responder:
    """Return the site's responder for one framework's `translate`."""
    return make_responder(translate, {})


@receiver(setting_changed)
def _forget_settings(**_: object) -> None:
    responder.cache_clear()


def responder_for(request: HttpRequest) -> Responder:
    """Return the responder of the API that covers this request, or else the site's."""
    apis: Responder | None = getattr(request, API_RESPONDER, None)
    return apis if apis and apis.covers(request) else responder(translate)


class Envelope(HttpResponse):
    """A response that we made, which is never replaced."""


def convert(rendered: Rendered) -> Envelope:
    """Convert the core's response to Django's."""
    headers = rendered.headers
    response = Envelope(rendered.body, status=rendered.status, headers=dict(headers))
    for name, value in headers:
        if name.lower() == "set-cookie":
            add_cookie(response.cookies, value)
            del response[name]
    return response


def to_response(request: Any, rendered: Rendered) -> HttpResponse:
    """Return the response for an error that Django has not seen, and log a 5xx as a warning."""
    response = convert(rendered)
    if rendered.status >= 500:  # or Django would log it as an error, and email ADMINS
        reason = response.reason_phrase
        log_response(
            "%s: %s", reason, request.path, response=response, request=request, level="warning"
        )
    return response


def error_response(request: HttpRequest, error: SkillError) -> HttpResponse:
    """Return the response for an error, under the `SKILL_ERRORS` options.

    Return it from code that runs above our middleware, where raising would be a crash.

    Args:
        request: The request that failed.
        error: What to send. Another service's error is not relayed, as when it is raised.
    """
    if error.__traceback__ is None and (handled := sys.exception()):
        # As `raise` would, so that an error in the middle of the work invites no retry.
        error = copy_of(error)
        error.__context__ = handled
    ours = responder(translate)
    rendered = ours.respond(error, request) or ours.crash(error, request, traceback=True)
    return to_response(request, rendered)


def roll_back() -> None:
    """Undo the request's writes, as ATOMIC_REQUESTS commits whenever a view returns a response."""
    for alias, database in connections.settings.items():
        if database["ATOMIC_REQUESTS"] and connections[alias].in_atomic_block:
            connections[alias].set_rollback(True)


def add_cookie(cookies: SimpleCookie, header: str) -> None:
    """Add a header to a response's cookies, which are Django's only way to send more than one."""
    cookie = _AsGiven(header)
    # Two cookies may share a name, as when one is deleted for each of two paths.
    cookies[cookie.key if cookie.key and cookie.key not in cookies else header] = cookie


class _AsGiven(Morsel[str]):
    """A cookie that is written as its header, unless a middleware has changed it since.

    Python's own parser drops a cookie with an attribute that it does not know, or takes the
    attribute for a second cookie.
    """

    def __init__(self, header: str) -> None:
        super().__init__()
        (name, _, value), *attributes = (part.strip().partition("=") for part in header.split(";"))
        with suppress(CookieError):  # Python refuses some names that browsers take
            self.set(name, *SimpleCookie().value_decode(value))
        for key, _, text in attributes:
            if self.isReservedKey(key):
                self[key] = text or True
        self._header = header
        self._as_parsed = super().OutputString()

    def OutputString(self, attrs: Container[str] | None = None) -> str:  # noqa: N802
        written = super().OutputString(attrs)
        return self._header if written == self._as_parsed else written
