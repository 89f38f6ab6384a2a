"""The code in docs/adapters.md, run as it stands."""

import asyncio
import logging
import re

import fastapi
import httpx
import litestar
import pydantic
import pytest
import quart
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from litestar.exceptions import HTTPException, ImproperlyConfiguredException
from litestar.params import FromQuery, JSONBody
from slowapi.middleware import SlowAPIASGIMiddleware, SlowAPIMiddleware
from werkzeug.exceptions import TooManyRequests

from common import ROOT, SECRET, raises
from sites import Site
from skill_errors import AuthRequiredError, SkillNotFoundError, render

# slowapi calls a function that Python 3.14 deprecates.
pytestmark = pytest.mark.filterwarnings("ignore:.*iscoroutinefunction:DeprecationWarning")


@pytest.fixture
def page(monkeypatch):
    # Litestar sets up the root logger.
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    names = {"__name__": __name__}
    text = (ROOT / "docs" / "adapters.md").read_text(encoding="utf-8")
    for code in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(code, names)
    return names


class Order(pydantic.BaseModel):
    count: int

    @pydantic.field_validator("count", mode="before")
    @classmethod
    def quote(cls, value):
        raise ValueError(f"not {value}")


def litestar_site(page, exc, debug=False, **options):
    @litestar.post("/run")
    async def run() -> None:
        raise exc

    @litestar.post("/order")
    async def order(data: JSONBody[Order], size: FromQuery[int]) -> None: ...

    handlers = page["litestar_handlers"](**options)
    return Site(litestar.Litestar([run, order], exception_handlers=handlers, debug=debug))


def quart_site(page, exc, **options):
    app = quart.Quart(__name__)
    app.post("/run")(raises(exc))
    page["install_quart"](app, **options)
    return Site(app)


class AiohttpSite:
    def __init__(self, page, exc, **options):
        async def run(request):
            raise exc

        self.app = web.Application(middlewares=[page["aiohttp_middleware"](**options)])
        self.app.router.add_post("/run", run)

    def post(self, url="/run", method="POST"):
        async def call():
            async with TestClient(TestServer(self.app, host="127.0.0.1")) as client:
                response = await client.request(method, url, allow_redirects=False)
                headers = list(response.headers.items())
                return httpx.Response(
                    response.status, headers=headers, content=await response.read()
                )

        return asyncio.run(call())

    def get(self, url):
        return self.post(url, "GET")


@pytest.fixture(params=[litestar_site, quart_site, AiohttpSite])
def site(request, page):
    return lambda exc=None, **options: request.param(page, exc, **options)


def error(response):
    return response.json()["error"]


def test_a_protocol_error_is_sent_as_rendered(site):
    response, rendered = site(AuthRequiredError()).post(), render(AuthRequiredError())
    assert (response.status_code, response.content) == (401, rendered.body)
    assert [(name, response.headers[name]) for name, _ in rendered.headers] == rendered.headers


def test_a_mapped_exception(site):
    response = site(KeyError(), exceptions={KeyError: SkillNotFoundError}).post()
    assert error(response)["code"] == "SKILL_NOT_FOUND"


def test_an_unknown_route(site):
    assert site().post("/nowhere").content == render(SkillNotFoundError("Not found")).body


def test_a_wrong_method(site):
    response = site().get("/run")
    assert error(response)["code"] == "METHOD_NOT_ALLOWED"
    assert "POST" in response.headers["allow"]


@pytest.mark.parametrize("exc", [KeyError(SECRET), ExceptionGroup(SECRET, [KeyError(SECRET)])])
def test_a_crash_is_hidden_and_reported_once(site, exc):
    seen = []
    response = site(exc, on_error=lambda error, exc, request: seen.append(exc)).post()
    assert (response.status_code, list(error(response)["details"])) == (500, ["error_id"])
    assert SECRET not in response.text
    assert seen == [exc]


@pytest.mark.parametrize(("url", "status"), [("/run", 500), ("/nowhere", 404)])
def test_outside_paths_the_framework_answers(site, url, status):
    response = site(KeyError(SECRET), paths=["/skills"]).post(url)
    assert response.status_code == status
    assert '{"error"' not in response.text
    assert SECRET not in response.text


@pytest.mark.parametrize(
    ("query", "body"),
    [
        (f"size={SECRET}", b'{"count": 1}'),
        (f"token={SECRET}", b'{"count": 1}'),
        ("size=1", f'{{"count": "{SECRET}"}}'),
        ("size=1", f'{{"count": {SECRET}'),
    ],
)
def test_litestar_echoes_no_input(page, query, body):
    response = litestar_site(page, None).post(f"/order?{query}", content=body)
    assert (response.status_code, error(response)["code"]) == (400, "VALIDATION_ERROR")
    assert SECRET not in response.text


def test_litestars_own_500_is_a_crash(page):
    response = litestar_site(page, ImproperlyConfiguredException(SECRET)).post()
    assert "error_id" in error(response)["details"]
    assert SECRET not in response.text


def test_litestar_keeps_its_debugger(page):
    assert "Traceback" in litestar_site(page, KeyError(), debug=True).post().text


def test_litestar_passes_a_raised_redirect_on(page):
    moved = HTTPException(status_code=307, headers={"Location": "/new"})
    response = litestar_site(page, moved).post()
    assert (response.status_code, response.headers["location"]) == (307, "/new")


def test_aiohttp_passes_a_raised_redirect_on(page):
    assert AiohttpSite(page, web.HTTPFound("/new")).post().status_code == 302


def test_quart_sends_the_applications_text_and_wait(page):
    response = quart_site(page, TooManyRequests("Slow down", retry_after=7)).post()
    assert (error(response)["message"], response.headers["retry-after"]) == ("Slow down", "7")


def test_quarts_signal_sees_a_crash_but_no_protocol_error(page):
    seen, crash = [], KeyError()

    async def note(sender, exception, **_):
        seen.append(exception)

    with quart.got_request_exception.connected_to(note):
        quart_site(page, crash).post()
        quart_site(page, AuthRequiredError()).post()
    assert seen == [crash]


@pytest.mark.parametrize("middleware", [None, SlowAPIMiddleware, SlowAPIASGIMiddleware])
def test_slowapi_gives_the_envelope_and_the_wait(page, middleware):
    api = page["api"]

    async def run(request: fastapi.Request): ...

    api.post("/run")(run if middleware else api.state.limiter.limit("2/minute")(run))
    if middleware:
        api.add_middleware(middleware)
    *allowed, refused = [Site(api).post(raising=True) for _ in range(3)]
    wait = int(refused.headers["retry-after"])
    assert [response.status_code for response in allowed] == [200, 200]
    assert (refused.status_code, error(refused)["code"]) == (429, "TOO_MANY_REQUESTS")
    assert 1 < wait <= 60
    assert error(refused)["retry"]["suggested_delay_ms"] == wait * 1000
