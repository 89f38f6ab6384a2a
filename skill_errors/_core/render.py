"""From an error to the status, headers and bytes that leave."""

import math
from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from .encoding import encode, plain
from .errors import SkillError, error_member
from .headers import challenge, sendable
from .retry import complete
from .status import renamed_codes
from .violation import MAX_BYTES

_FIXED = (("Content-Type", "application/json"), ("Cache-Control", "no-store"))


def _raw(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers]


_RAW_FIXED = _raw(_FIXED)


@dataclass(slots=True)
class Rendered:
    """An HTTP response, ready for any framework."""

    status: int
    body: bytes
    _extra: list[tuple[str, str]]

    @property
    def headers(self) -> list[tuple[str, str]]:
        """The headers, as pairs of printable ASCII strings."""
        return [*_FIXED, ("Content-Length", str(len(self.body))), *self._extra]

    @property
    def raw_headers(self) -> list[tuple[bytes, bytes]]:
        """The same headers, in ASGI's form."""
        headers = [*_RAW_FIXED, (b"content-length", b"%d" % len(self.body))]
        return headers + _raw(self._extra) if self._extra else headers


def render(error: SkillError, *, edition: str = "blueprint") -> Rendered:
    """Make the response for `error`. Nothing in its details or headers can make this fail."""
    member = error_member(error)
    if edition != "blueprint":
        member["code"] = renamed_codes(edition).get(error.code, error.code)
    extra = sendable(error.headers) if error.headers else []
    if error.retry:
        hint = complete(error.retry, type(error).retry)
        member["retry"] = hint.to_dict()
        if error.retryable:
            seconds = math.ceil((hint.suggested_delay_ms or 0) / 1000)
            _set_default(extra, "Retry-After", str(seconds))
    if error.status == 401:
        _set_default(extra, "WWW-Authenticate", challenge(error.details))
    body = encode({"error": member})
    if len(body) > MAX_BYTES and error.code == "VALIDATION_ERROR":
        body = _with_fewer_violations(plain(member))
    return Rendered(error.status, body, extra)


def _set_default(headers: list[tuple[str, str]], name: str, value: str) -> None:
    if not any(given.lower() == name.lower() for given, _ in headers):
        headers.append((name, value))


def _with_fewer_violations(member: dict[str, Any]) -> bytes:
    details = member.get("details", {})
    if isinstance(violations := details.get("violations"), list):
        details.setdefault("total", len(violations))
        details["violations"] = []
        room = MAX_BYTES - len(encode({"error": member}))
        sizes = list(accumulate(len(encode(violation)) + 1 for violation in violations))
        details["violations"] = violations[: bisect(sizes, room)]
    return encode({"error": member})
