"""How often a skill runs if it fails after a charge, on every adapter."""

import json
import socket
from contextlib import suppress

import fastapi
import flask
import httpx
import httpx2
import openai
import pytest
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponse, StreamingHttpResponse
from django.test import override_settings
from django.urls import path
from rest_framework.decorators import api_view
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import StreamingResponse
from starlette.routing import Route
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.test import create_environ

import faulty
import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.ninja
import skill_errors.starlette
import skill_errors.wsgi
from asgi_support import body_of, drive
from common import IF_IDEMPOTENT, SECRET, banning, raises, retried
from counting import FORBIDDEN, INVITED, WITHHELD, Counted, Impatient
from other_sdks import call_that_gets
from own_errors import QuotaError
from sites import MIDDLEWARE, SITES, Site, django_site, ninja_api
from skill_errors import (
    EndpointUnreachableError,
    ExecutionTimeoutError,
    Retry,
    SkillError,
    to_envelope,
    upstream,
)
from skill_errors.client import raise_for_failure
from skill_errors.django import error_response
from skill_errors.flask import SkillErrors

every_site = pytest.mark.parametrize("site", SITES)
SSE = "text/event-stream"


@pytest.fixture(scope="module")
def server():
    with faulty.server() as running:
        running.replies["/reply/page"] = [(200, "<html>")]
        event = json.dumps({"error": {"type": "invalid_request_error", "message": "Too long"}})
        running.replies["/reply/chat/completions"] = [
            (200, f"data: {event}\n\n", {"Content-Type": SSE})
        ]
        yield running


def reworded(server, **keywords):
    try:
        httpx.post(server.refused, **faulty.HTTPX)
    except httpx.HTTPError:
        raise EndpointUnreachableError(**keywords)  # noqa: B904 - as people write it


def stripe_is_busy(server):
    with upstream():
        call_that_gets(server, "stripe", 429, {"error": {}}, {"Retry-After": "7"})()


def gets_a_page(server):
    with upstream():
        httpx.post(f"{server.url}/reply/page", **faulty.HTTPX).json()


def has_a_bad_name(_):
    with upstream():
        socket.getaddrinfo("db", 5432, flags=socket.AI_NUMERICHOST)  # this asks no server


def is_refused_in_a_stream(server):
    options = {"api_key": "dummy", "http_client": httpx2.Client(**faulty.HTTPX)}
    with upstream(), openai.OpenAI(base_url=f"{server.url}/reply", **options) as client:
        list(client.chat.completions.create(model="m", messages=[], stream=True))


# name: (the failure, the status, the charges, the charges if the request is declared)
CASES = {
    "an error raised while handling another": (reworded, 503, WITHHELD, INVITED),
    "the same with a hint": (lambda s: reworded(s, retry=Retry(1, 2)), 503, (3, 3), (3, 3)),
    "an SDK's 429": (stripe_is_busy, 502, WITHHELD, (4, 4)),
    "a page in place of JSON": (gets_a_page, 502, WITHHELD, INVITED),
    "a name that does not resolve": (has_a_bad_name, 502, WITHHELD, INVITED),
    "a refusal in an upstream's stream": (is_refused_in_a_stream, 500, FORBIDDEN, FORBIDDEN),
}


@every_site
@pytest.mark.parametrize("case", CASES)
def test_the_executions(site, case, server):
    fail, status, undeclared, declared = CASES[case]
    skill = Counted(lambda: fail(server))
    assert skill.run_on(SITES[site](skill)) == undeclared
    assert skill.run_on(SITES[site](skill, idempotent=True)) == declared
    assert skill.error.status == status


@every_site
def test_a_job_that_a_view_runs_is_not_repeated(site):
    documents = []

    def job(_):
        try:
            raise ExecutionTimeoutError
        except Exception as exc:
            documents.append({"status": "timeout", **to_envelope(exc)})

    assert SITES[site](job).post().status_code == 200
    with pytest.raises(ExecutionTimeoutError) as caught:
        raise_for_failure(documents[0])
    assert retried(caught.value) == IF_IDEMPOTENT


@every_site
def test_the_url_of_a_mapped_clients_exception_is_logged_without_its_secrets(site, server, caplog):
    server.replies[f"/reply?key={SECRET}"] = [(503, "")]
    url = server.url.replace("//", f"//user:{SECRET}@") + f"/reply?key={SECRET}"
    options = {"exceptions": {httpx.HTTPError: EndpointUnreachableError}}
    SITES[site](lambda _: faulty.call_and_raise("httpx", url), **options).post()
    assert f"for url '{server.url}/reply'" in caplog.text
    assert SECRET not in caplog.text


# Streams. Each site's view is decorated with `declare`, and streams `chunks()`.


async def asynchronously(chunks):
    for chunk in chunks():
        yield chunk


def on_starlette(declare, chunks):
    view = declare(lambda request: StreamingResponse(chunks(), media_type=SSE))
    app = Starlette(routes=[Route("/run", view, methods=["POST"])])
    skill_errors.starlette.install(app)
    return Site(app)


def on_fastapi(declare, chunks):
    app = fastapi.FastAPI()
    app.post("/run")(declare(lambda: StreamingResponse(asynchronously(chunks), media_type=SSE)))
    skill_errors.fastapi.install(app)
    return Site(app)


def on_flask(declare, chunks):
    app = flask.Flask(__name__)
    app.post("/run")(declare(lambda: flask.Response(chunks(), mimetype=SSE)))
    SkillErrors(app)
    return Site(app)


def django_view(declare, chunks):
    return declare(lambda request: StreamingHttpResponse(chunks(), content_type=SSE))


def on_django(declare, chunks):
    return django_site([path("run", django_view(declare, chunks))])


def on_async_django(declare, chunks):
    view = django_view(declare, lambda: asynchronously(chunks))
    return django_site([path("run", view)], ASGIHandler)


def on_drf(declare, chunks):
    return django_site([path("run", api_view(["POST"])(django_view(declare, chunks)))])


def on_ninja(declare, chunks):
    api = ninja_api()
    api.post("/run")(django_view(declare, chunks))
    skill_errors.ninja.install(api)
    return django_site([path("", api.urls)])


def on_asgi(_, chunks):
    async def app(scope, receive, send):
        await StreamingResponse(chunks(), media_type=SSE)(scope, receive, send)

    return Site(skill_errors.asgi.SkillErrorMiddleware(app))


def on_wsgi(_, chunks):
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", SSE)])
        return chunks()

    return Site(skill_errors.wsgi.SkillErrorMiddleware(app))


ROUTED = [on_starlette, on_fastapi, on_flask, on_django, on_async_django, on_drf, on_ninja]


def last_document(site):
    """Return the JSON in a response's last line, be that an error event or the whole body."""
    with override_settings(**site.settings or {}), suppress(BrokenPipeError):
        sent = []
        if site.is_asgi:
            sent = [body_of(drive(site.app, path="/run", method="POST")[0])]
        else:
            sent.extend(site.app(create_environ("/run", method="POST"), lambda *_: None))
    return json.loads(b"".join(sent).split(b"data: ")[-1])


def charges_of_stream(build, declare, make_error, first=(b"data: 1\n\n",)):
    """Return the charges under a consumer that starts the stream again when it is invited to."""
    skill = Counted(lambda: raises(make_error())())

    def chunks():
        yield from first
        skill()

    site = build(declare, chunks)
    with pytest.raises(SkillError):
        Impatient().call(lambda: raise_for_failure(last_document(site)))
    return skill.charges


def undecorated(view):
    return view


@pytest.mark.parametrize("build", [*ROUTED, on_asgi, on_wsgi])
def test_a_stream_invites_a_retry_only_with_a_hint_of_its_own(build):
    assert charges_of_stream(build, undecorated, ExecutionTimeoutError) == 1
    assert charges_of_stream(build, undecorated, QuotaError) == 1
    assert charges_of_stream(build, undecorated, lambda: QuotaError(retry=Retry(1, 2))) == 3


@pytest.mark.parametrize("build", ROUTED)
def test_a_views_ban_covers_a_hint_in_its_stream(build):
    assert charges_of_stream(build, banning, lambda: QuotaError(retry=Retry(1, 2))) == 1


@pytest.mark.parametrize("behind_middleware", [False, True])
@pytest.mark.parametrize("error", [ExecutionTimeoutError, QuotaError])
def test_a_flask_generator_view_that_fails_before_its_first_chunk(behind_middleware, error):
    app, skill = flask.Flask(__name__), Counted(raises(error))

    @app.post("/run")
    def run():
        skill()
        yield "never sent"

    if behind_middleware:
        app.wsgi_app = ProxyFix(app.wsgi_app)
    SkillErrors(app)
    assert skill.run_on(Site(app)) == WITHHELD


def charging_stream(skill):
    skill()
    yield b"never sent"


@pytest.mark.parametrize("read", [flask.Response.get_data, lambda sent: list(sent.response)])
def test_a_flask_hook_that_reads_a_failing_stream(read):
    app, skill = flask.Flask(__name__), Counted(raises(ExecutionTimeoutError))
    app.post("/run")(lambda: charging_stream(skill))
    app.after_request(lambda response: read(response) and response)
    SkillErrors(app)
    assert skill.run_on(Site(app)) == WITHHELD


def reads_the_body(get_response):
    return lambda request: HttpResponse(b"".join(get_response(request)))


def test_a_django_middleware_that_reads_a_failing_stream():
    skill = Counted(raises(ExecutionTimeoutError))
    urls = [path("run", lambda request: StreamingHttpResponse(charging_stream(skill)))]
    site = django_site(urls, middleware=[MIDDLEWARE, f"{__name__}.reads_the_body"])
    assert skill.run_on(site) == WITHHELD


def test_an_asgi_middleware_that_holds_a_failing_stream_back():
    def holds_back(app):
        async def discard(message):
            pass

        return lambda scope, receive, send: app(scope, receive, discard)

    skill = Counted(raises(ExecutionTimeoutError))
    app = fastapi.FastAPI(middleware=[Middleware(holds_back)])
    app.post("/run")(lambda: StreamingResponse(charging_stream(skill)))
    skill_errors.fastapi.install(app)
    assert skill.run_on(Site(app)) == WITHHELD


def test_djangos_error_response_counts_as_a_raise():
    def view(request):
        try:
            skill()
        except OSError:
            return error_response(request, EndpointUnreachableError())
        return error_response(request, EndpointUnreachableError())

    for fail, charges in ((raises(OSError), WITHHELD), (list, INVITED)):
        skill = Counted(fail)
        assert skill.run_on(django_site([path("run", view)])) == charges
