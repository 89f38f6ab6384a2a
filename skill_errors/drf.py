"""The adapter for DRF: "EXCEPTION_HANDLER": "skill_errors.drf.exception_handler"."""

from collections.abc import Mapping
from typing import Any

from ._adapters.checks import require

require("rest_framework", extra="drf")

from django.http import HttpResponse

from ._adapters.django import responses
from ._adapters.drf import translate

__all__ = ["exception_handler"]


def exception_handler(exc: Exception, context: Mapping[str, Any]) -> HttpResponse | None:
    """Return the envelope for a DRF view's error, and roll back the request's writes.

    Args:
        exc: What the view raised.
        context: DRF's context, which holds the request.

    Returns:
        The envelope; DRF's own response outside `paths`; or None for a crash, which Django
        reports before our middleware sends its envelope.
    """
    request = context["request"]
    rendered = responses.responder(translate).respond(exc, request)
    if rendered is None:
        from rest_framework.views import exception_handler as stock  # reads the settings

        return stock(exc, dict(context))
    responses.roll_back()
    return responses.to_response(request, rendered)
