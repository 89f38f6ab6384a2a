"""Behind Mangum, which runs an ASGI application for an AWS Lambda event."""

import sites

# isort: split
import asyncio

import pytest
from django.test import override_settings
from mangum import Mangum
from starlette.applications import Starlette
from starlette.routing import Route

import skill_errors.starlette
from asgi_support import PASS_ON, events
from django_streams import FIRST, async_source, site_of
from skill_errors import PermissionDeniedError

EVENT = {
    "version": "2.0",
    "headers": {"host": "localhost"},
    "requestContext": {"http": {"method": "GET", "path": "/", "sourceIp": "127.0.0.1"}},
}


def invoke(site):
    with asyncio.Runner() as runner, override_settings(**site.settings or {}):
        asyncio.set_event_loop(runner.get_loop())
        return Mangum(site.app, lifespan="off")(EVENT, None)


def on_starlette(endpoint, is_ours, middleware=()):
    app = Starlette(routes=[Route("/", endpoint)], middleware=middleware)
    if is_ours:
        skill_errors.starlette.install(app)
    return sites.Site(app)


SITES = {
    "starlette": lambda exc, is_ours: on_starlette(events(FIRST, exc), is_ours),
    "layered": lambda exc, is_ours: on_starlette(events(FIRST, exc), is_ours, [PASS_ON] * is_ours),
    "django": lambda exc, is_ours: site_of(
        async_source(FIRST, exc), sites.ASGIHandler, [sites.MIDDLEWARE] * is_ours
    ),
}


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("make", [PermissionDeniedError, KeyError])
def test_a_failed_stream_ends_as_it_does_for_a_bare_application(site, make):
    ours, bare = (invoke(SITES[site](make(), is_ours)) for is_ours in (True, False))
    assert (ours, ours["statusCode"]) == (bare, 500)
