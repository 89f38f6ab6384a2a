"""The envelope for a failure that has no response of its own to go into."""

import sys
from typing import Any, Unpack

from pydantic_core import from_json

from skill_errors._core.deadline import retries_are_banned
from skill_errors._core.decision import Sending
from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import is_a
from skill_errors._core.options import Options, imported
from skill_errors._core.responder import Responder


def to_envelope(exc: BaseException, **options: Unpack[Options]) -> dict[str, Any]:
    """Return the envelope for an exception, as a dict.

    It is for workers, background tasks and streams of JSON lines. A crash is hidden, and logged
    with its traceback. Another service's error is not relayed. The work has begun by now, so
    the caller is told to retry only if the error has a `retry=`, or you pass `idempotent=True`.

    Args:
        exc: What was raised.
        options: The options that you gave the adapter. There is no request, so `paths` plays no
            part, `idempotent` counts only if it is True, and `on_error` gets None.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """
    options = imported(options)
    if callable(options.get("idempotent")):
        options["idempotent"] = False
    responder = _OutsideResponse(_translate, **(options | Options(paths=None)))
    rendered = responder.respond(exc, None) if isinstance(exc, Exception) else None
    envelope: dict[str, Any] = from_json((rendered or responder.crash(exc, traceback=True)).body)
    return envelope


class _OutsideResponse(Responder):
    """A responder that has no request, and so no view."""

    def _sending(self, error: SkillError, exc: BaseException | None, request: None) -> Sending:
        return Sending(
            deadline_bans=retries_are_banned(),
            view_bans=False,
            is_in_request=False,
            declared_hint=lambda: self._hint_of_option(None),
        )


def _translate(exc: Any, _: None) -> SkillError | None:
    """Return the error for any framework's exception. That framework is imported already."""
    if is_a(exc, "starlette.HTTPException"):
        from skill_errors._adapters.starlette.handlers import from_http_exception

        return from_http_exception(exc)
    if is_a(exc, "werkzeug.HTTPException") and "flask" in sys.modules:
        from skill_errors._adapters.flask.translate import from_werkzeug

        return from_werkzeug(exc)
    if is_a(exc, "rest_framework.APIException"):
        from .drf import translate

        return translate(exc, None)
    if is_a(exc, "ninja.HttpError"):
        from .ninja.translate import from_http_error

        return from_http_error(exc, [])
    if "django.http" in sys.modules:
        from .django import responses

        return responses.translate(exc, None)
    return None
