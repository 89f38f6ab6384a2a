"""`on_error` is called once for each failure that the ASGI adapters answer."""

import pytest
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.testclient import TestClient

from asgi_support import (
    CORS,
    PASS_ON,
    drive,
    events,
    failing,
    make_fixture,  # noqa: F401
    ok,
    socket_app,
)
from common import raises
from sites import Site
from skill_errors import AuthRequiredError
from skill_errors.asgi import SkillErrorMiddleware
from skill_errors.client import parse_error

FAILURES = pytest.mark.parametrize(
    ("exc", "expected"),
    [
        (AuthRequiredError(), "AUTH_REQUIRED"),
        (HTTPException(409), "CONFLICT"),
        (parse_error(503, b""), "ENDPOINT_UNREACHABLE"),
        (KeyError(), "INTERNAL_ERROR"),
    ],
)


class Calls(list):
    def __call__(self, error, exc, request):
        self.append((error.code, exc, type(request)))


@pytest.fixture
def calls():
    return Calls()


@FAILURES
@pytest.mark.parametrize("where", ["endpoint", "middleware", "mount", "stream"])
def test_once_with_the_request(make, calls, exc, expected, where, caplog):
    app = make(
        events(b"data: 1\n\n", exc) if where == "stream" else raises(exc),
        routes=[Mount("/sub", make(raises(exc), install=False, middleware=[PASS_ON]))],
        middleware=[CORS, PASS_ON, *[Middleware(failing(exc))] * (where == "middleware")],
        on_error=calls,
    )
    drive(app, path="/sub/" if where == "mount" else "/")
    assert calls == [(expected, exc, Request)]
    assert caplog.text.count("error_id") == (expected in ("ENDPOINT_UNREACHABLE", "INTERNAL_ERROR"))


@FAILURES
@pytest.mark.parametrize("accept", [True, False])
def test_once_for_a_websocket(make, calls, exc, expected, accept, caplog):
    sub = socket_app(make, exc, accept, install=False)
    drive(make(routes=[Mount("/sub", sub)], on_error=calls), "websocket", path="/sub/")
    assert calls == [(expected, exc, HTTPConnection)]
    assert caplog.text.count("error_id") == (expected in ("ENDPOINT_UNREACHABLE", "INTERNAL_ERROR"))


@FAILURES
def test_add_middleware_gives_the_request_too(make, calls, exc, expected):
    app = make(raises(exc), install=False)
    app.add_middleware(SkillErrorMiddleware, on_error=calls)
    drive(app)
    assert calls == [(expected, exc, Request)]


@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_the_generic_middleware_gives_the_scope(calls, kind):
    exc = KeyError()
    drive(SkillErrorMiddleware(failing(exc)(None), on_error=calls.__call__), kind)
    assert calls == [("INTERNAL_ERROR", exc, dict)]


@pytest.mark.parametrize("where", ["app", "route"])
@pytest.mark.parametrize(
    ("endpoint", "body"),
    [
        (ok, b"x" * 11),
        (ok, [b"x" * 11]),
        (lambda request: PlainTextResponse("unread"), b"x" * 11),
        (raises(AuthRequiredError()), b"x" * 11),
    ],
)
def test_once_for_the_body_limit(make, calls, where, endpoint, body):
    pytest.importorskip("starlette.middleware.body_limit")
    limit = {"max_body_size": 10}
    route = Route("/x", endpoint, methods=["POST"], **(limit if where == "route" else {}))
    app = make(routes=[route], on_error=calls, **(limit if where == "app" else {}))
    TestClient(app).post("/x", content=iter(body) if isinstance(body, list) else body)
    assert [(code, request) for code, _, request in calls] == [("CONTENT_TOO_LARGE", Request)]


def test_a_body_at_the_limit_hides_no_failure(make, calls):
    pytest.importorskip("starlette.middleware.body_limit")
    exc = AuthRequiredError()
    Site(make(raises(exc), on_error=calls, max_body_size=10)).post("/", content=b"x" * 10)
    assert calls == [("AUTH_REQUIRED", exc, Request)]


def test_the_request_has_the_applications_state(make):
    seen = []

    async def endpoint(request):
        request.state.request_id = "r-1"
        raise KeyError

    drive(make(endpoint, on_error=lambda _, __, request: seen.append(request.state.request_id)))
    assert seen == ["r-1"]


@pytest.mark.parametrize(
    "endpoint",
    [
        ok,
        raises(HTTPException(307)),
        events(background=BackgroundTask(raises(KeyError()))),
    ],
)
def test_not_for_what_we_do_not_answer(make, calls, endpoint):
    drive(make(endpoint, on_error=calls))
    assert calls == []


def test_an_async_function_is_refused(make):
    with pytest.raises(TypeError, match="on_error"):
        make(on_error=ok)
