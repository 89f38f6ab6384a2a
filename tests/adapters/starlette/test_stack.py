import asyncio
import json
import socket
import warnings
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio
import fastapi
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Host, Mount, Route
from starlette.testclient import TestClient, WebSocketDenialResponse
from starlette.websockets import WebSocketDisconnect
from websockets.asyncio.client import connect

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
    ok,
    pass_on,
    socket_app,
)
from common import raises
from sites import Site
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    SkillError,
)
from skill_errors.asgi import SkillErrorMiddleware


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)])
@pytest.mark.parametrize(
    ("exc", "status"), [(AuthRequiredError(), 401), (HTTPException(429), 429), (KeyError(), 500)]
)
def test_a_middlewares_error_has_cors_headers_in_any_order(make, order, exc, status):
    app = make(install=False)
    steps = [
        lambda: app.add_middleware(failing(exc)),
        lambda: app.add_middleware(CORS.cls, **CORS.kwargs),
        lambda: make.install(app),
    ]
    for index in order:
        steps[index]()
    response = Site(app).get("/", headers=ORIGIN)
    assert (response.status_code, "error" in response.json()) == (status, True)
    assert response.headers["access-control-allow-origin"] == ORIGIN["Origin"]
    assert response.headers["vary"] == "Origin"


def test_a_crash_has_cors_headers_only_for_an_allowed_origin(make):
    site = Site(make(raises(KeyError()), middleware=[PASS_ON, CORS, PASS_ON]))
    assert "access-control-allow-origin" in site.get("/", headers=ORIGIN).headers
    assert (
        "access-control-allow-origin"
        not in site.get("/", headers={"Origin": "https://x.example"}).headers
    )


def test_outer_middleware_sees_a_response(make):
    app = make(middleware=[PASS_ON, Middleware(failing(AuthRequiredError()))])
    response = Site(app).get("/", raising=True)
    assert (code(response), response.headers["x-seen"]) == ("AUTH_REQUIRED", "yes")


def closure(app):
    async def call(scope, receive, send):
        await app(scope, receive, send)

    return call


async def pass_to(app, scope, receive, send):
    await app(scope, receive, send)


class KeepsItPrivately:
    def __init__(self, app):
        self._app = app

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)


@pytest.mark.parametrize(
    "mount",
    [
        lambda sub: Mount("/sub", sub),
        lambda sub: Mount("/sub", GZipMiddleware(closure(sub))),
        lambda sub: Mount("/sub", sub, middleware=[PASS_ON]),
        lambda sub: Mount("/sub", partial(pass_to, sub)),
        lambda sub: Mount("/sub", KeepsItPrivately(sub)),
        lambda sub: Mount("/sub", routes=[Mount("", Starlette(routes=[Mount("", sub)]))]),
        lambda sub: Host("localhost", Starlette(routes=[Mount("/sub", sub)])),
    ],
)
@pytest.mark.parametrize(
    ("exc", "expected"), [(AuthRequiredError(), "AUTH_REQUIRED"), (KeyError(), "INTERNAL_ERROR")]
)
def test_mounted_applications(make, mount, exc, expected, caplog):
    app = make(middleware=[CORS])
    app.router.routes.append(mount(make(raises(exc), install=False)))
    response = Site(app).get("/sub/", headers=ORIGIN)
    assert (code(response), "access-control-allow-origin" in response.headers) == (expected, True)
    assert code(Site(app).get("/sub/nowhere")) == "SKILL_NOT_FOUND"
    assert caplog.text.count("error_id") == (expected == "INTERNAL_ERROR")


GLOBAL_APP = Starlette()


async def reads_a_global(scope, receive, send):
    await PlainTextResponse(str(GLOBAL_APP.debug))(scope, receive, send)


def test_an_application_that_a_mount_names_as_a_global_is_untouched(make):
    Site(make(routes=[Mount("/sub", reads_a_global)])).get("/sub/")
    assert Site(GLOBAL_APP).get("/").text == "Not Found"


@pytest.mark.parametrize("kind", ["closure", "class", "partial"])
def test_an_application_that_a_wrapper_only_reads_is_untouched(make, kind):
    sub, other = Starlette(), Starlette()

    async def function(scope, receive, send):
        scope["debug"] = other.debug
        await sub(scope, receive, send)

    async def with_arguments(scope, receive, send, app, settings):
        await app(scope, receive, send)

    instance = KeepsItPrivately(sub)
    instance.settings = other
    wrapper = {
        "closure": function,
        "class": instance,
        "partial": partial(with_arguments, app=sub, settings=other),
    }[kind]
    assert code(Site(make(routes=[Mount("/sub", wrapper)])).get("/sub/")) == "SKILL_NOT_FOUND"
    assert Site(other).get("/").text == "Not Found"


def test_a_closure_over_an_unbound_name_may_be_mounted(make):
    async def wrapper(scope, receive, send):
        await later(scope, receive, send)

    assert Site(make(routes=[Mount("/sub", wrapper)])).get("/").text == "ok"
    later = None


def test_an_application_may_be_mounted_in_itself(make):
    app = make()
    app.mount("/again", app)
    app.mount("/router", app.router)
    assert code(Site(app).get("/again/router/nowhere")) == "SKILL_NOT_FOUND"


def test_a_mounted_application_keeps_its_own_options(make):
    sub = make(install=False)
    make.install(sub, paths=["/elsewhere"])
    response = Site(make(routes=[Mount("/sub", sub)])).get("/sub/nowhere")
    assert "SKILL_NOT_FOUND" not in response.text


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize("exc", [AuthRequiredError(), HTTPException(409), KeyError()])
def test_a_shared_mount_follows_the_application_that_serves_the_request(make, depth, added, exc):
    shared, seen = make(raises(exc), install=False), []
    if depth == 2:
        shared = Starlette(routes=[Mount("", shared)])

    def create_app(name):
        app = make(install=False, routes=[Mount("/sub", shared)])
        install = (
            partial(app.add_middleware, SkillErrorMiddleware)
            if added
            else partial(make.install, app)
        )
        install(on_error=lambda *_: seen.append(name))
        return Site(app)

    first, second = create_app("first"), create_app("second")
    for site in (first, second, first):
        assert code(site.get("/sub/"))
    assert seen == ["first", "second", "first"]


def test_a_shared_mount_takes_no_options_to_an_application_without_us(make):
    shared, seen = Starlette(), []
    ours = make(routes=[Mount("/sub", shared)], on_error=lambda *given: seen.append(given))
    assert code(Site(ours).get("/sub/")) == "SKILL_NOT_FOUND"
    bare = make(install=False, routes=[Mount("/sub", shared)])
    assert (Site(bare).get("/sub/").text, len(seen)) == ("Not Found", 1)


def test_a_mount_follows_the_nearest_application_that_has_options(make):
    middle = make(
        install=False, routes=[Mount("/sub", make(raises(ExecutionTimeoutError()), install=False))]
    )
    make.install(middle, edition="ssp-1.0")
    assert code(Site(make(routes=[Mount("/m", middle)])).get("/m/sub/")) == "INVOCATION_TIMEOUT"


def test_a_mount_inside_an_included_router():
    app, router = fastapi.FastAPI(), fastapi.APIRouter()
    skill_errors.fastapi.install(app)
    router.mount("/sub", Starlette(routes=[Route("/", raises(AuthRequiredError()))]))
    app.include_router(router)
    if Site(app).get("/sub/").status_code == 404:
        pytest.skip("this FastAPI leaves a router's mounts out")
    assert code(Site(app).get("/sub/")) == "AUTH_REQUIRED"


def test_paths_are_read_below_the_servers_prefix(make):
    app = make(install=False, routes=[Mount("/site", Starlette())])
    make.install(app, paths=["/api"])
    client = TestClient(app, root_path="/prefix")
    assert code(client.get("/prefix/api/x")) == "SKILL_NOT_FOUND"
    assert client.get("/prefix/site/api/x").text == "Not Found"


@pytest.mark.parametrize(
    "body", [b'{"a": ', b"", b"\xff\xfe\xfd", b"[" * 100_000, b"1" * 5000], ids=len
)
def test_a_body_that_request_json_cannot_parse_is_a_violation(make, body):
    async def endpoint(request):
        await request.json()

    response = Site(make(endpoint)).post("/", content=body, raising=True)
    (violation,) = response.json()["error"]["details"]["violations"]
    assert (response.status_code, violation["expected"]) == (400, "JSON document")


def test_any_other_failure_to_parse_json_is_a_crash(make):
    async def endpoint(request):
        json.loads((await request.json())["inner"])

    assert code(Site(make(endpoint)).post("/", json={"inner": "{"})) == "INTERNAL_ERROR"


def test_a_task_group(make):
    async def fail():
        raise PermissionDeniedError

    async def endpoint(request):
        async with anyio.create_task_group() as group:
            group.start_soon(fail)

    assert (
        code(Site(make(endpoint, middleware=[PASS_ON])).get("/", raising=True))
        == "PERMISSION_DENIED"
    )


def test_a_dependency_sees_the_error_and_it_is_sent():
    seen = []

    def session():
        try:
            yield
        except PermissionDeniedError as exc:
            seen.append(exc)
            raise

    def deny():
        raise PermissionDeniedError

    app = fastapi.FastAPI(dependencies=[fastapi.Depends(session), fastapi.Depends(deny)])
    app.get("/")(lambda: None)
    skill_errors.fastapi.install(app)
    assert (code(Site(app).get("/", raising=True)), len(seen)) == ("PERMISSION_DENIED", 1)


@pytest.mark.parametrize("middleware", [[], [PASS_ON], [CORS, PASS_ON, PASS_ON]])
@pytest.mark.parametrize("exc", [PermissionDeniedError(), HTTPException(403), KeyError()])
def test_an_error_in_a_stream_is_raised_on_and_the_stream_stays_open(make, middleware, exc):
    async def chunks():
        yield b"first"
        raise exc

    sent, raised = drive(make(lambda request: StreamingResponse(chunks()), middleware=middleware))
    assert raised is exc
    assert [message.get("status") for message in sent] == [200, None]
    assert sent[-1]["more_body"]


@pytest.mark.parametrize("middleware", [[], [PASS_ON]])
def test_an_error_in_a_background_task_leaves_the_response_whole(make, middleware):
    exc = PermissionDeniedError()
    response = PlainTextResponse("ok", background=BackgroundTask(raises(exc)))
    sent, raised = drive(make(lambda request: response, middleware=middleware))
    assert (raised, sent[0]["status"], sent[-1].get("more_body", False)) == (exc, 200, False)


def test_a_crash_is_sent_and_then_raised_on(make):
    exc = KeyError()
    sent, raised = drive(make(raises(exc)))
    assert (raised, b"INTERNAL_ERROR" in sent[1]["body"]) == (exc, True)


@pytest.mark.parametrize("key", [Exception, 500, 404, HTTPException, PermissionDeniedError])
def test_the_applications_handler_wins(make, key):
    exc = {404: HTTPException(404), HTTPException: HTTPException(409), 500: KeyError()}.get(
        key
    ) or key()
    app = make(raises(exc), exception_handlers={key: lambda *_: PlainTextResponse("mine", 418)})
    assert Site(app).get("/").text == "mine"


def test_the_applications_handler_may_hand_an_error_back(make):
    async def page(request, exc):
        if request.url.path.startswith("/skills/"):
            raise exc
        return PlainTextResponse("page", 404)

    site = Site(make(exception_handlers={404: page}))
    assert (site.get("/x").text, code(site.get("/skills/x"))) == ("page", "SKILL_NOT_FOUND")


def test_the_applications_try_wins_even_outside_cors(make):
    async def catch(request, call_next):
        with suppress(KeyError):
            return await call_next(request)
        return PlainTextResponse("mine", 500)

    app = make(
        raises(KeyError()), middleware=[Middleware(BaseHTTPMiddleware, dispatch=catch), CORS]
    )
    assert Site(app).get("/", raising=True).text == "mine"


def test_own_responses_and_redirects_pass(make):
    assert Site(make(lambda request: PlainTextResponse("mine", 404))).get("/").text == "mine"
    response = Site(make(raises(HTTPException(307, headers={"Location": "/x"})))).get("/")
    assert (response.status_code, response.headers["location"]) == (307, "/x")
    assert "cache-control" not in response.headers


@pytest.mark.parametrize("installed", [True, False])
def test_debug_keeps_the_debugger_for_crashes_alone(make, installed):
    def get(exc):
        middleware = [] if installed else [Middleware(SkillErrorMiddleware)]
        return Site(make(raises(exc), install=installed, debug=True, middleware=middleware)).get(
            "/"
        )

    assert "Traceback" in get(KeyError()).text
    assert code(get(AuthRequiredError())) == "AUTH_REQUIRED"


@pytest.mark.parametrize("where", ["app", "route", "mount"])
@pytest.mark.parametrize("endpoint", [ok, lambda request: PlainTextResponse("unread")])
def test_the_body_limit(make, where, endpoint):
    pytest.importorskip("starlette.middleware.body_limit")
    limit = {"max_body_size": 10}
    route = Route("/x", endpoint, methods=["POST"], **(limit if where == "route" else {}))
    mount = Mount("/m", routes=[route], **(limit if where == "mount" else {}))
    app = make(routes=[mount], middleware=[CORS, PASS_ON], **(limit if where == "app" else {}))
    client = TestClient(app)
    for body in [b"x" * 11, *([iter([b"x" * 11])] if endpoint is ok else [])]:
        response = client.post("/m/x", content=body, headers=ORIGIN)
        assert response.json() == {
            "error": {"code": "CONTENT_TOO_LARGE", "message": "Content too large"}
        }
        assert (response.status_code, "access-control-allow-origin" in response.headers) == (
            413,
            True,
        )
    assert client.post("/m/x", content=b"x").status_code == 200


@pytest.mark.parametrize("exc", [AuthRequiredError(), HTTPException(401)])
def test_a_websocket_is_denied_before_accept(make, exc):
    client = TestClient(socket_app(make, exc, accept=False))
    with pytest.raises(WebSocketDenialResponse) as denial, client.websocket_connect("/"):
        pass
    assert (denial.value.status_code, code(denial.value)) == (401, "AUTH_REQUIRED")


@pytest.mark.parametrize("accept", [True, False])
@pytest.mark.parametrize(
    ("exc", "close", "reason"),
    [
        (AuthRequiredError(), 1008, "AUTH_REQUIRED"),
        (EndpointUnreachableError(), 1011, "ENDPOINT_UNREACHABLE"),
        (KeyError(), 1011, "INTERNAL_ERROR"),
    ],
)
def test_a_websocket_that_cannot_be_denied_is_closed(make, exc, close, reason, accept):
    sent, raised = drive(socket_app(make, exc, accept), "websocket")
    assert sent[-1] == {"type": "websocket.close", "code": close, "reason": reason}
    assert raised is (exc if isinstance(exc, KeyError) else None)


@pytest.mark.parametrize(
    ("long_code", "reason"), [("X" * 123, "X" * 123), ("X" * 124, "X" * 123), ("É" * 62, "É" * 61)]
)
def test_a_close_reason_is_cut_to_what_a_frame_holds(make, long_code, reason):
    error = SkillError.from_dict({"error": {"code": long_code, "message": "Long"}})
    assert drive(socket_app(make, error, accept=True), "websocket")[0][-1]["reason"] == reason


def test_a_close_reason_is_in_the_edition(make):
    app = socket_app(make, ExecutionTimeoutError(), accept=True, install=False)
    make.install(app, edition="ssp-1.0")
    assert drive(app, "websocket")[0][-1]["reason"] == "INVOCATION_TIMEOUT"


def test_an_accepted_websocket_is_closed_though_the_server_could_deny_one(make):
    client = TestClient(socket_app(make, AuthRequiredError(), accept=True))
    with pytest.raises(WebSocketDisconnect) as closed, client.websocket_connect("/") as socket:
        socket.receive_text()
    assert (closed.value.code, closed.value.reason) == (1008, "AUTH_REQUIRED")


def test_a_websocket_is_not_closed_twice(make):
    exc = KeyError()

    async def endpoint(socket):
        await socket.accept()
        await socket.close()
        raise exc

    app = make()
    app.router.add_websocket_route("/", endpoint)
    sent, raised = drive(app, "websocket")
    assert ([message.get("code") for message in sent], raised) == ([None, 1000], exc)


@pytest.mark.parametrize("exc", [KeyError(), AuthRequiredError()])
def test_a_websockets_failure_after_the_client_has_left_is_raised_as_it_is(make, exc):
    async def endpoint(socket):
        await socket.accept()
        await socket.receive()  # the disconnect
        await asyncio.sleep(0.05)
        raise exc

    app = make(middleware=[CORS])
    app.router.add_websocket_route("/", endpoint)

    async def main():
        raised = asyncio.Future()

        async def watched(scope, receive, send):
            try:
                await app(scope, receive, send)
            except Exception as exc:
                raised.set_result(exc)

        config = uvicorn.Config(watched, ws="websockets", lifespan="off", log_config=None)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with connect(f"ws://127.0.0.1:{listener.getsockname()[1]}/", proxy=None):
                    pass
                return await asyncio.wait_for(raised, 10)
            finally:
                server.should_exit = True
                await serving

    with warnings.catch_warnings(action="ignore"):  # that implementation is deprecated
        assert asyncio.run(main()) is exc


@pytest.mark.parametrize("exc", [KeyError(), AuthRequiredError()])
def test_a_response_that_cannot_be_sent_hides_no_crash(exc):
    gone = OSError()
    raised = drive(SkillErrorMiddleware(failing(exc)(None)), on_send=raises(gone))[1]
    assert raised is (exc if isinstance(exc, KeyError) else gone)


def test_disconnects_and_cancellation_pass(make, caplog):
    async def cancelled(request):
        raise asyncio.CancelledError

    assert isinstance(drive(make(raises(ClientDisconnect())))[1], ClientDisconnect)
    assert isinstance(drive(make(cancelled))[1], asyncio.CancelledError)
    sent, raised = drive(socket_app(make, WebSocketDisconnect(), accept=True), "websocket")
    assert (len(sent), type(raised), "error_id" in caplog.text) == (1, WebSocketDisconnect, False)


def test_a_failed_start_up_passes(make):
    @asynccontextmanager
    async def lifespan(app):
        raise EndpointUnreachableError
        yield

    with pytest.raises(EndpointUnreachableError), TestClient(make(lifespan=lifespan)):
        pass


def test_installing_late_twice_or_on_a_wrapper_is_refused(make):
    app = make(install=False)
    Site(app).get("/")
    with pytest.raises(RuntimeError, match="before the application starts"):
        make.install(app)
    with pytest.raises(RuntimeError, match="already installed"):
        make.install(make())
    with pytest.raises(TypeError, match="the application itself"):
        make.install(GZipMiddleware(app))


def test_the_generic_middleware_passes_a_413_on():
    assert Site(SkillErrorMiddleware(PlainTextResponse("mine", 413))).get("/").text == "mine"


def test_middleware_that_two_applications_share_is_wrapped_once(make):
    shared, wrapped = BaseHTTPMiddleware(PlainTextResponse("ok"), pass_on), []
    for _ in range(2):
        Site(make(routes=[Mount("/sub", shared)])).get("/")
        wrapped.append(shared.app)
    assert wrapped[0] is wrapped[1]


@pytest.mark.parametrize(("paths", "status"), [(None, "400"), (["/skills"], "422")])
def test_a_mounted_applications_document_is_corrected_if_it_is_covered(make, paths, status):
    sub = fastapi.FastAPI()
    sub.get("/")(lambda size: None)
    app = make(install=False, routes=[Mount("/sub", sub)])
    make.install(app, paths=paths)
    document = Site(app).get("/sub/openapi.json").json()
    assert list(document["paths"]["/"]["get"]["responses"]) == ["200", status]


def test_a_path_that_only_starts_like_the_servers_prefix_is_read_whole():
    app = SkillErrorMiddleware(failing(KeyError())(None), paths=["/api"])
    assert drive(app, path="/api/x", root_path="/a")[0][0]["status"] == 500


def test_a_websocket_that_has_sent_something_is_closed(make):
    async def endpoint(socket):
        await socket.accept()
        await socket.send_text("first")
        raise AuthRequiredError

    app = make()
    app.router.add_websocket_route("/", endpoint)
    assert drive(app, "websocket")[0][-1]["code"] == 1008


@pytest.mark.parametrize("key", [500, Exception])
def test_the_applications_crash_handler_comes_before_the_generic_middleware(make, key):
    handlers = {key: lambda *_: PlainTextResponse("mine", 500)}
    keywords = {"middleware": [Middleware(SkillErrorMiddleware)], "exception_handlers": handlers}
    assert Site(make(raises(KeyError()), install=False, **keywords)).get("/").text == "mine"


def test_the_generic_middleware_closes_a_crashed_websocket_even_under_debug(make):
    app = socket_app(make, KeyError(), accept=True, install=False, debug=True)
    app.add_middleware(SkillErrorMiddleware)
    assert drive(app, "websocket")[0][-1]["code"] == 1011


def test_the_generic_middleware_covers_mounted_applications(make):
    mount = Mount("/sub", Starlette())
    app = make(install=False, routes=[mount], middleware=[Middleware(SkillErrorMiddleware)])
    assert code(Site(app).get("/sub/nowhere")) == "SKILL_NOT_FOUND"


def test_a_router_that_is_mounted_twice_hides_no_other_mount(make):
    twice = Starlette().router
    routes = [Mount("/sub", Starlette()), Mount("/a", twice), Mount("/b", twice)]
    assert code(Site(make(routes=routes)).get("/sub/nowhere")) == "SKILL_NOT_FOUND"


def test_a_crash_in_a_preflight_keeps_its_status(make):
    app = make(middleware=[Middleware(failing(KeyError())), CORS])
    headers = ORIGIN | {"Access-Control-Request-Method": "GET"}
    response = Site(app).request("OPTIONS", "/", headers=headers)
    assert (response.status_code, code(response)) == (500, "INTERNAL_ERROR")


def test_outside_paths_a_crash_is_starlettes_own_page(make):
    app = make(raises(KeyError()), install=False)
    make.install(app, paths=["/skills"])
    assert Site(app).get("/").text == "Internal Server Error"


@pytest.mark.parametrize(("paths", "is_ours"), [(["/"], True), (["/skills"], False)])
def test_the_body_limit_follows_paths(make, paths, is_ours):
    pytest.importorskip("starlette.middleware.body_limit")
    app = make(install=False, max_body_size=1)
    make.install(app, paths=paths)
    assert ("CONTENT_TOO_LARGE" in Site(app).post("/", content=b"xx").text) == is_ours


def test_a_middleware_may_answer_with_a_stream_of_its_own(make):
    async def replace(request, call_next):
        await call_next(request)
        return StreamingResponse(iter([b"mine"]))

    app = make(middleware=[Middleware(BaseHTTPMiddleware, dispatch=replace)])
    sent, raised = drive(app, spec="2.3")
    assert (b"".join(message.get("body", b"") for message in sent), raised) == (b"mine", None)


async def read_and_stream_again(request, call_next):
    response = await call_next(request)
    return StreamingResponse(iter([chunk async for chunk in response.body_iterator]))


@pytest.mark.parametrize("dispatch", [read_and_stream_again, pass_on])
@pytest.mark.parametrize("where", ["app", "route"])
def test_outside_paths_a_middleware_ends_a_failed_stream_as_it_did(make, dispatch, where):
    def outcome(**options):
        middleware = {where: [Middleware(BaseHTTPMiddleware, dispatch=dispatch)]}
        route = Route("/x", events(KeyError()), middleware=middleware.get("route"))
        app = make(install=False, routes=[route], middleware=middleware.get("app", []))
        if options:
            make.install(app, **options)
        sent, raised = drive(app, path="/x")
        return is_finished(sent), body_of(sent), type(raised)

    assert outcome(paths=["/skills"]) == outcome()
    assert (outcome()[0], outcome(paths=["/x"])[0]) == (True, False)


@pytest.mark.parametrize("where", ["app", "route"])
def test_outside_paths_a_protocol_error_still_leaves_its_stream_unfinished(make, where):
    middleware = {where: [PASS_ON]}
    route = Route("/x", events(PermissionDeniedError()), middleware=middleware.get("route"))
    app = make(install=False, routes=[route], middleware=middleware.get("app", []))
    make.install(app, paths=["/skills"])
    sent, _ = drive(app, path="/x")
    assert (is_finished(sent), b"PERMISSION_DENIED" in body_of(sent)) == (False, True)
