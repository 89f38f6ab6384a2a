"""Starlette, FastAPI and the generic ASGI middleware."""

import json
from functools import partial

import fastapi_problem.handler
import fastapi_problem_details
import starlette_problem.handler
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette_problem.error import ForbiddenProblem

import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.starlette
import work
from harness import Target, asgi, request_race

PEERS = ("fastapi-problem", "fastapi-problem-details")

_race = partial(request_race, asgi)


def _ready():
    return Response(work.READY, 403, media_type="application/json")


def _problem():
    raise ForbiddenProblem(work.MESSAGE, **work.details())


def _problem_details():
    raise fastapi_problem_details.ProblemException(403, detail=work.MESSAGE, **work.details())


def _by_hand(app):
    async def handle(request, exc):
        return JSONResponse(exc.envelope(), exc.status, work.NO_STORE)

    app.add_exception_handler(work.HandError, handle)


def _fastapi_problem(app):
    handler = fastapi_problem.handler
    handler.add_exception_handler(app, handler.new_exception_handler())


def _with_own_pages(app, paths=None):
    async def not_found(request, exc):
        return Response("No such page", 404)

    app.add_exception_handler(404, not_found)
    if paths:
        skill_errors.fastapi.install(app, paths=paths)


class _PassOn:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


class _AddHeader(_PassOn):
    async def __call__(self, scope, receive, send):
        async def add(message):
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-served-by", b"benchmark")]
            await send(message)

        await self.app(scope, receive, add)


def _starlette(setup, fail, middleware=()):
    async def ok(request):
        return JSONResponse({"ok": True})

    async def error(request):
        return fail()

    async def crash(request):
        work.crash()

    routes = [Route("/ok", ok), Route("/error", error), Route("/crash", crash)]
    app = Starlette(routes=routes, middleware=[Middleware(cls) for cls in middleware])
    setup(app)
    return app


def _fastapi(setup, fail):
    app = FastAPI()

    @app.get("/ok")
    async def ok():
        return {"ok": True}

    @app.get("/error")
    async def error():
        return fail()

    @app.get("/crash")
    async def crash():
        work.crash()

    @app.post("/order")
    async def order(order: work.Order):
        return {"ok": True}

    setup(app)
    return app


def _raw(fail):
    async def app(scope, receive, send):
        if scope["path"] == "/error":
            fail()
        await Response(work.OK)(scope, receive, send)

    return app


def _raw_by_hand(app):
    async def call(scope, receive, send):
        try:
            await app(scope, receive, send)
        except work.HandError as exc:
            await JSONResponse(exc.envelope(), exc.status, work.NO_STORE)(scope, receive, send)

    return call


def _streaming(setup, count, ready=None):
    async def events():
        for number in range(count):
            yield ready or f"data: {json.dumps({'index': number, 'text': 'word'})}\n\n"

    async def stream(request):
        return StreamingResponse(events(), media_type="text/event-stream")

    app = Starlette(routes=[Route("/stream", stream)])
    setup(app)
    return app


def _usual(framework, apps, peers, success, above_floor):
    targets = (Target("by hand", 1), Target(peers, above_floor, above="bare"))
    yield _race(f"{framework}: success", apps, None, ("/ok", 200), Target("bare", success))
    yield _race(f"{framework}: raised 403", apps, None, ("/error", 403), *targets)
    yield _race(f"{framework}: unknown route", apps, ("bare", "ours", *peers), ("/none", 404))
    yield _race(f"{framework}: crash", apps, ("bare", "ours", *peers), ("/crash", 500))


def races():
    install = skill_errors.starlette.install
    apps = {
        "bare": _starlette(id, _ready),
        "ours": _starlette(install, work.deny),
        "by hand": _starlette(_by_hand, work.deny_by_hand),
        "starlette-problem": _starlette(starlette_problem.handler.add_exception_handler, _problem),
    }
    yield from _usual("Starlette", apps, ("starlette-problem",), 1.15, 1 / 20)
    for name, cls in (("pass `send` on", _PassOn), ("add a header", _AddHeader)):
        apps = {
            "bare": _starlette(id, _ready, [cls] * 5),
            "ours": _starlette(install, work.deny, [cls] * 5),
        }
        yield _race(
            f"Starlette: success behind 5 middlewares that {name}", apps, None, ("/ok", 200)
        )
    for count in (1000, 10_000):
        apps = {"bare": _streaming(id, count), "ours": _streaming(install, count)}
        name = f"Starlette: successful stream of {count} events"
        yield _race(name, apps, None, ("/stream", 200), Target("bare", 1.1))
    ready = b"data: word\n\n"
    apps = {"bare": _streaming(id, 1000, ready), "ours": _streaming(install, 1000, ready)}
    name = "Starlette: successful stream of 1000 ready-made events"
    yield _race(name, apps, None, ("/stream", 200))

    apps = {
        "bare": _fastapi(id, _ready),
        "ours": _fastapi(skill_errors.fastapi.install, work.deny),
        "by hand": _fastapi(_by_hand, work.deny_by_hand),
        "fastapi-problem": _fastapi(_fastapi_problem, _problem),
        "fastapi-problem-details": _fastapi(fastapi_problem_details.init_app, _problem_details),
    }
    yield from _usual("FastAPI", apps, PEERS, 1.05, 1 / 3)
    for count, limit in ((3, 2 / 3), (100, 1 / 2), (1000, 1 / 2), (10_000, None)):
        request = ("/order", (400, 422), work.order(count, "many"))
        targets = [Target(PEERS, limit)] if limit else []
        yield _race(
            f"FastAPI: {count} violations", apps, ("bare", "ours", *PEERS), request, *targets
        )
    own_pages = {
        "bare": _fastapi(_with_own_pages, _ready),
        "ours": _fastapi(partial(_with_own_pages, paths=["/skills"]), _ready),
    }
    for where, url in (("outside", "/none"), ("under", "/skills/none")):
        name = f"FastAPI: the site's 404 handler, {where} `paths`"
        yield _race(name, own_pages, None, (url, 404))
    for name, line in (("missing", {"sku": "A"}), ("not an object", "A")):
        body = json.dumps({"customer": "c-1", "lines": [line] * 100}).encode()
        request = ("/order", (400, 422), body)
        yield _race(f"FastAPI: 100 violations, {name}", apps, ("bare", "ours", *PEERS), request)

    apps = {
        "bare": _raw(id),
        "ours": skill_errors.asgi.SkillErrorMiddleware(_raw(work.deny)),
        "by hand": _raw_by_hand(_raw(work.deny_by_hand)),
    }
    yield _race("ASGI: success", apps, None, ("/ok", 200))
    yield _race("ASGI: raised 403", apps, ("ours", "by hand"), ("/error", 403))
