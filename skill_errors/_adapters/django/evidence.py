"""Telling a page that Django made for this request's failure from the application's response."""

import sys
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.signals import got_request_exception, setting_changed
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.urls import get_callable
from django.views.generic import RedirectView

from .responses import Envelope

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
