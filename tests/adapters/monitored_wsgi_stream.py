"""Run by test_wsgi_streams.py in its own process, as Sentry patches Flask for good."""

from contextlib import suppress

import flask
import sentry_sdk
from sentry_sdk.integrations.flask import FlaskIntegration
from sentry_sdk.transport import Transport

from skill_errors import PermissionDeniedError
from skill_errors.flask import SkillErrors


class Printing(Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            print(event["exception"]["values"][-1]["type"])


def events(exc):
    yield "data: 1\n\n"
    raise exc


sentry_sdk.init(
    dsn="http://key@127.0.0.1/1",
    transport=Printing,
    auto_enabling_integrations=False,
    integrations=[FlaskIntegration()],
)
app, failures = flask.Flask(__name__), [PermissionDeniedError(), KeyError()]
app.get("/")(lambda: flask.Response(events(failures.pop()), mimetype="text/event-stream"))
SkillErrors(app)
while failures:
    with suppress(KeyError, BrokenPipeError):
        app.test_client().get("/", buffered=True)
