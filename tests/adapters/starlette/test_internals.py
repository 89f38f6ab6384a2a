"""When a private part of Starlette or FastAPI changes, nothing unsafe follows."""

import json

import fastapi
import pytest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import BaseRoute, Route

import skill_errors.fastapi
import skill_errors.starlette
from asgi_support import (
    CORS,
    ORIGIN,
    PASS_ON,
    body_of,
    code,
    drive,
    events,
    failing,
    is_finished,
    make_fixture,  # noqa: F401
)
from common import SECRET, raises
from sites import Site
from skill_errors import AuthRequiredError, PermissionDeniedError
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.asgi import SkillErrorMiddleware


@pytest.fixture(autouse=True)
def _warn_again():
    warn_of_changed_internals.cache_clear()


def warnings(caplog):
    return caplog.text.count("is not as skill_errors expects")


def test_the_text_that_masks_an_error_in_a_stream_changes(make):
    def rewords(app):
        async def call(scope, receive, send):
            try:
                await app(scope, receive, send)
            except RuntimeError as exc:
                raise RuntimeError("Too late for the handler") from exc.__cause__

        return call

    route = Route("/x", events(PermissionDeniedError()), middleware=[Middleware(rewords)])
    sent, raised = drive(make(routes=[route]), path="/x")
    assert b"INTERNAL_ERROR" in body_of(sent)
    assert (is_finished(sent), type(raised)) == (False, RuntimeError)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_BODY_SIZE_SCOPE_KEY", "renamed"),
        ("PlainTextResponse", lambda _, status_code: PlainTextResponse("Too big", status_code)),
    ],
)
def test_the_body_limits_marks_change(monkeypatch, name, value):
    monkeypatch.setattr(pytest.importorskip("starlette.middleware.body_limit"), name, value)
    app = Starlette(max_body_size=1)
    skill_errors.starlette.install(app)
    response = Site(app).post(content=b"xx")
    assert (response.status_code, response.headers["content-type"][:10]) == (413, "text/plain")


def test_the_applications_own_413_is_not_taken_for_the_body_limits(make):
    app = make(lambda request: PlainTextResponse("Content Too Large", 413))
    assert Site(app).get("/").text == "Content Too Large"


def test_base_http_middleware_renames_its_dispatch_function(make, caplog):
    class Changed(BaseHTTPMiddleware):
        def __init__(self, app):
            self.app = app

        async def __call__(self, scope, receive, send):
            await PASS_ON.cls(self.app, **PASS_ON.kwargs)(scope, receive, send)

    app = make(events(PermissionDeniedError()), middleware=[Middleware(Changed)] * 2)
    assert b"PERMISSION_DENIED" in body_of(drive(app)[0])
    assert warnings(caplog) == 1


def test_cors_middleware_renames_its_application(make):
    class Changed(CORSMiddleware):
        def __init__(self, app):
            self.inner = CORS.cls(app, **CORS.kwargs)

        async def __call__(self, scope, receive, send):
            await self.inner(scope, receive, send)

    runs = []

    async def endpoint(request):
        runs.append(request.method)
        raise KeyError

    response = Site(make(endpoint, middleware=[Middleware(Changed)])).post("/", headers=ORIGIN)
    assert (runs, code(response)) == (["POST"], "INTERNAL_ERROR")
    assert "access-control-allow-origin" in response.headers


def test_middleware_that_is_bundled_with_cors_is_not_run_again(make):
    def bundle(app):
        return CORS.cls(failing(KeyError())(app), **CORS.kwargs)

    assert code(Site(make(middleware=[Middleware(bundle)])).get("/")) == "INTERNAL_ERROR"


def test_the_stack_is_no_longer_built_from_the_list_of_middleware(caplog):
    class Changed(Starlette):
        def build_middleware_stack(self):
            self.user_middleware = []
            return super().build_middleware_stack()

    app = Changed(routes=[Route("/", raises(KeyError()))])
    skill_errors.starlette.install(app)
    assert code(Site(app).get("/")) == "INTERNAL_ERROR"
    assert warnings(caplog) == 1


def test_the_outermost_layer_renames_its_application(caplog):
    pytest.importorskip("starlette.middleware.body_limit")

    class Changed(Starlette):
        def build_middleware_stack(self):
            return super().build_middleware_stack().__call__

    app = Changed(max_body_size=1)
    skill_errors.starlette.install(app)
    assert code(Site(app).get("/")) == "SKILL_NOT_FOUND"
    assert Site(app).post(content=b"xx").status_code == 413
    assert warnings(caplog) == 1


def test_the_exception_middleware_is_renamed(make, monkeypatch):
    renamed = type("Renamed", (), dict(vars(ExceptionMiddleware)))
    for module in ("starlette", "fastapi"):
        monkeypatch.setattr(f"{module}.applications.ExceptionMiddleware", renamed)
    app = make(raises(AuthRequiredError()), install=False)
    app.add_middleware(SkillErrorMiddleware)
    assert code(Site(app).get("/")) == "AUTH_REQUIRED"
    assert "Not Found" in Site(app).get("/nowhere").text


def test_fastapis_stock_handlers_move(monkeypatch):
    handler = fastapi.exception_handlers.http_exception_handler
    monkeypatch.setattr(handler, "__module__", "fastapi.moved")
    app = fastapi.FastAPI()
    skill_errors.fastapi.install(app)
    assert Site(app).get("/").json() == {"detail": "Not Found"}


def test_fastapis_text_for_an_unreadable_body_changes(make):
    async def endpoint(request):
        try:
            json.loads(SECRET)
        except ValueError as exc:
            raise HTTPException(400, "Could not parse the body") from exc

    assert Site(make(endpoint)).get("/").json() == {
        "error": {"code": "VALIDATION_ERROR", "message": "Could not parse the body"}
    }


def test_fastapis_stream_no_longer_cancels_its_response(make):
    exc = PermissionDeniedError()

    class EndsThenRaises(StreamingResponse):
        async def __call__(self, scope, receive, send):
            await super().__call__(scope, receive, send)
            raise exc

    sent, raised = drive(make(lambda request: EndsThenRaises([], media_type="text/event-stream")))
    assert (body_of(sent), raised) == (b"", exc)


def test_an_included_router_renames_the_router_that_it_holds(caplog):
    class Changed(BaseRoute):
        __module__ = "fastapi.routing"

    app = fastapi.FastAPI(routes=[Route("/", raises(AuthRequiredError())), Changed()])
    skill_errors.fastapi.install(app)
    assert code(Site(app).get("/")) == "AUTH_REQUIRED"
    assert warnings(caplog) == 1
