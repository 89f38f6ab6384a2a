"""With one extra installed, or none: its adapter serves an error, and the others say why not."""

import asyncio
import importlib
import importlib.util
import json
import sys
from wsgiref.util import setup_testing_defaults

from skill_errors import PermissionDeniedError

PACKAGES = {name: name for name in ("starlette", "fastapi", "flask", "django", "ninja")}
PACKAGES["drf"] = "rest_framework"
urlpatterns = []


def deny(request=None):
    raise PermissionDeniedError


def call_wsgi(app):
    environ = {}
    setup_testing_defaults(environ)
    return b"".join(app(environ, lambda *_: None))


def call_asgi(app):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": "/", "headers": [], "query_string": b""}
    asyncio.run(app(scope, None, send))
    return sent[1]["body"]


def on_django(extra):
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.urls import path

    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        MIDDLEWARE=["skill_errors.django.SkillErrorMiddleware"],
        REST_FRAMEWORK={
            "EXCEPTION_HANDLER": "skill_errors.drf.exception_handler",
            "UNAUTHENTICATED_USER": None,
        },
        ROOT_URLCONF=__name__,
    )
    app, view = get_wsgi_application(), deny
    if extra == "drf":
        view = importlib.import_module("rest_framework.decorators").api_view()(deny)
    if extra == "ninja":
        api = importlib.import_module("ninja").NinjaAPI()
        importlib.import_module("skill_errors.ninja").install(api)
        api.get("/")(deny)
        view = api.urls
    urlpatterns.append(path("", view))
    return call_wsgi(app)


def serve(extra):
    if extra == "bare":
        return call_wsgi(
            importlib.import_module("skill_errors.wsgi").SkillErrorMiddleware(lambda *_: deny())
        )
    if extra in ("django", "drf", "ninja"):
        return on_django(extra)
    framework, adapter = map(importlib.import_module, (extra, f"skill_errors.{extra}"))
    if extra == "flask":
        app = framework.Flask(__name__)
        app.get("/")(deny)
        adapter.SkillErrors(app)
        return call_wsgi(app)
    app = framework.FastAPI() if extra == "fastapi" else adapter.Starlette()
    app.router.add_route("/", deny)
    adapter.install(app)
    return call_asgi(app)


if __name__ == "__main__":
    assert json.loads(serve(sys.argv[1].removeprefix("only-"))) == PermissionDeniedError().to_dict()
    missing = [
        extra for extra, package in PACKAGES.items() if not importlib.util.find_spec(package)
    ]
    assert len(missing) >= 4, "this needs an environment with one extra at most"
    for extra in missing:
        try:
            importlib.import_module(f"skill_errors.{extra}")
        except ImportError as error:
            assert f"skill-errors[{extra}]" in str(error), error
        else:
            raise AssertionError(f"skill_errors.{extra} was imported without its framework")
    print("served an error; missing and named:", *missing)
