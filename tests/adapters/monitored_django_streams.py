"""Run by test_django_streams.py in its own process, as Sentry patches Django for good."""

import django_setup  # noqa: F401 - must come first

# isort: split
import pytest
import sentry_sdk
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from sentry_sdk.transport import Transport

from django_streams import FIRST, async_source, read, site_of, sync_source
from skill_errors import EndpointUnreachableError

events = []


class InMemory(Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            events.append(event["exception"]["values"][-1]["type"])


sentry_sdk.init(dsn="http://key@127.0.0.1/1", transport=InMemory)


@pytest.mark.parametrize(
    ("make", "reported"), [(KeyError, ["KeyError"]), (EndpointUnreachableError, [])]
)
@pytest.mark.parametrize("source", [sync_source, async_source])
@pytest.mark.parametrize("handler", [WSGIHandler, ASGIHandler])
def test_sentry_hears_once_of_a_crash_and_of_nothing_else(handler, source, make, reported):
    events.clear()
    assert read(site_of(source(FIRST, make()), handler)).error
    assert events == reported
