"""Putting the envelope in place of Django's error pages.

A protocol error is answered at once. Django handles any other exception first, so that its
logs, signals and handlers work as they would without us, and we replace its page on the way out.
"""

from typing import NoReturn, cast

from django.conf import settings
from django.core.handlers.exception import convert_exception_to_response
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotFound
from django.urls import get_resolver, get_urlconf

from skill_errors._core.headers import BODY_HEADERS
from skill_errors._core.mapping import http_error
from skill_errors._core.render import Rendered
from skill_errors._core.responder import Responder

from .evidence import FAILURE, Failure, note
from .responses import convert, meaning, responder, responder_for, to_response, translate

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
