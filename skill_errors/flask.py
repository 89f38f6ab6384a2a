"""The adapter for Flask: `SkillErrors(app)`."""

from typing import Unpack

from ._adapters.checks import require

require("flask", extra="flask")

from flask import Flask, Response, current_app

from ._adapters.flask.hooks import install
from ._adapters.flask.own_handlers import response_for_handler
from ._adapters.flask.translate import EXTENSION, FlaskResponder, responder_of
from ._core.options import Options
from ._core.responder import Responder

__all__ = ["SkillErrors"]


class SkillErrors:
    """Makes every failure of a Flask application leave as the protocol's envelope.

    It may come before or after other extensions, blueprints, error handlers and WSGI middleware.
    If you give `paths`, the envelope replaces the responses of your site-wide error handlers under
    those prefixes. Otherwise the handlers that you write answer as they did before.

    Args:
        app: The application. Without one, call `init_app` later.
        options: See `skill_errors.Options`. `on_error` gets Flask's `Request`.

    Raises:
        TypeError, ValueError: An option is unknown or wrong.
    """

    def __init__(self, app: Flask | None = None, **options: Unpack[Options]) -> None:
        # A bad option is refused now, even if the application comes later. Dotted paths wait for
        # it, as their modules may import the one that makes this object.
        Responder(**options | Options(exceptions=None, idempotent=None, on_error=None))
        self._options = options
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask, **options: Unpack[Options]) -> None:
        """Hook into an application.

        Args:
            app: The application.
            options: These replace the constructor's options of the same name.

        Raises:
            TypeError, ValueError: An option is unknown or wrong.
            RuntimeError: The application already has `SkillErrors`.
        """
        if EXTENSION in app.extensions:
            raise RuntimeError("SkillErrors is already set up on this application")
        responder = app.extensions[EXTENSION] = FlaskResponder(app, self._options | options)
        install(app, responder)

    def response(self, exc: Exception) -> Response | None:
        """Return the envelope for an exception, for use in an error handler of your own.

        Args:
            exc: What the handler was called with.

        Returns:
            The response, or None outside `paths` and for a crash that Flask has not yet reported.

        Raises:
            RuntimeError: The current application does not have `SkillErrors`.
        """
        if (responder := responder_of(current_app)) is None:
            raise RuntimeError("SkillErrors is not set up on this application")
        return response_for_handler(responder, exc)
