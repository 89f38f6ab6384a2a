"""Reading another service's error from a response, a status document or an event."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any
from urllib.parse import urlsplit

from skill_errors._core import marks
from skill_errors._core.errors import SkillError, error_for
from skill_errors._core.headers import Headers, header_value, listed
from skill_errors._core.http_clients import request_of
from skill_errors._core.introspection import is_a
from skill_errors._core.levels import Level, is_forbidden, level_without_hint, set_level, withhold
from skill_errors._core.retry import SHOULD_RETRY, retry_after_ms
from skill_errors._core.status import code_for
from skill_errors._core.urls import public_url

from .resending import may_have_run_before, may_have_run_before_raising, status_of

_MAX_BODY = 16 * 1024 * 1024  # a stranger's stream need never end
_CHUNK = 64 * 1024
_URL_PLACES: tuple[Callable[[Any], object], ...] = (
    lambda source: request_of(source).url,
    attrgetter("url"),  # urllib
    lambda exc: f"//{exc.host}",  # aiohttp's failure to connect
    lambda exc: exc.kwargs["endpoint_url"],  # boto3
)
# These help a caller to recover.
_KEPT_HEADERS = ("retry-after", SHOULD_RETRY, "www-authenticate", "allow")


def parse_error(
    status: int, body: bytes | str | None, headers: Headers | None = None
) -> SkillError | None:
    """Return the `SkillError` in a response, or None below 400. No body makes this fail.

    Args:
        status: The response's status, which the error keeps.
        body: An envelope of either edition, or anything else, such as a gateway's page.
        headers: The response's headers. Those that help to recover are kept.
    """
    if status < 400:
        return None
    try:
        document = json.loads(body or "")
    except (ValueError, RecursionError):
        document = None
    kept = tuple(pair for pair in listed(headers or ()) if pair[0].lower() in _KEPT_HEADERS)
    error = read_envelope(document, status, kept)
    error.status = status
    mark_received(error, f"status {status}")
    return error


def raise_for_error(response: Any) -> None:
    """Raise the error in a response, if its status is 400 or more.

    Args:
        response: A response of httpx, httpx2, requests or urllib.

    Raises:
        SkillError: The response is an error.
        TypeError: It is not the response of one of those clients.
    """
    if is_a(response, "aiohttp.ClientResponse"):
        raise TypeError("for aiohttp, use parse_error(r.status, await r.read(), r.headers)")
    if status_of(response) >= 400:
        raise read_error(response)


def read_envelope(
    document: Any, status: int, headers: tuple[tuple[str, str], ...] = ()
) -> SkillError:
    """Return the error in a document. Without an envelope or a hint, `status` decides."""
    try:
        error, is_envelope = SkillError.from_dict(document), True
    except ValueError:
        error, is_envelope = error_for(code_for(status), None), False
        error.status = status
        error.retry = None  # the code's default is an invitation, and nobody wrote one
    error.headers = headers
    if error.retry is None:
        set_level(error, level_without_hint(error, status, trust_code=is_envelope))
    if error.retry is None and _may_pass(status, headers) and not is_forbidden(error):
        set_level(error, Level.IF_IDEMPOTENT)
    return error


def _may_pass(status: int, headers: tuple[tuple[str, str], ...]) -> bool:
    """Return whether a status that we would not retry by itself tells of a passing failure."""
    if status == 409:  # an idempotency key may still be in use
        should_retry = header_value(headers, SHOULD_RETRY).lower() == "true"
        return should_retry or retry_after_ms(headers) is not None
    return 520 <= status <= 524  # Cloudflare cannot reach the origin


def read_event(document: Mapping[str, Any], status: int) -> SkillError:
    """Return the error in a document that came with a 200. `status` stands in for the real one."""
    if not _is_refusal_event(document):
        return read_envelope(document, status)
    error = read_envelope(document, 400)
    error.status = 400
    return error


def _is_refusal_event(document: Mapping[str, Any]) -> bool:
    """Return whether this is the event with which OpenAI and Anthropic send a 400 in a stream."""
    member = document.get("error")
    return isinstance(member, Mapping) and member.get("type") == "invalid_request_error"


def mark_received(error: SkillError, kind: str, source: object = None) -> None:
    """Mark an error as another service's. `source` is a response or an exception of a client."""
    host = None if source is None else _host(source)
    marks.set_received(error, f"{kind}, at {host!a}" if host else kind)


def read_error(response: Any) -> SkillError:
    """Return the error in a failed response, and close the response."""
    body = bytearray()
    with suppress(Exception):  # a broken body still leaves the status
        for chunk in _chunks(response):
            body += chunk
            if len(body) > _MAX_BODY:
                break
    with suppress(Exception):
        response.close()
    return _parse(response, body)


async def aread_error(response: Any) -> SkillError:
    """Return the error in an async client's failed response, and close the response."""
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


def _chunks(response: Any) -> Any:
    if hasattr(response, "iter_bytes"):  # httpx
        return response.iter_bytes()
    if hasattr(response, "iter_content"):  # requests
        return response.iter_content(_CHUNK)
    if hasattr(response, "fp"):  # urllib
        return iter(lambda: response.read(_CHUNK), b"")
    return [response.content if hasattr(response, "content") else response.data]  # a test client


def _parse(response: Any, body: bytearray) -> SkillError:
    error = parse_error(status_of(response), bytes(body), response.headers)
    assert error is not None
    if may_have_run_before(response) or (
        isinstance(response, BaseException) and may_have_run_before_raising(response)
    ):
        withhold(error)
    mark_received(error, marks.summary_of(error), response)
    return error


def _host(source: Any) -> str | None:
    for url_of in _URL_PLACES:
        with suppress(Exception):  # the place is another client's, or the URL does not parse
            return urlsplit(public_url(str(url_of(source)))).hostname
    return None


def raise_for_failure(document: object) -> None:
    """Raise the error in an execution's status document, or in an event of a stream.

    It returns quietly unless the document has an `error`, or has ended as `failed` or `timeout`.

    Args:
        document: Parsed JSON.

    Raises:
        SkillError: The execution failed. It has `details.execution_id` if the document names
            one. Like any error from another service, it is not relayed to your own caller.
        TypeError: The document has not been parsed.
    """
    if not isinstance(document, Mapping):
        unparsed = isinstance(document, str) and document.lstrip().startswith('{"')
        if unparsed or not isinstance(document, list | str | int | float | None):
            raise TypeError("raise_for_failure takes parsed JSON, such as response.json()")
    elif document.get("error") or document.get("status") in ("failed", "timeout"):
        raise _execution_error(document)


def _execution_error(document: Mapping[str, Any]) -> SkillError:
    ending, member = document.get("status"), document.get("error")
    # An execution that gives no envelope tells us no more than a gateway's bare status would.
    error = read_event(document, 504 if ending == "timeout" else 500)
    text = member.get("message") if isinstance(member, Mapping) else member
    if text and isinstance(text, str):
        error.message = text
    if ending in ("accepted", "running", "completed"):  # the error may be an earlier attempt's
        withhold(error)
    if (execution_id := document.get("execution_id")) is not None:
        error.details["execution_id"] = execution_id
    mark_received(error, f"an execution ended as {'timeout' if ending == 'timeout' else 'failed'}")
    return error
