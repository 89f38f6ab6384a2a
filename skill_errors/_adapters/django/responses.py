"""What the adapters for Django, DRF and Ninja have in common."""

from functools import cache
from typing import Any

from django.conf import settings
from django.core import exceptions
from django.core.signals import setting_changed
from django.db import connections
from django.dispatch import receiver
from django.http import Http404, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.log import log_response

from skill_errors._core.errors import SkillError
from skill_errors._core.mapping import http_error
from skill_errors._core.options import Options
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder, Translate

# The nearest base class decides. Django's own texts for these are meant for developers.
_BAD_REQUESTS: dict[type, str | None] = {
    exceptions.DisallowedHost: "Invalid Host header",
    exceptions.RequestDataTooBig: "The request body is too large",
    exceptions.TooManyFieldsSent: "The request has too many fields",
    exceptions.TooManyFilesSent: "The request has too many files",
    exceptions.SuspiciousOperation: None,
    MultiPartParserError: "The multipart body cannot be parsed",
}


class Envelope(HttpResponse):
    """A response of ours."""


def translate(exc: Exception, _: object) -> SkillError | None:
    """Say what Django's own exceptions stand for."""
    if isinstance(exc, Http404):
        return http_error(404)
    if isinstance(exc, exceptions.PermissionDenied | exceptions.BadRequest):
        status = 400 if isinstance(exc, exceptions.BadRequest) else 403
        return http_error(status, exc.args[0] if exc.args else None)
    cls = next((cls for cls in type(exc).__mro__ if cls in _BAD_REQUESTS), None)
    return http_error(400, _BAD_REQUESTS[cls]) if cls else None


def make_responder(translate: Translate | None, options: Options) -> Responder:
    """Make a responder from the SKILL_ERRORS setting, with `options` on top."""
    try:
        merged: Any = {**getattr(settings, "SKILL_ERRORS", {}), **options}
        return Responder(translate, lambda request: request.path_info, **merged)
    except (TypeError, ValueError) as exc:
        raise exceptions.ImproperlyConfigured(f"SKILL_ERRORS: {exc}") from exc


@cache
def responder(translate: Translate | None) -> Responder:
    """Give the responder for one framework's `translate`."""
    return make_responder(translate, {})


@receiver(setting_changed)
def _forget_settings(**_: object) -> None:
    responder.cache_clear()


def to_response(request: Any, rendered: Rendered) -> HttpResponse:
    """Make Django's response."""
    headers = rendered.headers
    response = Envelope(rendered.body, status=rendered.status, headers=dict(headers))
    for name, value in headers:
        if name.lower() == "set-cookie":
            response.cookies.load(value)
            del response[name]
    if rendered.status >= 500:  # or Django would log it as an error, and email ADMINS
        reason = response.reason_phrase
        log_response(
            "%s: %s", reason, request.path, response=response, request=request, level="warning"
        )
    return response


def roll_back() -> None:
    """Undo the request's writes: ATOMIC_REQUESTS commits whenever the view returns a response."""
    for alias, database in connections.settings.items():
        if database["ATOMIC_REQUESTS"] and connections[alias].in_atomic_block:
            connections[alias].set_rollback(True)
