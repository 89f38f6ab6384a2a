"""Taking the credentials and the query out of URLs, before they are sent or logged."""

import re
from contextlib import suppress
from typing import Any

from .http_clients import CLIENTS, held_exceptions, holds_response
from .introspection import chain_of, class_names, is_a
from .levels import HintedError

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
# A URL's user and password, and its query. A query with a space in it goes on at the next "&".
_URL_SECRETS = re.compile(r"""(?<=://)[^\s/]*@|(?<=\S)(\?|&(?=[\w.-]+=))\S*[^\s'",):>]""")


def public_url(url: str) -> str:
    """Return `url` without its user, password, query and fragment, even if it does not parse."""
    match = _URL.match(url.strip())
    assert match  # every part of the pattern is optional
    return (match[1] or "") + match[2]


def hide_url_secrets(exc: BaseException) -> None:
    """Take the credentials and query out of the URLs that a client's traceback would print."""
    chain: list[Any] = list(held_exceptions(*chain_of(exc)))
    packages = {name.partition(".")[0] for each in chain for name in class_names(each)}
    if packages.isdisjoint((*CLIENTS, "botocore")) and not any(map(holds_response, chain)):
        return
    for each in (each for each in chain if not isinstance(each, HintedError)):
        with suppress(Exception):  # an exception that cannot be changed must still be raised
            each.args = [
                _URL_SECRETS.sub("", str(arg)) if is_a(arg, "builtins.str", "yarl.URL") else arg
                for arg in each.args
            ]
            # These two print an attribute, and not their arguments.
            if is_a(each, "aiohttp.InvalidURL"):
                each.__init__(*each.args)
            elif is_a(each, "aiohttp.ClientResponseError"):
                url = each.request_info.real_url.with_user(None).with_query(None)
                each.request_info = each.request_info._replace(real_url=url)
