"""Recognising the exceptions and responses of HTTP clients, without importing any."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .introspection import is_a

CLIENTS = ("httpx", "httpx2", "requests", "aiohttp", "urllib", "urllib3", "http")
REQUESTS = ("httpx.Request", "httpx2.Request")
RESPONSES = (
    *("httpx.Response", "httpx2.Response", "requests.Response"),
    *("aiohttp.ClientResponse", "urllib.HTTPError", "http.HTTPResponse"),
)


def holds_response(exc: BaseException) -> bool:
    """Return whether an exception has an HTTP client's response in `.response`."""
    with suppress(Exception):  # it may be a property, which may raise anything
        return is_a(exc.response, *RESPONSES)  # type: ignore[attr-defined]
    return False


def held_exceptions(*exceptions: BaseException) -> Iterator[BaseException]:
    """Yield the exceptions, and those that they wrap, each once.

    `__context__` is left out, as it may be an earlier failure that the caller was handling.
    """
    work: list[Any] = list(exceptions)
    seen = set()
    while work:
        held = work.pop()
        if isinstance(held, BaseException) and id(held) not in seen:
            seen.add(id(held))
            yield held
            work += [held.__cause__, *held.args, getattr(held, "reason", None)]
            if is_a(held, "botocore.BotoCoreError"):
                work.append(vars(held)["kwargs"].get("error"))
