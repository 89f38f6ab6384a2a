"""Run by test_monitors.py in its own process, as the monitors patch the frameworks for good."""

import logging

import fastapi
import flask
import pytest
import sentry_sdk
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sentry_sdk.integrations.asgi import SentryAsgiMiddleware
from sentry_sdk.integrations.logging import BreadcrumbHandler, EventHandler
from sentry_sdk.integrations.wsgi import SentryWsgiMiddleware
from sentry_sdk.transport import Transport
from werkzeug.test import create_environ

import django_streams
import faulty
import other_sdks
import sites
import skill_errors.fastapi
import stream_apps
from asgi_support import body_of, drive
from common import SECRET, raises
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    upstream,
)
from skill_errors.client import parse_error
from skill_errors.flask import SkillErrors

events, whole_events = [], []


class InMemory(Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            events.append(
                event["exception"]["values"][-1]["type"] if "exception" in event else None
            )
            whole_events.append(event)


sentry_sdk.init(dsn="http://key@127.0.0.1/1", transport=InMemory)

cases = pytest.mark.parametrize(
    ("make", "reported"),
    [
        (KeyError, ["KeyError"]),
        (lambda: parse_error(401, b""), ["AuthRequiredError"]),
        (AuthRequiredError, []),
        (ExecutionTimeoutError, []),
        (EndpointUnreachableError, []),
    ],
)


@pytest.fixture(autouse=True)
def _forget_events():
    events.clear()
    whole_events.clear()


@cases
@pytest.mark.parametrize("name", sites.SITES)
def test_sentry(name, make, reported):
    site = sites.SITES[name](raises(make()))
    if name == "asgi":
        monitored = SentryAsgiMiddleware(site.app, asgi_version=3)

        async def app(*arguments):
            await monitored(*arguments)

        site.app = app
    if name == "wsgi":
        site.app = SentryWsgiMiddleware(site.app)
    assert "code" in site.post().json()["error"]
    assert events == reported
    if name in sites.ROUTED:
        assert site.get("/nowhere").json()["error"]["code"] == "SKILL_NOT_FOUND"


@cases
@pytest.mark.parametrize("place", ["stream", "middleware"])
@pytest.mark.parametrize("reads_our_log", [False, True])
def test_sentry_and_what_flask_has_let_go_of(make, reported, place, reads_our_log, monkeypatch):
    app = flask.Flask(__name__)
    app.get("/")(lambda: (raises(make())() for _ in "x"))
    if place == "middleware":
        app.wsgi_app = raises(make())
    if reads_our_log:
        monkeypatch.setattr(app.logger, "handlers", [EventHandler()])
    SkillErrors(app)
    assert "error" in sites.Site(app).get("/").json()
    assert events == reported


def test_sentry_and_a_crash_whose_client_leaves():
    body = stream_apps.generic_wsgi()(create_environ("/generic/crash/x"), lambda *_: None)
    chunks = iter(body)
    while not next(chunks).startswith(b"event: error"):
        pass
    chunks.close()
    assert events == ["ZeroDivisionError"]


@pytest.mark.parametrize("sdk", other_sdks.SDKS)
def test_sentry_gets_no_key_from_an_upstreams_record(sdk, monkeypatch):
    monkeypatch.setattr(logging.getLogger("skill_errors"), "handlers", [BreadcrumbHandler()])
    sentry_sdk.get_isolation_scope().clear_breadcrumbs()
    with faulty.server() as server:
        call = other_sdks.call_that_gets(server, sdk, 503, {"error": {"message": SECRET}})
        with pytest.raises(EndpointUnreachableError), upstream():
            call()
    whole_events.clear()  # Sentry has its own hooks in some SDKs
    sentry_sdk.capture_message("A later event")
    crumbs = whole_events[0]["breadcrumbs"]["values"]
    (ours,) = [crumb for crumb in crumbs if crumb.get("category") == "skill_errors"]
    assert ("status 503" in ours["message"], SECRET in str(ours)) == (True, False)


failure = None


def passing(get_response):
    return lambda request: get_response(request)


def failing(get_response):
    return lambda request: raises(failure)()


@cases
@pytest.mark.parametrize("handler", [sites.WSGIHandler, sites.ASGIHandler])
def test_sentry_and_django_middleware(handler, make, reported, monkeypatch):
    monkeypatch.setitem(globals(), "failure", make())
    below = [
        "django.middleware.common.CommonMiddleware",
        f"{__name__}.passing",
        f"{__name__}.failing",
    ]
    assert "error" in sites.django_site([], handler, [sites.MIDDLEWARE, *below]).get("/").json()
    assert events == reported


@cases
@pytest.mark.parametrize("handler", [sites.WSGIHandler, sites.ASGIHandler])
def test_sentry_and_a_django_stream(handler, make, reported):
    is_asgi = handler is sites.ASGIHandler
    source = django_streams.async_source if is_asgi else django_streams.sync_source
    assert django_streams.read(django_streams.site_of(source(make()), handler)).error
    assert events == reported


@cases
@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("in_middleware", [True, False])
def test_opentelemetry_and_sentry_on_fastapi(make, reported, ours_first, in_middleware):
    spans, provider, app = InMemorySpanExporter(), TracerProvider(), fastapi.FastAPI()
    provider.add_span_processor(SimpleSpanProcessor(spans))

    async def fail(request: fastapi.Request, call_next=None):
        raise make()

    (app.middleware("http") if in_middleware else app.get("/"))(fail)
    steps = [
        skill_errors.fastapi.install,
        lambda app: FastAPIInstrumentor.instrument_app(app, tracer_provider=provider),
    ]
    for step in steps if ours_first else reversed(steps):
        step(app)
    assert "error" in sites.Site(app).get("/").json()
    recorded = {
        e.attributes["exception.type"].rpartition(".")[2]
        for s in spans.get_finished_spans()
        for e in s.events
    }
    assert (sorted(recorded), events) == (reported, reported)


@pytest.mark.parametrize(("do", "reported"), [("crash", 1), ("stall", 1), ("deny", 0)])
@pytest.mark.parametrize("name", [name for name in stream_apps.ASGI if "django" not in name])
def test_sentry_and_a_failed_stream(name, do, reported):
    app = stream_apps.ASGI[name]()
    if name.startswith("generic"):
        app = SentryAsgiMiddleware(app, asgi_version=3)
    sent, _ = drive(app, method="POST", path=f"/{name}/{do}/x")
    assert body_of(sent).count(b"event: error") == 1
    assert len(events) == reported


@pytest.mark.parametrize(("operation_spans", "failed"), [(True, ["fastapi.endpoint"]), (False, [])])
def test_fastapis_own_telemetry_marks_only_the_inner_span(operation_spans, failed):
    pytest.importorskip("fastapi.telemetry")
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    app = fastapi.FastAPI(
        telemetry={"tracer_provider": provider, "operation_spans": operation_spans}
    )
    skill_errors.fastapi.install(app)

    @app.get("/")
    async def deny():
        raise AuthRequiredError

    sites.Site(app).get("/")
    finished = spans.get_finished_spans()
    assert "GET /" in [span.name for span in finished]
    assert [span.name for span in finished if not span.status.is_ok] == failed
