"""The providers, with three more routes for the load script: `load_apps:flask` and so on."""

import os
import tracemalloc
from functools import cache
from importlib import import_module

import openai

from skill_errors import EndpointUnreachableError, upstream
from translation import DICTIONARY_URL

SECRET = os.environ["LOAD_SECRET"]
SSE = "text/event-stream"


def events(how):
    yield b"data: 1\n\n"
    if how != "succeed":
        raise KeyError(how) if how == "crash" else EndpointUnreachableError()
    yield b"data: 2\n\n"


async def async_events(how):
    for event in events(how):
        yield event


@cache
def model():
    return openai.OpenAI(base_url=DICTIONARY_URL, api_key=SECRET, max_retries=0)


def charge(order):
    """Do what must not be done twice, and then meet a busy upstream through its SDK."""
    with open(os.environ["LOAD_JOURNAL"], "a") as journal:
        journal.write(f"{order}\n")
    with upstream():
        model().models.list()


def memory():
    """Return the bytes that Python has taken since the first call, uncollected garbage included."""
    tracemalloc.start()
    return str(tracemalloc.get_traced_memory()[0])


def _on_starlette(provider):
    from starlette.responses import Response, StreamingResponse

    def stream(request):
        return StreamingResponse(async_events(request.path_params["how"]), media_type=SSE)

    add = provider.app.router.add_route
    add("/stream/{how}", stream, ["POST"])
    add("/charge/{order}", lambda request: charge(request.path_params["order"]), ["POST"])
    add("/memory", lambda request: Response(memory()))
    return provider.app


def _on_flask(provider):
    provider.app.post("/stream/<how>")(lambda how: (events(how), {"Content-Type": SSE}))
    provider.app.post("/charge/<order>")(charge)
    provider.app.get("/memory")(memory)
    return provider.app


def _on_django(provider, is_asgi):
    from django.http import HttpResponse, StreamingHttpResponse
    from django.urls import path

    def stream(request, how):
        return StreamingHttpResponse((async_events if is_asgi else events)(how), content_type=SSE)

    provider.urlpatterns += [
        path("stream/<how>", stream),
        path("charge/<order>", lambda request, order: charge(order)),
        path("memory", lambda request: HttpResponse(memory())),
    ]
    return provider.asgi if is_asgi else provider.app


@cache
def __getattr__(name):
    framework = name.removesuffix("_asgi")
    if framework not in ("starlette", "fastapi", "flask", "django"):
        raise AttributeError(name)
    provider = import_module(f"{framework}_provider")
    if framework == "django":
        return _on_django(provider, is_asgi=name != framework)
    return _on_flask(provider) if framework == "flask" else _on_starlette(provider)
