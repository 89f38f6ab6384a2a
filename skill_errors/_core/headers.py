"""Response headers, escaped against header injection."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from .encoding import plain

Headers = Mapping[str, str] | Iterable[tuple[str, str]]

# These describe a body or its freshness, and the envelope is a new body.
BODY_HEADERS = frozenset(
    ("content-type", "content-length", "content-encoding", "transfer-encoding", "cache-control")
)

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_UNSAFE = re.compile(r"[^ -~]+")
_UNSAFE_IN_SCOPE = re.compile(r'[^!-~]+|["\\]')
_MAX_SCOPE = 2000  # proxies turn a response with more than 4 KiB of headers into their own 502


def pairs(headers: Headers) -> tuple[tuple[str, str], ...]:
    """Return the headers as pairs of strings. Raise for a name that HTTP does not allow."""
    result = tuple(listed(headers))
    for name, _ in result:
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a valid header name")
    return result


def listed(headers: Headers) -> list[tuple[str, str]]:
    """Return the headers of a mapping or of an iterable, as pairs of strings."""
    items: Iterable[Any] = headers.items() if hasattr(headers, "items") else headers
    return [(_text(name), _text(value)) for name, value in items]


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def sendable(headers: Headers) -> list[tuple[str, str]]:
    """Return the headers with safe values. Repeated names are joined, as Django needs."""
    merged: dict[object, tuple[str, str]] = {}
    for name, value in listed(headers):
        value = _UNSAFE.sub(_percent_encode, value).strip()
        key = object() if name.lower() == "set-cookie" else name.lower()
        if key not in BODY_HEADERS and _NAME.fullmatch(name):
            merged[key] = (name, f"{merged[key][1]}, {value}" if key in merged else value)
    return list(merged.values())


def header_value(headers: Headers, name: str) -> str:
    """Return the first value of the header with this lower-case name, or an empty string."""
    found = [value for key, value in listed(headers) if key.lower() == name] if headers else ()
    return found[0].strip() if found else ""


def with_default(headers: list[tuple[str, str]], name: str, value: str) -> list[tuple[str, str]]:
    """Return the headers with one more, unless they have one of that name."""
    if any(given.lower() == name.lower() for given, _ in headers):
        return headers
    return [*headers, (name, value)]


def challenge(method: object, scopes: object, error: str | None = None) -> str:
    """Return a WWW-Authenticate value. `error` is one of RFC 6750's codes."""
    text = 'APIKey realm="skills"' if plain(method) == "api_key" else 'Bearer realm="skills"'
    if error:
        text += f', error="{error}"'
    scopes = plain(scopes)
    names = scopes.split() if isinstance(scopes, str) else scopes
    if not isinstance(names, list | dict):
        return text
    scope = " ".join(
        _UNSAFE_IN_SCOPE.sub(_percent_encode, name) for name in names if isinstance(name, str)
    )
    return f'{text}, scope="{scope}"' if 0 < len(scope) <= _MAX_SCOPE else text


def _percent_encode(match: re.Match[str]) -> str:
    return quote(match[0], errors="replace")
