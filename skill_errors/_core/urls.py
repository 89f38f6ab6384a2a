"""Taking the credentials and the query out of URLs, before they are sent or logged."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

from .http_clients import held_exceptions, holds_response, is_from_client, requests_behind
from .introspection import chain_of, is_a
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
# A URL's path, with the slashes that JSON may escape. "and/or" and "text/html" are none.
_PATH = re.compile(
    r"""
    (?P<host> :\\?/\\?/ [^\s/\\]++                                     # after a scheme
      | (?<![\w.-]) [\w-]++ (?: (?:\.[\w-]++)++ (?::\d++)? | :\d++ )  # a host without one
      | (?<![^\s"'`(\[=,>]) (?!\\?/\\?/)                               # no host
    )
    \\?/ \S* [^\s'",):>]
    """,
    re.VERBOSE,
)


def public_url(url: str) -> str:
    """Return `url` without its user, password, query and fragment, even if it does not parse."""
    match = _URL.match(url.strip())
    assert match  # every part of the pattern is optional
    return (match[1] or "") + match[2]


def with_hosts_only(text: str) -> str:
    """Return `text` with each URL cut to its host. Of a URL without a host, nothing is left."""
    return _PATH.sub(r"\g<host>/…", _URL_SECRETS.sub("", text))


def hide_url_secrets(exc: BaseException) -> None:
    """Take the credentials and query out of the URLs that a client's traceback would print."""
    chain = [each for each in held_exceptions(*chain_of(exc)) if not isinstance(each, HintedError)]
    clients = [e for e in chain if is_from_client(e) or is_a(e, "botocore.BotoCoreError")]
    if not (clients or any(map(holds_response, chain))):
        return
    # The others go first, as they are compared with the clients' texts.
    for other in (each for each in chain if all(each is not client for client in clients)):
        with suppress(Exception):  # an exception that cannot be changed must still be raised
            if _URL_SECRETS.search(str(other.args)):
                urls = [str(request.url) for request in requests_behind(exc)]
                _change_texts(other, _Call(urls, clients).hide_in_quotes)
    for client in clients:
        with suppress(Exception):
            _hide_in_client(client)


def _hide_in_client(exc: Any) -> None:
    _change_texts(exc, partial(_URL_SECRETS.sub, ""))
    # These two print an attribute, and not their arguments.
    if is_a(exc, "aiohttp.InvalidURL"):
        exc.__init__(*exc.args)
    elif is_a(exc, "aiohttp.ClientResponseError"):
        url = exc.request_info.real_url.with_user(None).with_query(None)
        exc.request_info = exc.request_info._replace(real_url=url)


def _change_texts(exc: BaseException, change: Callable[[str], str]) -> None:
    def changed(argument: object) -> object:
        if _is_text(argument) and (text := change(str(argument))) != str(argument):
            return text
        return argument

    exc.args = tuple(map(changed, exc.args))


def _is_text(argument: object) -> bool:
    return is_a(argument, "builtins.str", "yarl.URL")


class _Call:
    """What is known of a failed call, by which we find its URL in another exception's text."""

    def __init__(self, urls: list[str], clients: list[BaseException]) -> None:
        self._hosts = [re.split("[:/]", public_url(url).split("//", 1)[-1])[0] for url in urls]
        texts = [arg for exc in clients for arg in exc.args if _is_text(arg)]
        self._known = unquote_plus(" ".join([*urls, *map(str, texts)]))

    def hide_in_quotes(self, text: str) -> str:
        """Return `text` without the secrets of this call's URL. Any other URL is left whole."""
        if not self._hosts and "://" in text:  # the client does not say which URL it called
            return _URL_SECRETS.sub("", text)
        if self._hosts and not any(host in text.lower() for host in self._hosts):
            return text
        return _URL_SECRETS.sub(self._unless_known, text)

    def _unless_known(self, secret: re.Match[str]) -> str:
        # Some clients move the user and password to a header, so we may not have seen those.
        is_known = secret[0].endswith("@") or unquote_plus(secret[0]) in self._known
        return "" if is_known else secret[0]
