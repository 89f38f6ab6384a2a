"""Recognising the error pages that Django makes, and putting the envelope in their place."""

import sys
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from django.conf import settings
from django.core.handlers.exception import convert_exception_to_response
from django.core.signals import got_request_exception, setting_changed
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseNotAllowed,
    HttpResponseNotFound,
)
from django.urls import get_callable, get_resolver, get_urlconf
from django.views.generic import RedirectView

from skill_errors._core.errors import http_error
from skill_errors._core.headers import BODY_HEADERS
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder

from .responses import Envelope, convert, meaning, responder, responder_for, to_response, translate

FAILURE = "_skill_errors_failure"

_PRECONDITIONS = ("If-Match", "If-None-Match", "If-Unmodified-Since")


@dataclass(slots=True)
class Failure:
    """What went wrong in one request.

    Attributes:
        exc: The exception, if one was raised.
        page: The page that Django made for it, if we saw that being made.
        message: What to tell the caller where there is no exception.
    """

    exc: Exception | None = None
    page: HttpResponseBase | None = None
    message: str | None = None


def note(request: HttpRequest, failure: Failure) -> None:
    """Keep a failure on the request, in place of any earlier one."""
    setattr(request, FAILURE, failure)


def failure_behind(
    request: HttpRequest, page: HttpResponseBase, sees_pages: bool
) -> Failure | None:
    """Give the failure for which Django made `page`, or None if nothing shows that it did."""
    # A status below 400 is no proof of success: a site's handler404 may forget to set one.
    if (page.status_code < 400 and not hasattr(request, FAILURE)) or type(page) is Envelope:
        return None
    failure: Failure | None = vars(request).pop(FAILURE, None)
    if failure and failure.page:
        return failure if failure.page is page else None
    logged_early = _was_logged_early(page)
    if failure and logged_early and not sees_pages:
        return failure
    if (logged_early and _is_djangos_refusal(request, page)) or _is_ninjas_refusal(request, page):
        return Failure()
    return None


def _was_logged_early(page: HttpResponseBase) -> bool:
    """Django logs its own pages as it makes them, and the application's once they have left us."""
    # The first answer is kept, because an application may return one response many times.
    logged = getattr(page, "_has_been_logged", False)
    return bool(vars(page).setdefault("_skill_errors_logged_early", logged))


def _is_djangos_refusal(request: HttpRequest, page: HttpResponseBase) -> bool:
    """Recognise the empty pages that Django returns without raising anything."""
    if getattr(page, "content", None) != b"":
        return False
    if page.status_code == 412:
        return any(name in request.headers for name in _PRECONDITIONS)
    if page.status_code == 410 and request.resolver_match:
        return issubclass(getattr(request.resolver_match.func, "view_class", object), RedirectView)
    return _refuses_the_method(request, page)


def _is_ninjas_refusal(request: HttpRequest, page: HttpResponseBase) -> bool:
    match = request.resolver_match
    return (
        match is not None
        and match.app_names[-1:] == ["ninja"]
        and _refuses_the_method(request, page)
        and getattr(page, "content", None) == b"Method not allowed"
    )


def _refuses_the_method(request: HttpRequest, page: HttpResponseBase) -> bool:
    allowed = page.headers.get("Allow", "").split(", ")
    return isinstance(page, HttpResponseNotAllowed) and request.method not in allowed


def listen() -> None:
    """Start to hear of crashes and of CSRF failures. Doing so again changes nothing."""
    got_request_exception.connect(_note_crash)
    setting_changed.connect(_stand_before_csrf_view)
    _stand_before_csrf_view()


def _note_crash(request: HttpRequest | None = None, **_: object) -> None:
    exc = sys.exception()
    if request is not None and isinstance(exc, Exception):
        note(request, Failure(exc))


def _stand_before_csrf_view(**_: object) -> None:
    """A CSRF check raises and signals nothing. Its one hook is the view that this setting names."""
    ours = f"{__name__}.{csrf_failure.__name__}"
    if ours != settings.CSRF_FAILURE_VIEW:
        settings.SKILL_ERRORS_CSRF_FAILURE_VIEW = settings.CSRF_FAILURE_VIEW
        settings.CSRF_FAILURE_VIEW = ours


def csrf_failure(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
    """Give the page of the site's own CSRF failure view, and note that it is one."""
    view = get_callable(settings.SKILL_ERRORS_CSRF_FAILURE_VIEW)
    page: HttpResponseBase = view(request, *args, **kwargs)
    note(request, Failure(page=page, message="CSRF verification failed"))
    return page


# Putting the envelope in place of Django's error pages.
#
# A protocol error is answered at once. Django handles any other exception first, so that its
# logs, signals and handlers work as they would without us, and we replace its page on the way out.


_OF_THE_PAGE = BODY_HEADERS | {"etag", "expires", "last-modified"}
_OF_THE_ERROR = ("Retry-After", "WWW-Authenticate")


def answer_early(
    request: HttpRequest, exc: Exception, *, sees_pages: bool = True
) -> HttpResponse | None:
    """Answer a protocol error. Only note any other exception.

    `sees_pages` is false if a middleware hides the links below it, where Django makes its pages.
    """
    noted: Failure | None = getattr(request, FAILURE, None)
    if noted and noted.exc is exc:
        return None
    # Django's 404 page bears no mark by which we could know it later.
    now_or_never = not sees_pages and isinstance(exc, Http404)
    if rendered := responder(translate if now_or_never else None).respond(exc, request):
        return to_response(request, rendered)
    note(request, Failure(exc))
    return None


def djangos_page(request: HttpRequest, exc: Exception) -> HttpResponseBase:
    """Have Django handle the exception that was just noted, and note the page that it makes."""

    def fail(_: HttpRequest) -> NoReturn:
        raise exc

    page: HttpResponseBase
    if isinstance(exc, Http404) and _would_discard_404_page(request):
        page = HttpResponseNotFound()
    else:
        page = cast(HttpResponseBase, convert_exception_to_response(fail)(request))
    getattr(request, FAILURE).page = page
    return page


def _would_discard_404_page(request: HttpRequest) -> bool:
    """Rendering the page is most of a 404's cost, and only a site's own handler can surprise us."""
    module = get_resolver(get_urlconf()).urlconf_module
    return not hasattr(module, "handler404") and responder_for(request).covers(request)


def replace_page(
    request: HttpRequest, page: HttpResponseBase, failure: Failure
) -> HttpResponseBase:
    """Give the envelope for `failure`, with the headers of the page that Django made for it."""
    ours = responder_for(request)
    if 300 <= page.status_code < 400 or not ours.covers(request):
        return page
    rendered = _answer(ours, request, failure, page)
    if rendered is None:
        return page
    response = convert(rendered)
    response.cookies.update(page.cookies)
    for name, value in page.items():
        if name.lower() not in _OF_THE_PAGE:
            response.headers.setdefault(name, value)
    # Otherwise Django would log the failure again, and email ADMINS again.
    vars(response)["_has_been_logged"] = getattr(page, "_has_been_logged", False)
    return response


def _answer(
    ours: Responder, request: HttpRequest, failure: Failure, page: HttpResponseBase
) -> Rendered | None:
    """Answer a failure. The site's own page for it may have chosen another error status."""
    exc, status = failure.exc, page.status_code
    if exc is None:
        usual, message = 403, failure.message  # only a CSRF failure view can answer with 200
    elif known := meaning(exc):
        usual, message = known
    else:
        # With DEBUG off, Django prints no traceback.
        rendered = ours.answer(exc, request, debug=settings.DEBUG, traceback=True)
        if rendered and rendered.is_crash and status >= 400:
            rendered.status = status
        return rendered
    headers = {name: page[name] for name in _OF_THE_ERROR if page.has_header(name)}
    error = http_error(status if status >= 400 else usual, message, headers)
    return ours.render(error, exc, request) if error else None
