"""Reading another service's error response, from any HTTP client."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from skill_errors._core.class_names import is_a
from skill_errors._core.errors import SkillError, error_for
from skill_errors._core.headers import Headers, listed
from skill_errors._core.status import code_for

_MAX_BODY = 16 * 1024 * 1024  # a stranger's stream need never end
_CHUNK = 64 * 1024
_KEPT_HEADERS = ("retry-after", "www-authenticate", "allow")  # the ones that help to recover


def parse_error(
    status: int, body: bytes | str | None, headers: Headers | None = None
) -> SkillError | None:
    """Read a response as a `SkillError`, or give None below 400. No body makes this fail."""
    if status < 400:
        return None
    try:
        error = SkillError.from_dict(json.loads(body or ""))
    except (ValueError, RecursionError):
        error = error_for(code_for(status), None)
        error.retry = None
        if status in (408, 502, 503, 504):  # a gateway cannot know whether the skill ran
            error._repeat = "if idempotent"
    error.headers = tuple(
        pair for pair in listed(headers or ()) if pair[0].lower() in _KEPT_HEADERS
    )
    error.status = status
    error._origin = "received"
    return error


def raise_for_error(response: Any) -> None:
    """Raise the `SkillError` in a response of httpx, httpx2, requests or urllib, if it has one."""
    if is_a(response, "aiohttp.ClientResponse"):
        raise TypeError("for aiohttp, use parse_error(r.status, await r.read(), r.headers)")
    if status_of(response) >= 400:
        raise read_error(response)


def status_of(response: Any) -> int:
    """Give the status of any client's response."""
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    if not isinstance(status, int):
        raise TypeError(
            f"expected an HTTP response, not {type(response).__name__} "
            "(call is for sync clients, and acall for async ones)"
        )
    return status


def read_error(response: Any) -> SkillError:
    """Read a failed response, and close it."""
    body = bytearray()
    with suppress(Exception):  # a broken body leaves the status to speak
        for chunk in _chunks(response):
            body += chunk
            if len(body) > _MAX_BODY:
                break
    with suppress(Exception):
        response.close()
    return _parse(response, body)


async def aread_error(response: Any) -> SkillError:
    """Read a failed response of an async client, and close it."""
    is_httpx = hasattr(response, "aiter_bytes")
    body = bytearray()
    try:
        with suppress(Exception):
            async for chunk in response.aiter_bytes() if is_httpx else response.content.iter_any():
                body += chunk
                if len(body) > _MAX_BODY:
                    break
        with suppress(Exception):
            if not (body or is_httpx):  # the caller has already read aiohttp's stream
                body += (await response.text()).encode()
    finally:
        if is_httpx:
            await response.aclose()
        else:
            response.close()
    return _parse(response, body)


def _chunks(response: Any) -> Iterable[bytes]:
    chunks: Iterable[bytes]
    if hasattr(response, "iter_bytes"):  # httpx
        chunks = response.iter_bytes()
    elif hasattr(response, "iter_content"):  # requests
        chunks = response.iter_content(_CHUNK)
    elif hasattr(response, "fp"):  # urllib
        chunks = iter(lambda: response.read(_CHUNK), b"")
    else:  # the frameworks' test clients
        chunks = [response.content if hasattr(response, "content") else response.data]
    return chunks


def _parse(response: Any, body: bytearray) -> SkillError:
    error = parse_error(status_of(response), bytes(body), response.headers)
    assert error is not None
    # Only 307 and 308 say that the first server left the request alone.
    error._redirected = any(
        status_of(r) not in (307, 308) for r in getattr(response, "history", ())
    )
    return error
