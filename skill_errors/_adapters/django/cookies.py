"""Sending a Set-Cookie header as it was given."""

from collections.abc import Container
from contextlib import suppress
from http.cookies import CookieError, Morsel, SimpleCookie


def add_cookie(cookies: SimpleCookie, header: str) -> None:
    """Add a header to a response's cookies, which are Django's only way to send more than one."""
    cookie = _AsGiven(header)
    # Two cookies may share a name, as when one is deleted for each of two paths.
    cookies[cookie.key if cookie.key and cookie.key not in cookies else header] = cookie


class _AsGiven(Morsel[str]):
    """A cookie that is written as its header, unless a middleware has changed it since.

    Python's own parser drops a cookie with an attribute that it does not know, or takes the
    attribute for a second cookie.
    """

    def __init__(self, header: str) -> None:
        super().__init__()
        (name, _, value), *attributes = (part.strip().partition("=") for part in header.split(";"))
        with suppress(CookieError):  # Python refuses some names that browsers take
            self.set(name, *SimpleCookie().value_decode(value))
        for key, _, text in attributes:
            if self.isReservedKey(key):
                self[key] = text or True
        self._header = header
        self._as_parsed = super().OutputString()

    def OutputString(self, attrs: Container[str] | None = None) -> str:  # noqa: N802
        written = super().OutputString(attrs)
        return self._header if written == self._as_parsed else written
