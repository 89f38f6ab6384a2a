"""The adapter for Django Ninja: `install(api)`, beside Django's middleware."""

import math
from functools import partial
from typing import Any, Unpack

from ._adapters.extras import require

require("ninja", "ninja")

from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, errors

from ._adapters.django import responses
from ._adapters.ninja.violations import RequestError, validation_error
from ._core.errors import SkillError
from ._core.mapping import http_error
from ._core.options import Options
from ._validation.document_errors import (
    json_fault,
    unreadable,
)

__all__ = ["install"]

_STOCK_TEXTS = ("Unauthorized", "Forbidden", "Too many requests.")


def install(api: NinjaAPI, **options: Unpack[Options]) -> None:
    """Make the errors of `api` leave as the envelope. Your own exception handlers come first.

    The options are those of the SKILL_ERRORS setting, unless they are given here.
    """
    translate = partial(_translate, api)
    responder = responses.make_responder(translate, options)
    handlers, on_exception = api._exception_handlers, api.on_exception
    stock_handlers = dict(handlers)
    list_errors = api.validation_error_from_error_contexts

    def handle(cls: type[Exception], request: HttpRequest, exc: Any) -> HttpResponse:
        if rendered := responder.respond(exc, request):
            return responses.to_response(request, rendered)
        if cls is Exception and responses.translate(exc, request):
            raise exc  # Django's own, which Ninja would take for a crash under DEBUG
        response: HttpResponse = stock_handlers.get(cls, stock_handlers[Exception])(request, exc)
        return response

    def roll_back_failures(request: HttpRequest, exc: Any) -> HttpResponse:
        response = on_exception(request, exc)
        if response.status_code >= 400:
            responses.roll_back()
        return response

    for cls in (
        Exception,
        Http404,
        errors.HttpError,
        errors.ValidationError,
        *responder.known_exceptions,
    ):
        present = getattr(handlers.get(cls), "func", handlers.get(cls))
        if present is None or present.__module__ == errors.__name__:
            api.add_exception_handler(cls, partial(handle, cls))
    # Ninja offers both methods for overriding.
    vars(api).update(
        on_exception=roll_back_failures,
        validation_error_from_error_contexts=partial(RequestError, list_errors),
    )


def _translate(api: NinjaAPI, exc: Exception, request: Any) -> SkillError | None:
    if isinstance(exc, errors.ValidationError):
        return validation_error(exc, api, request)
    if not isinstance(exc, errors.HttpError):
        return responses.translate(exc, request) if isinstance(exc, Http404) else None
    if str(exc.message).startswith("Cannot parse request body"):
        # Under DEBUG the message holds the exception's text.
        return unreadable(json_fault(exc.__cause__) or "the body cannot be parsed")
    wait = getattr(exc, "wait", None)
    headers = None if wait is None else {"Retry-After": str(math.ceil(wait))}
    return http_error(
        exc.status_code, None if exc.message in _STOCK_TEXTS else exc.message, headers
    )
