"""With our line, an application starts and succeeds as it does without."""

import fastapi
import pytest
from pydantic import BaseModel
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route, Router
from werkzeug.local import LocalProxy

import skill_errors.fastapi
from asgi_support import CORS, PASS_ON, code, drive, events, is_finished, make_fixture  # noqa: F401
from common import raises
from sites import Site
from skill_errors import AuthRequiredError, PermissionDeniedError
from skill_errors.asgi import SkillErrorMiddleware


@pytest.mark.parametrize("added", [False, True], ids=["installed", "added"])
def test_a_middleware_can_follow_app_down_to_the_router(make, added):
    routers = []

    def toolbar(app):
        layer = app
        while not isinstance(layer, Router):
            layer = layer.app
        routers.append(layer)
        return app

    ours = [Middleware(SkillErrorMiddleware)] if added else []
    app = make(
        install=not added,
        middleware=[Middleware(toolbar), *ours, CORS, PASS_ON],
        routes=[Mount("/sub", make(install=False))],
    )
    assert (Site(app).get("/").text, routers) == ("ok", [app.router])


def test_a_routes_own_middleware_is_still_found(make):
    route = Route("/x", events(b"data: 1\n\n", KeyError()), middleware=[PASS_ON])
    assert not is_finished(drive(make(routes=[route]), path="/x")[0])


def test_a_tool_can_put_a_layer_inside_the_generic_middleware():
    app = SkillErrorMiddleware(PlainTextResponse("old"))
    app.app = PlainTextResponse("new")
    assert Site(app).get("/").text == "new"


def test_the_routes_of_an_included_router_are_built_no_sooner():
    def routes_built(install):
        built = []

        class Noting(fastapi.routing.APIRoute):
            def get_route_handler(self):
                built.append(self.path)
                return super().get_route_handler()

        app, router = fastapi.FastAPI(), fastapi.APIRouter(route_class=Noting)
        router.get("/rare")(lambda: "rare")
        app.get("/")(lambda: "ok")
        app.include_router(router, prefix="/more")
        install(app)
        assert Site(app).get("/").json() == "ok"
        return built

    assert routes_built(skill_errors.fastapi.install) == routes_built(lambda app: None)


class LoadsOnDemand:
    loads = 0

    @property
    def app(self):
        self.loads += 1
        return PlainTextResponse("loaded")

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@pytest.mark.parametrize("kind", [Mount, Route])
def test_an_application_that_loads_on_demand_is_not_loaded_at_start_up(make, kind):
    lazy = LoadsOnDemand()
    site = Site(make(routes=[kind("/lazy/", lazy)]))
    assert (site.get("/").text, lazy.loads) == ("ok", 0)
    assert (site.get("/lazy/").text, lazy.loads) == ("loaded", 1)


def test_the_generic_middleware_does_not_load_it_either():
    lazy = LoadsOnDemand()
    SkillErrorMiddleware(lazy)
    assert lazy.loads == 0


def test_a_proxy_that_a_mount_closes_over_is_not_looked_at(make):
    user = LocalProxy(raises(RuntimeError("There is no request yet")))

    async def greet(scope, receive, send):
        await PlainTextResponse(f"Hello, {user}")(scope, receive, send)

    assert Site(make(routes=[Mount("/greet", greet)])).get("/").text == "ok"


class Counting:
    def __init__(self, app):
        self.app, self.count = app, 0

    async def __call__(self, scope, receive, send):
        self.count += 1
        await self.app(scope | {"count": self.count}, receive, send)


def test_a_mount_that_has_started_keeps_its_middlewares_state(make):
    def count(request):
        return PlainTextResponse(str(request.scope["count"]))

    sub = make(count, install=False, middleware=[Middleware(Counting)])
    assert Site(sub).get("/").text == "1"
    assert Site(make(routes=[Mount("/sub", sub)])).get("/sub/").text == "2"


@pytest.mark.parametrize("path", ["/sub/", "/sub/deeper/"])
@pytest.mark.parametrize(
    ("exc", "expected"),
    [
        (AuthRequiredError(), "AUTH_REQUIRED"),
        (HTTPException(409), "CONFLICT"),
        (KeyError(), "INTERNAL_ERROR"),
    ],
)
def test_a_mount_that_has_started_is_still_covered(make, path, exc, expected):
    deeper = Mount("/deeper", make(raises(exc), install=False))
    sub = make(raises(exc), install=False, routes=[deeper])
    Site(sub).get("/")
    assert code(Site(make(routes=[Mount("/sub", sub)])).get(path)) == expected


@pytest.mark.parametrize(
    ("exc", "expected"),
    [(HTTPException(503), RuntimeError), (PermissionDeniedError(), PermissionDeniedError)],
)
def test_outside_paths_starlette_still_masks_its_own_late_exception(make, exc, expected):
    response = PlainTextResponse("ok", background=BackgroundTask(raises(exc)))
    app = make(lambda request: response, install=False)
    make.install(app, paths=[])
    assert type(drive(app)[1]) is expected


class Order(BaseModel):
    count: int


def refusing_the_body(exc, below, **options):
    def middleware(app):
        async def receive():
            raise exc

        async def call(scope, _, send):
            await app(scope, receive, send)

        return call

    app = fastapi.FastAPI(middleware=[Middleware(middleware), *below])

    @app.post("/run")
    def run(order: Order):
        pass

    skill_errors.fastapi.install(app, **options)
    return Site(app).post(json={"count": 1}, raising=True)


@pytest.mark.parametrize("below", [[], [PASS_ON], [PASS_ON, PASS_ON]], ids=["alone", "1", "2"])
@pytest.mark.parametrize(
    ("exc", "expected"),
    [
        (HTTPException(413), "CONTENT_TOO_LARGE"),
        (PermissionDeniedError(), "PERMISSION_DENIED"),
        (ValueError(), "VALIDATION_ERROR"),
    ],
)
def test_an_error_that_receive_raises_is_not_taken_for_a_bad_body(below, exc, expected):
    assert code(refusing_the_body(exc, below)) == expected


def test_outside_paths_only_a_protocol_error_is_taken_from_behind_a_bad_body():
    assert refusing_the_body(PermissionDeniedError(), [PASS_ON], paths=[]).status_code == 403
    stock = refusing_the_body(HTTPException(413), [PASS_ON], paths=[])
    assert stock.json() == {"detail": "There was an error parsing the body"}


def test_a_mapped_exception_does_not_claim_a_body_that_cannot_be_parsed():
    response = refusing_the_body(ValueError(), [], exceptions={ValueError: PermissionDeniedError})
    assert code(response) == "VALIDATION_ERROR"
