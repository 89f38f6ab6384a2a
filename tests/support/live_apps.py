"""Providers for the tests on real servers. The body of `POST /run` says what the handler does."""

import asyncio
import json
import time
from pathlib import Path

import httpx
from django.conf import settings

import sites
from skill_errors import (
    EndpointUnreachableError,
    PermissionDeniedError,
    Retry,
    check_deadline,
    deadline,
    remaining_ms,
    upstream,
)

http, async_http = httpx.Client(trust_env=False), httpx.AsyncClient(trust_env=False)
LIMIT_MS = 500


def _start(body):
    """Note the run, and do what needs no waiting."""
    order = json.loads(body)
    journal = Path(order["journal"])
    with journal.open("a") as file:
        file.write("run\n")
    if order["do"] == "busy" and journal.read_text().count("run") < 4:
        raise EndpointUnreachableError(retry=Retry(20, 3))
    if order["do"] == "deny":
        raise PermissionDeniedError
    if order["do"] == "crash":
        raise ZeroDivisionError
    return order, journal


def _tick(journal):
    with journal.open("a") as file:
        file.write("tick\n")


@deadline(ms=LIMIT_MS)
def act(body):
    order, journal = _start(body)
    if order["do"] == "call":
        with upstream():
            http.post(order["url"], timeout=remaining_ms() / 1000)
    while order["do"] == "work":
        check_deadline()
        _tick(journal)
        time.sleep(0.01)


@deadline(ms=LIMIT_MS)
async def act_async(body):
    order, journal = _start(body)
    if order["do"] == "call":
        with upstream():
            await async_http.post(order["url"])
    while order["do"] == "work":
        _tick(journal)
        await asyncio.sleep(0.01)


def __getattr__(name):
    """`live_apps:flask` and so on."""
    name = name.replace("_", "-")
    if name not in sites.SITES:
        raise AttributeError(name)
    site = sites.SITES[name](act_async if name in sites.ASYNC else act)
    for setting, value in (site.settings or {}).items():
        setattr(settings, setting, value)
    settings.ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
    return site.app
