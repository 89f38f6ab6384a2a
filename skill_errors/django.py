"""The adapter for Django: "skill_errors.django.SkillErrorMiddleware", first in MIDDLEWARE."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from ._adapters.extras import require

require("django", "django")

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.conf import settings
from django.core.signals import got_request_exception
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase

from ._adapters.django.chain import relink
from ._adapters.django.forms import validation_error
from ._adapters.django.responses import Envelope, responder, to_response, translate
from ._core.errors import SkillError
from ._core.headers import BODY_HEADERS
from ._core.mapping import http_error
from ._core.render import Rendered

__all__ = ["SkillErrorMiddleware", "error_response", "validation_error"]

_OF_THE_PAGE = BODY_HEADERS | {"etag", "expires"}
_UNANSWERED = "_skill_errors_exception"


def error_response(request: HttpRequest, error: SkillError) -> HttpResponse:
    """Give the response for `error`, for code that runs above our middleware."""
    ours = responder(translate)
    return to_response(request, ours.respond(error, request) or ours.crash(error, traceback=True))


class SkillErrorMiddleware:
    """Makes every failure below it leave as the protocol's envelope, under WSGI and ASGI."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        responder(translate)  # refuses bad settings now, not at the first error
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        self._sees_all = relink(self, _answer)
        if self._is_async:
            markcoroutinefunction(self)
        got_request_exception.connect(_note_crash)

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        if self._is_async:
            return self.__acall__(request)
        response: HttpResponseBase = self.get_response(request)
        return response if response.status_code < 400 else self._replace_page(request, response)

    async def __acall__(self, request: HttpRequest) -> HttpResponseBase:
        response: HttpResponseBase = await self.get_response(request)
        return response if response.status_code < 400 else self._replace_page(request, response)

    def process_exception(self, request: HttpRequest, exc: Exception) -> HttpResponse | None:
        """Answer a view's error."""
        return _answer(request, exc)

    def _replace_page(self, request: HttpRequest, page: HttpResponseBase) -> HttpResponseBase:
        """Put the envelope in place of a page that Django made, and keep its headers."""
        exc = vars(request).pop(_UNANSWERED, None)
        if isinstance(page, Envelope) or not responder(translate).covers(request):
            return page
        unknown_url = not self._sees_all and page.status_code == 404 and not request.resolver_match
        if not (unknown_url or _is_stock(page)):
            return page
        rendered = _stand_in(request, page.status_code, exc)
        if rendered is None:
            return page
        kept = {name: value for name, value in page.items() if name.lower() not in _OF_THE_PAGE}
        headers = kept | dict(rendered.headers)
        response = Envelope(rendered.body, status=rendered.status, headers=headers)
        response.cookies = page.cookies
        vars(response)["_has_been_logged"] = getattr(page, "_has_been_logged", False)
        return response


def _answer(request: HttpRequest, exc: Exception) -> HttpResponse | None:
    """Answer now what Django would not log. The rest it must see first, so only note those."""
    if exc is vars(request).get(_UNANSWERED):
        return None
    rendered = responder(translate if isinstance(exc, Http404) else None).respond(exc, request)
    if rendered is not None:
        return to_response(request, rendered)
    vars(request)[_UNANSWERED] = exc
    return None


def _note_crash(request: HttpRequest | None = None, **_: object) -> None:
    if request is not None:
        vars(request)[_UNANSWERED] = sys.exception()


def _is_stock(page: HttpResponseBase) -> bool:
    """Django logs its own error pages as it makes them, and the application's only at the end."""
    ninjas_405 = page.status_code == 405 and getattr(page, "content", b"") == b"Method not allowed"
    return ninjas_405 or getattr(page, "_has_been_logged", False)


def _stand_in(request: HttpRequest, status: int, exc: Exception | None) -> Rendered | None:
    ours = responder(translate)
    if exc is None:  # a wrong method, or CSRF: these raise nothing
        error = http_error(status, "CSRF verification failed" if status == 403 else None)
        return ours.render(error) if error else None
    rendered = ours.respond(exc, request)
    if rendered is None and not settings.DEBUG:
        return ours.crash(exc, traceback=True)  # with DEBUG off, Django prints none
    return rendered
