"""Putting the envelope in place of the error pages that Django makes.

A protocol error becomes an envelope at once. Any other failure is recorded on the request, and
Django handles it first, so that its logs, signals and handlers work as they would without us. We
replace Django's response on its way out. A response that the application made is left alone.
"""

import sys
from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.core.handlers.exception import response_for_exception
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.views.generic import RedirectView

from skill_errors._core.errors import http_error
from skill_errors._core.handlers import respond_despite
from skill_errors._core.headers import BODY_HEADERS
from skill_errors._core.render import Rendered
from skill_errors._core.streams import note_if_from_body

from .responses import Envelope, convert, meaning, responder, responder_for, to_response, translate

_FAILURE = "_skill_errors_failure"  # the attribute of a request that holds its `Failure`
_PRECONDITIONS = ("If-Match", "If-None-Match", "If-Unmodified-Since")
_PAGE_HEADERS = BODY_HEADERS | {"expires"}
_VERSION_HEADERS = {"etag", "last-modified"}
_ERROR_HEADERS = ("Retry-After", "WWW-Authenticate")


@dataclass(slots=True)
class Failure:
    """What went wrong in one request.

    Attributes:
        exc: The exception, if one was raised.
        response: The response that Django made for it, if we saw that being made.
        status: The status with which Django made it.
        message: The message for the caller, where there is no exception.
    """

    exc: Exception | None = None
    response: HttpResponseBase | None = None
    status: int | None = None
    message: str | None = None

    def note_page(self, response: HttpResponseBase) -> None:
        self.response, self.status = response, response.status_code

    def has_page(self, response: HttpResponseBase) -> bool:
        """Return whether `response` is Django's page, which no middleware made a success."""
        is_rescued = response.status_code < 400 and response.status_code != self.status
        return response is self.response and not is_rescued


def respond_or_record(
    request: HttpRequest, exc: Exception, *, sees_all: bool = True
) -> HttpResponse | None:
    """Return the envelope for a protocol error. Record any other exception, and return None.

    `sees_all` is false if a middleware hides the chain below it, where Django makes its pages.
    """
    recorded: Failure | None = getattr(request, _FAILURE, None)
    if recorded and recorded.exc is exc:
        return None
    # Django's 404 page bears no mark by which we could know it later.
    now_or_never = not sees_all and isinstance(exc, Http404)
    if rendered := responder(translate if now_or_never else None).respond(exc, request):
        exc.__traceback__ = None  # asgiref's frames hold it in a cycle, with the view's locals
        return to_response(request, rendered)
    setattr(request, _FAILURE, Failure(exc))
    return None


def handle_exception(request: HttpRequest, exc: Exception) -> HttpResponseBase:
    """Return the envelope for a protocol error, or else record and return Django's response."""
    if request.resolver_match:  # the view may have run, and a middleware have read its stream
        note_if_from_body(exc)
    if response := respond_or_record(request, exc):
        return response
    try:
        page = response_for_exception(request, exc)
    except Exception as raised:  # the site's handler500 has failed, or Django is told to raise
        answer = partial(responder_for(request).answer, request=request, traceback=True)
        if settings.DEBUG_PROPAGATE_EXCEPTIONS or not (
            sent := respond_despite(raised, exc, answer)
        ):
            raise
        return convert(sent)
    getattr(request, _FAILURE).note_page(page)
    return page


def record_crash(request: HttpRequest | None = None, **_: object) -> None:
    """Receive Django's `got_request_exception`."""
    if request is not None and isinstance(exc := sys.exception(), Exception):
        setattr(request, _FAILURE, Failure(exc))


def record_refusal(request: HttpRequest, page: HttpResponseBase, message: str) -> None:
    """Record a page that Django has made without any exception."""
    failure = Failure(message=message)
    failure.note_page(page)
    setattr(request, _FAILURE, failure)


def pop_failure(request: HttpRequest, response: HttpResponseBase, sees_all: bool) -> Failure | None:
    """Return the failure for which Django made `response`, or None if nothing shows that it did."""
    failure: Failure | None = vars(request).pop(_FAILURE, None)
    # A status below 400 is no proof of success: a site's handler404 may forget to set one.
    if (response.status_code < 400 and not failure) or type(response) is Envelope:
        return None
    if failure and failure.response:
        return failure if failure.has_page(response) else None
    # Only this private flag sets Django's responses apart: it logs its own as it makes them, and
    # the application's later. We keep its first value, as one response may be returned again.
    logged = getattr(response, "_has_been_logged", False)
    is_djangos = vars(response).setdefault("_skill_errors_logged_early", logged)
    if failure and is_djangos and not sees_all:
        return failure
    is_refusal = is_djangos and _is_djangos_refusal(request, response)
    return Failure() if is_refusal or _is_ninjas_refusal(request, response) else None


def _is_djangos_refusal(request: HttpRequest, response: HttpResponseBase) -> bool:
    """Return whether this is one of the empty errors that Django returns without raising."""
    if getattr(response, "content", None) != b"":
        return False
    if response.status_code == 412:
        return any(name in request.headers for name in _PRECONDITIONS)
    if response.status_code == 410 and request.resolver_match:
        return issubclass(getattr(request.resolver_match.func, "view_class", object), RedirectView)
    return _refuses_the_method(request, response)


def _is_ninjas_refusal(request: HttpRequest, response: HttpResponseBase) -> bool:
    return (
        getattr(request.resolver_match, "app_names", [])[-1:] == ["ninja"]
        and _refuses_the_method(request, response)
        and getattr(response, "content", None) == b"Method not allowed"
    )


def _refuses_the_method(request: HttpRequest, response: HttpResponseBase) -> bool:
    allowed = response.headers.get("Allow", "").split(", ")
    return isinstance(response, HttpResponseNotAllowed) and request.method not in allowed


def replace_page(
    request: HttpRequest, original: HttpResponseBase, failure: Failure
) -> HttpResponseBase:
    """Return the envelope for `failure`, with the headers and cookies of Django's response."""
    if (rendered := _render(request, original, failure)) is None:
        return original
    response = convert(rendered)
    response.cookies.update(original.cookies)
    # A 412 names the version of the resource. On any other response, that is the page's version.
    stale = _PAGE_HEADERS if original.status_code == 412 else _PAGE_HEADERS | _VERSION_HEADERS
    for name, value in original.items():
        if name.lower() not in stale:
            response.headers.setdefault(name, value)
    # Otherwise Django would log the failure again, and email ADMINS again.
    vars(response)["_has_been_logged"] = getattr(original, "_has_been_logged", False)
    return response


def _render(request: HttpRequest, original: HttpResponseBase, failure: Failure) -> Rendered | None:
    """Render a failure, with the error status that the site's own handler may have chosen."""
    ours, exc, status = responder_for(request), failure.exc, original.status_code
    if 300 <= status < 400 or not ours.covers(request):
        return None
    if exc is None:
        usual, message = 403, failure.message  # only a CSRF failure view can return a 200
    elif known := meaning(exc):
        usual, message = known
    else:
        # With DEBUG off, Django prints no traceback.
        rendered = ours.answer(exc, request, debug=settings.DEBUG, traceback=True)
        if rendered and rendered.is_crash and status >= 400:
            rendered.status = status
        return rendered
    headers = {name: original[name] for name in _ERROR_HEADERS if original.has_header(name)}
    error = http_error(status if status >= 400 else usual, message, headers)
    return ours.render(error, exc, request) if error else None
