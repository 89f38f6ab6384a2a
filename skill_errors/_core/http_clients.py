"""Recognising the exceptions and responses of HTTP clients, without importing any."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any

from .introspection import chain_of, class_names, is_a

CLIENTS = ("httpx", "httpx2", "requests", "aiohttp", "urllib", "urllib3", "http")
REQUESTS = ("httpx.Request", "httpx2.Request")
RESPONSES = (
    *("httpx.Response", "httpx2.Response", "requests.Response"),
    *("aiohttp.ClientResponse", "urllib.HTTPError", "http.HTTPResponse"),
)
_REQUEST_PLACES: tuple[Callable[[Any], Any], ...] = (
    attrgetter("request"),  # httpx, requests, and the SDKs on top of them
    attrgetter("response.request"),
    attrgetter("request_info"),  # aiohttp
    lambda exc: exc if is_a(exc, "urllib.HTTPError") else None,
)


def is_from_client(exc: object) -> bool:
    """Return whether an exception's class is an HTTP client's, or is derived from one."""
    return any(name.partition(".")[0] in CLIENTS for name in class_names(exc))


def holds_response(exc: BaseException) -> bool:
    """Return whether an exception has an HTTP client's response in `.response`."""
    with suppress(Exception):  # it may be a property, which may raise anything
        return is_a(exc.response, *RESPONSES)  # type: ignore[attr-defined]
    return False


def request_of(holder: object) -> Any:
    """Return the request that a client's exception or response holds, or None. It has a `url`."""
    for place in _REQUEST_PLACES:
        with suppress(Exception):  # the place is another client's, or a property that raises
            if (request := place(holder)).url:
                return request
    return None


def requests_behind(exc: BaseException) -> list[Any]:
    """Return each request that `exc`, or an exception behind it, holds."""
    requests = map(request_of, held_exceptions(*chain_of(exc)))
    return [request for request in requests if request is not None]


def wrapped_by(exc: BaseException) -> list[BaseException]:
    """Return the exceptions that an SDK has put in one of its own."""
    held = (*exc.args, vars(exc).get("inner_exception"))
    return [each for each in held if isinstance(each, BaseException)]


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
            work += [held.__cause__, *wrapped_by(held), getattr(held, "reason", None)]
            if is_a(held, "botocore.BotoCoreError"):
                work.append(vars(held)["kwargs"].get("error"))
