"""Middleware for any WSGI application. Flask and Django have adapters of their own."""

from collections.abc import Iterable
from typing import Unpack
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ._adapters.checks import refuse_frameworks
from ._adapters.wsgi import call_guarded, path_of
from ._core.options import Options
from ._core.responder import Responder

__all__ = ["SkillErrorMiddleware"]


class SkillErrorMiddleware:
    """Sends the envelope for whatever `app` raises before its first chunk of body.

    An event stream that fails later gets an `error` event, and is left unfinished. The status is
    held back until the first chunk, even an empty one. For a websocket upgrade, only a raised
    `SkillError` is answered.

    Args:
        app: A WSGI application that does not handle its own errors.
        options: See `skill_errors.Options`. `on_error` gets the environ as its request.

    Raises:
        TypeError: `app` is a framework that handles its own errors.
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(self, app: WSGIApplication, **options: Unpack[Options]) -> None:
        refuse_frameworks(app)
        self.app = app
        self._responder = Responder(None, path_of, **options)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return call_guarded(self.app, environ, start_response, self._responder.answer)
