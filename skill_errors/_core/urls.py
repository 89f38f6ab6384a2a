"""URLs that may be shown."""

import re

_URL = re.compile(
    r"""
    ( (?:[A-Za-z][A-Za-z0-9+.-]*:)?// )?
    (?: [^/?\#]*@                             # user and password
      | [^/?\#:\[]* :(?!\d+(?:[/?\#]|$)) .*@  # a password with an unescaped / ? or hash
    )?
    ( [^?\#]* )
    """,
    re.VERBOSE | re.DOTALL,
)


def public_url(url: str) -> str:
    """Return `url` without its user, password, query and fragment, even if it does not parse."""
    match = _URL.match(url.strip())
    assert match  # every part of the pattern is optional
    return (match[1] or "") + match[2]
