"""From an exception to Flask's response, under one application's options."""

from functools import partial
from operator import attrgetter

from flask import Flask, Request, Response, request
from werkzeug.exceptions import InternalServerError

from skill_errors._core.options import Options
from skill_errors._core.responder import Responder

from .translate import translate

EXTENSION = "skill_errors"


class Answers:
    """What we keep in `app.extensions`."""

    def __init__(self, app: Flask, options: Options) -> None:
        self.responder = Responder(partial(translate, app), attrgetter("path"), **options)

    def response(self, exc: Exception) -> Response | None:
        """Give the envelope for a failure of the current request, or None if it is not ours.

        A crash is not ours until Flask has reported it, and wrapped it in an InternalServerError.
        """
        if isinstance(exc, InternalServerError) and isinstance(exc.original_exception, Exception):
            rendered = self.responder.answer(exc.original_exception, current_request())
        else:
            rendered = self.responder.respond(exc, current_request())
        if rendered is None:
            return None
        return Response([rendered.body], rendered.status, rendered.headers)


def answers_of(app: Flask) -> Answers | None:
    """Give the application's `Answers`, or None if it does not use this library."""
    return app.extensions.get(EXTENSION)


def current_request() -> Request:
    """Give the request behind Flask's proxy, which stays usable after its context has ended."""
    return request._get_current_object()  # type: ignore[attr-defined,no-any-return]
