"""Learning of CSRF failures. They raise and signal nothing, so the one hook is the failure view."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Tags, register
from django.core.checks.security.csrf import check_csrf_failure_view
from django.http import HttpRequest, HttpResponseBase
from django.urls import get_callable

from .pages import record_refusal

_OUR_VIEW = f"{__name__}.failure_view"


def watch_csrf_failures() -> None:
    """Point the setting at our view. Call it for each request, as a test may change the setting."""
    view = settings.CSRF_FAILURE_VIEW
    if view != _OUR_VIEW:
        settings.SKILL_ERRORS_CSRF_FAILURE_VIEW = view
        settings.CSRF_FAILURE_VIEW = _OUR_VIEW


def failure_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
    """Call the site's own CSRF failure view, and record its response."""
    view = get_callable(settings.SKILL_ERRORS_CSRF_FAILURE_VIEW)
    page: HttpResponseBase = view(request, *args, **kwargs)
    record_refusal(request, page, "CSRF verification failed")
    return page


@register(Tags.security)
def _check_the_sites_view(app_configs: Any, **_: Any) -> list[CheckMessage]:
    """Run Django's check on the site's own view, which ours hides from it."""
    if settings.CSRF_FAILURE_VIEW != _OUR_VIEW:
        return []
    settings.CSRF_FAILURE_VIEW = settings.SKILL_ERRORS_CSRF_FAILURE_VIEW
    try:
        return list(check_csrf_failure_view(app_configs))
    finally:
        watch_csrf_failures()
