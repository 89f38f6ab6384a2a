"""The traceback of another service's failure, as text without the secrets of the call.

A key may be anywhere in a URL, and a service may repeat one in its reply. The rest of the reply's
words stay, with the service's request id, as they are how the cause is found.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from traceback import TracebackException, extract_stack
from urllib.parse import unquote, urlsplit

from .headers import listed
from .http_clients import requests_behind
from .introspection import chain_of
from .redaction.credentials import credentials_in_message
from .redaction.names import is_secret_name
from .redaction.values import REDACTED
from .urls import with_hosts_only

_MAX_WORDS = 2000  # characters of one exception's text, which may be a whole page
_SHORTEST_KEY = 8
_CALLERS = 4  # enough to get from a helper to its view, without all of the framework

_FRAME = re.compile(r'[ |]*File ".*\n')  # the lines of code follow it
_HEADING = re.compile(r"\n(The above exception|During handling of) [a-z ,]+:\n\n")
_CLASS = re.compile(r"[ |]*(?:[\w<>]+\.)*(\w+)(?:: |\n)")
_STRING = re.compile(r"""(?<=")[^"\n]{8,}(?=")|(?<=')[^'\n]{8,}(?=')""")
_REQUEST_ID = re.compile(r"(?i:req(uest)?[ _-]?(id)?)\W{0,5}\Z")  # the text in front of one
_CLASS_NAME = re.compile(r"_?([A-Z][a-z]{2,}){2,}")
_WORD = re.compile(r"[a-z_]+")
_MEMBER = re.compile(r"""(?<![\w-])(?P<name>[\w-]++)\\?["']?\s*+[:=]\s*+(?=\\?["'])""")
# A key of any form, in a sentence such as "Invalid API key: x". An ordinary word is none.
_CALLED_A_KEY = re.compile(
    r"""
    (?P<label>
        (?<![a-z]) (?:key|token|secret|password|credential) (?:[ ]\w+(?=:))? [\s:=\\"'`]{1,6}+
    )
    (?! [a-z_]++ [.,:;)]* (?![^\s\\"'`]) | \[redacted] ) [^\s\\"'`]{7,} [^\s\\"'`.,:;)]
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def safe_traceback(exc: BaseException) -> str:
    """Return the traceback of `exc` and of its causes."""
    traceback = TracebackException.from_exception(exc, compact=True)
    # An exception knows only the frames that it has left, and the view may be further out.
    if exc.__traceback__ and (caller := exc.__traceback__.tb_frame.f_back):
        traceback.stack[:0] = extract_stack(caller, limit=_CALLERS)
    _drop_carets(traceback)
    keys = sorted(set(_keys_sent(exc)), key=len, reverse=True)
    classes = {type(each).__name__ for each in chain_of(exc)}
    return "".join(_cleaned(part, keys, classes) for part in traceback.format()).rstrip("\n")


def _drop_carets(traceback: TracebackException | None) -> None:
    """Leave out the marks under a line of code, which no longer fit once a secret is removed."""
    while traceback:
        for frame in traceback.stack:
            frame.colno = None
        traceback = traceback.__cause__ or traceback.__context__


def _cleaned(part: str, keys: list[str], classes: set[str]) -> str:
    """Return a frame, or an exception's text, without secrets."""
    if frame := _FRAME.match(part):
        code = _cleaned_code(part[frame.end() :])
        return frame[0] + _STRING.sub(lambda string: _without_keys(string[0], keys), code)
    if _HEADING.fullmatch(part):
        return part
    # A class's full name can look like a token.
    label = _CLASS.match(part)
    start = label.end() if label and label[1] in classes else 0
    return part[:start] + _cleaned_words(part[start:].rstrip("\n"), keys) + "\n"


@lru_cache(maxsize=1024)  # the same lines fail again and again in an outage
def _cleaned_code(code: str) -> str:
    return _STRING.sub(lambda string: _without_credentials(with_hosts_only(string[0])), code)


def _cleaned_words(words: str, keys: list[str]) -> str:
    if len(words) > _MAX_WORDS:  # cut between words, as half of a key would not be recognised
        words = words[:_MAX_WORDS].rpartition(" ")[0] + " …"
    words = _without_credentials(_without_keys(with_hosts_only(words), keys))
    words = _CALLED_A_KEY.sub(rf"\g<label>{REDACTED}", words)
    # A service may repeat what our caller sent, which must not pass for a record of its own.
    words = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], words)
    return words.replace("\n", "\n    ")


def _without_keys(text: str, keys: list[str]) -> str:
    for key in keys:
        text = text.replace(key, REDACTED)
    return text


@lru_cache(maxsize=128)  # an outage repeats the same words for every request
def _without_credentials(text: str) -> str:
    """Return `text` without what has the form of a credential, unless that is a request's id."""
    kept, position = [], 0
    for start, end in sorted(credentials_in_message(_MEMBER.sub(_blank_unless_secret, text))):
        is_request_id = text.startswith("req", start) or _REQUEST_ID.search(text, start - 20, start)
        if end > position and not (is_request_id or _CLASS_NAME.fullmatch(text, start, end)):
            kept += [text[position:start], REDACTED] if start >= position else []
            position = end
    return "".join(kept) + text[position:]


def _blank_unless_secret(member: re.Match[str]) -> str:
    """Have the sentence in `"message": "..."` judged word by word, and not as one value."""
    return member[0] if is_secret_name(member["name"]) else " " * len(member[0])


def _keys_sent(exc: BaseException) -> Iterator[str]:
    """Yield what may be a key in the failed requests, where the exceptions show them."""
    for request in requests_behind(exc):
        words = []
        with suppress(Exception):  # an unknown SDK's request may have any form
            url = urlsplit(str(request.url))
            parts = re.split("[/&=]", f"{url.path}/{url.query}")
            words += [url.password or "", *(part for part in parts if not _WORD.fullmatch(part))]
            for name, value in listed(request.headers):
                words += value.split() if is_secret_name(name) else []
        yield from (key for w in words for key in (w, unquote(w)) if len(key) >= _SHORTEST_KEY)
