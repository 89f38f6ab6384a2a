"""The adapter for Flask: `SkillErrors(app)`."""

from typing import Any, Unpack

from ._adapters.extras import require

require("flask", "flask")

from flask import Flask, Response, current_app, request
from werkzeug.datastructures import Headers
from werkzeug.exceptions import BadRequest, HTTPException, InternalServerError, default_exceptions

from ._adapters.wsgi import call_guarded, path_of
from ._core.errors import SkillError
from ._core.mapping import http_error
from ._core.options import Options
from ._core.responder import Responder
from ._validation.document_errors import parser_error

__all__ = ["SkillErrors"]

_STOCK_TEXTS = [cls.description for cls in default_exceptions.values()]


class SkillErrors:
    """Makes every failure of a Flask application leave as the protocol's envelope."""

    def __init__(self, app: Flask | None = None, **options: Unpack[Options]) -> None:
        self._options = options
        self._responder = Responder(_translate, _path_of, **options)
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask, **options: Unpack[Options]) -> None:
        """Hook into `app`. Its own error handlers come first."""
        if options:
            SkillErrors(app, **(self._options | options))
            return
        if "skill_errors" in app.extensions:
            raise RuntimeError("SkillErrors is already set up on this application")
        own = app.error_handler_spec[None][None]

        def handle(exc: Exception) -> Any:
            if (response := self._response(exc)) is not None:
                return response
            # Leave it to what would have had it without us.
            for base in type(exc).__mro__:
                if own.get(base, handle) is not handle:
                    return app.ensure_sync(own[base])(exc)
            if isinstance(exc, HTTPException):
                return exc
            raise exc

        # Not Exception: Flask logs and signals a crash only if no handler takes it. The crash
        # then comes to us inside an InternalServerError.
        classes: list[type[Exception]] = [HTTPException, RecursionError]  # from get_json
        for cls in (*classes, *self._responder.known_exceptions):
            if cls not in own:
                app.register_error_handler(cls, handle)
        if "wsgi_app" in vars(app):  # WSGI middleware, whose errors Flask never sees
            self._guard(app)
        app.extensions["skill_errors"] = self

    def response(self, exc: Exception) -> Response | None:
        """Give the envelope for `exc`, or None outside `paths`. For your own error handlers."""
        installed: SkillErrors = current_app.extensions["skill_errors"]  # has init_app's options
        return installed._response(exc)

    def _response(self, exc: Exception) -> Response | None:
        original: Any = exc.original_exception if isinstance(exc, InternalServerError) else None
        rendered = self._responder.respond(exc if original is None else original, request)
        if rendered is None and original is not None and self._responder.covers(request):
            rendered = self._responder.crash(original)
        if rendered is None:
            return None
        headers = Headers()
        for name, value in rendered.headers:  # quicker than its constructor
            headers.add(name, value)
        return Response([rendered.body], rendered.status, headers)

    def _guard(self, app: Flask) -> None:
        inner = app.wsgi_app

        def guarded(environ: Any, start_response: Any) -> Any:
            propagate = app.config["PROPAGATE_EXCEPTIONS"]
            debug = app.debug or app.testing if propagate is None else propagate
            return call_guarded(inner, environ, start_response, self._responder, debug=debug)

        app.wsgi_app = guarded  # type: ignore[method-assign]


def _path_of(source: Any) -> str:
    return path_of(source if type(source) is dict else source.environ)


def _translate(exc: Exception, _: object) -> SkillError | None:
    if isinstance(exc, BadRequest | RecursionError) and (
        error := parser_error(exc, "werkzeug.wrappers.request", "get_json")
    ):
        return error
    if not isinstance(exc, HTTPException) or exc.code is None or exc.response is not None:
        return None
    # In debug mode, the description of a missing key has a note for the developer added.
    text = getattr(exc, "_description", exc.description)
    return http_error(exc.code, None if text in _STOCK_TEXTS else text, exc.get_headers())
