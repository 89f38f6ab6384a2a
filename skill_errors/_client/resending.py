"""Whether a failed request can be sent again: what was sent before it, and its body.

No client says in its exception whether it sent other requests first, as it does for a redirect.
There is no public way to ask, so we read the frames that the exception passed through. Without
proof from them, the call counts as one that may have run.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from os import SEEK_END
from types import FrameType
from typing import Any

from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import frames_of, is_a, package_of
from skill_errors._core.log import warn_of_changed_internals

Frames = list[FrameType]
Earlier = list[int | None]  # the status of each earlier request, or None if it is not known

# Unlike 307 and 308, these do not say that the server left the request alone.
_MAY_FOLLOW_WORK = (301, 302, 303, None)
# Code that may stand inside a client without repeating its request.
_BYSTANDERS = ("contextlib", "opentelemetry", "sentry_sdk", "ddtrace", "newrelic")
# The code of libraries that repeat calls. It is named exactly, as a user's module may be `retry`.
_RETRYING = ("tenacity.", "stamina._", "backoff._", "retry.api.", "retrying.call", "aiohttp_retry.")


def was_only_request(exc: BaseException) -> bool:
    """Return whether a failure to connect provably came from the call's first and only request."""
    frames = frames_of(exc)
    client, inside = _inside_client(frames)
    return (
        client is not None
        and _earlier_requests(client, inside, exc) == []
        # A transport, adapter or middleware of someone else's may have tried before.
        and all(package_of(frame) in (client, *_BYSTANDERS) for frame in inside)
        and not any(map(_repeats_calls, frames))
    )


def may_have_run_before(response: Any) -> bool:
    """Return whether a request before the one that got `response` may have run the skill."""
    earlier: Earlier = [status_of(answer) for answer in getattr(response, "history", ())]
    own_retries = getattr(getattr(response, "raw", None), "retries", None)  # urllib3's
    earlier += [None for attempt in getattr(own_retries, "history", ()) if attempt.status != 429]
    return any(status in _MAY_FOLLOW_WORK for status in earlier)


def may_have_run_before_raising(exc: BaseException) -> bool:
    """Return the same for a status that a client raised before it filled in `history`."""
    frames = frames_of(exc)
    if any(map(_repeats_calls, frames)):
        return True
    # The caller's own raise_for_status() comes after the client is done.
    working = [frame for frame in frames if frame.f_code.co_name != "raise_for_status"]
    client, inside = _inside_client(working)
    if client is None:  # a client's exception with none of its frames proves nothing
        return working == frames and not isinstance(exc, SkillError)
    return any(status in _MAY_FOLLOW_WORK for status in _earlier_requests(client, inside, exc))


def status_of(response: Any) -> int:
    """Return the status of any client's response."""
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    if not isinstance(status, int):
        raise TypeError(
            f"expected an HTTP response, not {type(response).__name__} "
            "(call is for sync clients, and acall for async ones)"
        )
    return status


def _repeats_calls(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}".startswith(_RETRYING)


def _inside_client(frames: Frames) -> tuple[str | None, Frames]:
    """Return the client's name, and the frames from its loop over requests inwards."""
    client = next((name for name in map(package_of, frames) if name in _CLIENTS), None)
    for index, frame in enumerate(frames):
        if client and package_of(frame) == client and frame.f_code.co_name == _CLIENTS[client][0]:
            return client, frames[index:]
    return client, []


def _earlier_requests(client: str, inside: Frames, exc: BaseException) -> Earlier:
    try:
        return _CLIENTS[client][1](inside, exc)
    except (LookupError, AttributeError, TypeError):
        warn_of_changed_internals(client, "a failed call counts as one that may have run")
        return [None]


def _httpx(inside: Frames, _: BaseException) -> Earlier:
    return [status_of(answer) for answer in inside[0].f_locals["history"]]


def _aiohttp(inside: Frames, exc: BaseException) -> Earlier:
    names = inside[0].f_locals
    # aiohttp repeats a PUT or a GET once if the connection drops, and then clears this flag.
    retried = not names["retry_persistent_connection"] and names["method"] not in ("POST", "PATCH")
    return [None] if retried else _httpx(inside, exc)


def _requests(inside: Frames, exc: Any) -> Earlier:
    first = inside[0].f_locals["request"]
    if any(f.f_code is inside[0].f_code for f in inside[1:]):  # it sends a redirect by recursion
        return [None]
    if not (exc.args and isinstance(exc.args[0], BaseException)):  # a hook raised a status
        return []
    attempts = [f for f in frames_of(exc.args[0]) if f.f_code.co_name == "urlopen"]  # urllib3's
    return [] if exc.request is first and attempts[0] is attempts[-1] else [None]


def _urllib(inside: Frames, _: BaseException) -> Earlier:
    # It answers a redirect or a challenge by recursion, from the frame that holds the status.
    opened = [index for index, frame in enumerate(inside) if frame.f_code is inside[0].f_code]
    return [inside[index + 1].f_locals["code"] for index in opened[: opened.index(opened[-1])]]


# For each client: the function that loops over requests, and how to read it.
_CLIENTS: dict[str, tuple[str, Callable[[Frames, BaseException], Earlier]]] = {
    "httpx": ("_send_handling_redirects", _httpx),
    "httpx2": ("_send_handling_redirects", _httpx),
    "aiohttp": ("_request", _aiohttp),
    "requests": ("send", _requests),
    "urllib": ("open", _urllib),
}


_REPEATABLE = (bytes, bytearray, memoryview, str, list, tuple, type(None))


def rewind(outcome: Any) -> bool:
    """Rewind the file that a failed call sent. Return whether its body can be sent again.

    `outcome` is the call's response or exception. Only httpx and requests show us the body.
    """
    for request in _requests_in(outcome):
        source = _source(request)
        # A file that the caller has closed was opened for this attempt alone.
        if not (isinstance(source, _REPEATABLE) or getattr(source, "closed", False)):
            try:
                source.seek(-int(request.headers["Content-Length"]), SEEK_END)
            except (AttributeError, KeyError, OSError, TypeError, ValueError):
                return False
    return True


def _requests_in(outcome: Any) -> Iterator[Any]:
    response = getattr(outcome, "response", outcome)
    for holder in (outcome, *getattr(response, "history", ())):
        with suppress(AttributeError, RuntimeError):  # httpx raises if there is no request
            yield holder.request


def _source(request: Any) -> Any:
    if is_a(request, "requests.PreparedRequest"):
        return request.body
    if not is_a(request, "httpx.Request", "httpx2.Request"):
        return None
    kind = type(request.stream).__name__
    if kind == "ByteStream" and "Transfer-Encoding" in request.headers:
        return request.stream  # the bytes of an iterator that an `Auth` has used up
    # httpx keeps the caller's file or iterator only in this private attribute.
    return None if kind == "MultipartStream" else getattr(request.stream, "_stream", request.stream)
