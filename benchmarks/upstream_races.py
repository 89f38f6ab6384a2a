"""An upstream's failure, against a bare application that logs the same exception."""

import logging
from contextlib import nullcontext
from functools import partial

import flask
import httpx
from fastapi import FastAPI, Response

import skill_errors.fastapi
from harness import Target, asgi, request_race, wsgi
from skill_errors import upstream
from skill_errors.flask import SkillErrors

log = logging.getLogger("provider")


def _unavailable(request):
    return httpx.Response(503, text="Try again later")


def _refused(request):
    try:
        raise ConnectionRefusedError(111, "Connection refused")
    except OSError as exc:
        raise httpx.ConnectError(str(exc)) from exc


def _call(client, block):
    with block():
        client.post("https://api.example/v1/charges?key=4eC39HqLyjWDarjt").raise_for_status()


def _views(service, make_response):
    """Return a view that logs the failure itself, and one that leaves it to us."""
    client = httpx.Client(transport=httpx.MockTransport(service))  # a socket would hide our cost

    def bare():
        try:
            _call(client, nullcontext)
        except httpx.HTTPError:
            log.exception("The upstream failed")
        return make_response()

    return bare, partial(_call, client, upstream)


def _fastapi(setup, view):
    app = FastAPI()

    @app.get("/")
    async def call():
        return view()

    setup(app)
    return app


def _flask(setup, view):
    app = flask.Flask(__name__)
    app.add_url_rule("/", "call", view)
    setup(app)
    return app


def races():
    frameworks = (
        ("FastAPI", asgi, _fastapi, skill_errors.fastapi.install, lambda: Response(b"", 502)),
        ("Flask", wsgi, _flask, SkillErrors, lambda: ("", 502)),
    )
    for framework, drive, build, install, make_response in frameworks:
        for failure, service in (("503", _unavailable), ("refused connection", _refused)):
            bare, ours = _views(service, make_response)
            apps = {"bare": build(id, bare), "ours": build(install, ours)}
            name = f"{framework}: an upstream's {failure}"
            yield request_race(drive, name, apps, None, ("/", 502), Target("bare", 2))
