"""A stream of another framework that is mounted in Starlette gets one error event."""

import a2wsgi
import flask
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.http import StreamingHttpResponse
from django.test import override_settings
from django.urls import path
from starlette.applications import Starlette
from starlette.routing import Mount

import skill_errors.starlette
from asgi_support import body_of, drive
from sites import django_site
from skill_errors import PermissionDeniedError
from skill_errors.flask import SkillErrors

SSE = "text/event-stream"


def on_django(failure):
    async def events():
        yield b"data: 1\n\n"
        raise failure

    def view(request):
        return StreamingHttpResponse(events(), content_type=SSE)

    site = django_site([path("", view)], ASGIHandler, ALLOWED_HOSTS=["*"])
    return site.app, site.settings


def on_flask(failure):
    def events():
        yield b"data: 1\n\n"
        raise failure

    app = flask.Flask(__name__)
    app.route("/", methods=["GET", "POST"])(lambda: (events(), {"Content-Type": SSE}))
    SkillErrors(app)
    return a2wsgi.WSGIMiddleware(app), {}


@pytest.mark.parametrize("inner", [on_django, on_flask])
@pytest.mark.parametrize("failure", [KeyError, PermissionDeniedError])
def test_only_the_inner_adapter_sends_the_event(inner, failure):
    mounted, settings = inner(failure)
    app, seen = Starlette(routes=[Mount("", mounted)]), []
    skill_errors.starlette.install(app, on_error=lambda *given: seen.append(given))
    with override_settings(**settings):
        sent, _ = drive(app, http_version="1.1")
    assert (body_of(sent).count(b"event: error"), seen) == (1, [])
