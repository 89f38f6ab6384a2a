"""Streams and WSGI middleware, which run when Flask has let go of the request."""

import io

import flask
import pytest
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.test import Client, create_environ

from skill_errors import EndpointUnreachableError, PermissionDeniedError, Retry, deadline
from skill_errors.flask import SkillErrors

BAN = deadline(ms=10_000, retry=Retry(max_attempts=0))


@pytest.fixture(params=["alone", "in middleware"])
def make(request):
    def make(view, install=SkillErrors, **options):
        app = flask.Flask(__name__)
        app.add_url_rule("/", "view", view)
        install(app, **options)
        if request.param == "in middleware":
            app.wsgi_app = ProxyFix(app.wsgi_app)
        return app

    return make


def rows_that_raise(exc, wrap=iter):
    def rows():
        raise exc
        yield

    return lambda: flask.Response(wrap(rows()), mimetype="text/csv")


@pytest.mark.parametrize("wrap", [iter, flask.stream_with_context])
@pytest.mark.parametrize(
    ("exc", "status"), [(PermissionDeniedError(), 403), (KeyError(), 500)], ids=["error", "crash"]
)
def test_a_stream_that_fails_before_its_first_chunk_is_an_envelope(make, wrap, exc, status):
    seen = []
    app = make(
        rows_that_raise(exc, wrap),
        on_error=lambda _, exc, request: seen.append((exc, request.endpoint)),
    )
    response = app.test_client().get("/")
    assert (response.status_code, list(response.json)) == (status, ["error"])
    assert seen == [(exc, "view")]


def test_outside_paths_and_in_debug_mode_its_crash_is_the_servers(make):
    debugged = make(rows_that_raise(KeyError()))
    debugged.debug = True
    for app in (debugged, make(rows_that_raise(KeyError()), paths=[])):
        with pytest.raises(KeyError):
            app.test_client().get("/")


def test_a_views_ban_covers_its_stream(make):
    app = make(BAN(rows_that_raise(EndpointUnreachableError())))
    assert app.test_client().get("/").json["error"]["retry"]["max_attempts"] == 0


def test_a_views_ban_covers_a_middleware_that_fails_after_it(make):
    app = make(BAN(lambda: "charged"))
    inner = app.wsgi_app

    def fails_afterwards(environ, start_response):
        inner(environ, start_response)
        raise EndpointUnreachableError

    app.wsgi_app = fails_afterwards
    assert app.test_client().get("/").json["error"]["retry"]["max_attempts"] == 0


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_good_stream_is_read_and_closed_as_without_us(make, method):
    def steps(install):
        taken = []

        def rows():
            for row in "ab":
                taken.append(row)
                yield row

        def view():
            response = flask.Response(rows())
            response.call_on_close(lambda: taken.append("closed"))
            return response

        app = make(view, install)
        app.after_request(lambda response: taken.append("after_request") or response)
        app.teardown_request(lambda exc: taken.append("teardown"))
        response = app.test_client().open("/", method=method, buffered=True)
        return taken, response.text, list(response.headers)

    assert steps(SkillErrors) == steps(lambda app: None)


def test_a_subclass_may_start_its_response_as_its_body_is_read():
    class Late(flask.Flask):
        def wsgi_app(self, environ, start_response):
            yield from super().wsgi_app(environ, start_response)

    app = Late(__name__)
    app.add_url_rule("/", "view", lambda: iter("ab"))
    SkillErrors(app)
    assert app.test_client().get("/").text == "ab"


def test_a_file_is_left_for_the_server_to_read(make):
    file = io.BytesIO(b"text")
    app = make(lambda: flask.send_file(file, mimetype="text/plain"))
    body = app(create_environ(), lambda status, headers: None)
    assert (file.tell(), b"".join(body)) == (0, b"text")


def test_events_in_a_tuple_keep_their_length(make):
    def view():
        return flask.Response(("data: 1\n\n",), mimetype="text/event-stream")

    assert make(view).test_client().get("/").content_length == 9


@pytest.mark.parametrize("url", ["/", "/nowhere"])
def test_a_wrapper_still_has_flasks_request_as_a_whole_response_starts(url):
    app, seen = flask.Flask(__name__), []
    app.add_url_rule("/", "view", lambda: "ok")
    SkillErrors(app, paths=[])

    def wrapper(environ, start_response):
        def start(*arguments):
            seen.append(flask.request.path)
            return start_response(*arguments)

        return app(environ, start)

    Client(wrapper).get(url)
    assert seen == [url]
