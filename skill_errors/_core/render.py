"""From an error to the status, headers and body of its response."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from .decision import lower
from .encoding import encode, plain
from .errors import SkillError, error_member
from .headers import challenge, header_value, sendable, with_default
from .levels import Level, level_over_http
from .retry import SHOULD_RETRY, complete, whole_seconds
from .status import renamed_codes
from .violation import MAX_BYTES

_FIXED = (("Content-Type", "application/json"), ("Cache-Control", "no-store"))


def _raw(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers]


_RAW_FIXED = _raw(_FIXED)


@dataclass(slots=True)
class Rendered:
    """An HTTP response, ready for any framework.

    Attributes:
        status: The status code.
        body: The envelope, as UTF-8 JSON.
        code: The error's code, as it is written in the envelope.
        is_crash: Whether this answers an unexpected exception, which monitors should still see.
    """

    status: int
    body: bytes
    code: str
    _extra: list[tuple[str, str]]
    is_crash: bool = False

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
    """Return the response for an error. Nothing in its details or headers can make this fail.

    Args:
        error: What to send. It is sent as it is, so this is not for another service's error.
        edition: The edition of the protocol to write, "blueprint" or "ssp-1.0".

    Raises:
        ValueError: The edition is unknown.
    """
    return render_decided(lower(error), edition)


def render_decided(error: SkillError, edition: str) -> Rendered:
    """Return the response for an error whose hint is final."""
    member = error_member(error)
    if edition != "blueprint":
        member["code"] = renamed_codes(edition).get(error.code, error.code)
    extra = sendable(error.headers) if error.headers else []
    if error.retry:
        hint = complete(error.retry, type(error).retry)
        member["retry"] = hint.to_dict()
        level = level_over_http(error)
        if level is not Level.IF_IDEMPOTENT:  # only the hint says whether to wait, and how long
            extra = _without(extra, "retry-after")
        if level is Level.ALWAYS:
            extra.append(("Retry-After", str(whole_seconds(hint))))
        elif hint.max_attempts == 0:
            extra = [*_without(extra, SHOULD_RETRY), (SHOULD_RETRY, "false")]
    elif error.status >= 409 and _asks_for_no_retry(error):
        extra = with_default(extra, SHOULD_RETRY, "false")
    if error.status == 401:
        usual = challenge(error.details.get("required_auth_type"), error.details.get("scopes"))
        extra = with_default(extra, "WWW-Authenticate", usual)
    body = encode({"error": member})
    if len(body) > MAX_BYTES and error.code == "VALIDATION_ERROR":
        body = _with_fewer_violations(plain(member))
    return Rendered(error.status, body, member["code"], extra)


def _asks_for_no_retry(error: SkillError) -> bool:
    """Return whether SDKs, which repeat any 409 or 5xx, must be told not to repeat this one."""
    if error.status == 409:
        return not header_value(error.headers, "retry-after")
    return error.status >= 500 and level_over_http(error) is Level.NEVER


def _without(headers: list[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    return [header for header in headers if header[0].lower() != name]


def _with_fewer_violations(member: dict[str, Any]) -> bytes:
    details = member.get("details", {})
    if isinstance(violations := details.get("violations"), list):
        details.setdefault("total", len(violations))
        details["violations"] = []
        room = MAX_BYTES - len(encode({"error": member}))
        sizes = list(accumulate(len(encode(violation)) + 1 for violation in violations))
        details["violations"] = violations[: bisect(sizes, room)]
    return encode({"error": member})
