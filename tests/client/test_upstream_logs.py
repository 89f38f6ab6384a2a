"""The record of an upstream's failure leads to the call and the reason, and holds no key."""

import json
import logging
import re
from contextlib import suppress

import httpx
import pytest

import faulty
import other_sdks
from common import SECRET, raises
from skill_errors import EndpointUnreachableError, SkillError, to_envelope, upstream
from skill_errors.client import raise_for_error

JSON = {"Content-Type": "application/json"}
TOKEN = "sk-" + "proj-Zx81hQw7Lk20PzNv5TbR3mYc"


class Always(dict):
    def __init__(self, *reply):
        self.reply = reply

    def __missing__(self, path):
        return [self.reply]


@pytest.fixture
def logged(caplog):
    """Run a call inside `upstream()`, and return our one record as a console shows it."""

    def logged(call, *arguments):
        with pytest.raises(SkillError) as caught, upstream():
            call(*arguments)
        (record,) = [record for record in caplog.records if record.name == "skill_errors"]
        assert (record.error_id, record.exc_info) == (caught.value.details["error_id"], None)
        return logging.Formatter().format(record)

    return logged


def test_the_record_has_the_view_the_call_and_the_services_words(server, caplog):
    words = {"error": {"type": "api_error", "message": "The ledger is locked"}}
    headers = JSON | {"Request-Id": "req_8fJk2Ls9QzXw4Vb7"}
    call = other_sdks.call_that_gets(server, "stripe", 500, words, headers)

    def helper():
        with upstream():
            call()

    def view():
        helper()

    with suppress(SkillError):
        view()
    text = logging.Formatter().format(caplog.records[-1])
    assert re.findall(r", in (view|helper|with_stripe)\n", text) == [
        "view",
        "helper",
        "with_stripe",
    ]
    assert "client.v1.charges.create(" in text
    last = text.splitlines()[-1]
    assert re.fullmatch(r"stripe\S+APIError: .*req_8fJk2Ls9QzXw4Vb7.* The ledger is locked", last)


@pytest.mark.parametrize("client", faulty.CLIENTS)
@pytest.mark.parametrize("fault", ["refused", "reply", "drop-before"])
@pytest.mark.parametrize("place", ["/hooks/{}", "/bot1:{}/send", "/run?key={}", "/a(b)'/{}#c"])
def test_a_url_is_cut_to_its_host(server, logged, client, fault, place, monkeypatch):
    monkeypatch.setattr(server, "replies", Always(503, ""))
    base = server.refused if fault == "refused" else f"{server.url}/{fault}"
    text = logged(faulty.call_and_raise, client, base + place.format(SECRET))
    assert ("in call_and_raise" in text, SECRET in text) == (True, False)


@pytest.mark.parametrize("sdk", other_sdks.SDKS)
@pytest.mark.parametrize("fault", ["refused", "reply"])
def test_an_sdks_record_has_no_key_from_its_header_or_path(server, logged, sdk, fault, monkeypatch):
    words = f"Cannot POST /reply/{SECRET}/run?key={SECRET} with {TOKEN}: the disk is full"
    monkeypatch.setattr(server, "replies", Always(500, {"error": {"message": words}}, JSON))
    url = server.refused if fault == "refused" else f"{server.url}/reply/{SECRET}"
    text = logged(other_sdks.SDKS[sdk][0], url)
    assert (f"in with_{sdk}" in text, SECRET in text, TOKEN in text) == (True, False, False)


@pytest.mark.parametrize(
    "request_",
    [
        {"url": f"/reply/{SECRET}"},
        {"url": "/reply", "params": {"key": SECRET}},
        {"url": "/reply", "headers": {"X-API-Key": SECRET}},
        {"url": "/reply", "headers": {"Authorization": f"Bearer {SECRET}"}},
    ],
)
def test_a_key_that_the_service_repeats_is_removed(server, logged, request_, monkeypatch):
    monkeypatch.setattr(server, "replies", Always(429, f"The key {SECRET} is over its quota"))

    def call():
        with httpx.Client(base_url=server.url, **faulty.HTTPX) as client:
            response = client.post(**request_)
        try:
            response.raise_for_status()
        except httpx.HTTPError as exc:
            raise RuntimeError(response.text) from exc

    text = logged(call)
    assert text.endswith("RuntimeError: The key [redacted] is over its quota")
    assert SECRET not in text


def test_a_key_in_the_line_of_code_is_removed(logged):
    def fail(*_):
        raise TimeoutError

    text = logged(lambda: fail("https://hooks.example/T0/B0/word", "ghp_Zx81hQw7Lk20PzNv5TbR3mYc"))
    assert 'fail("https://hooks.example/…", "[redacted]")' in text


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ("See https://user:word@api.example:8443/a/b?c=d.", "See https://api.example:8443/…"),
        ('{"url": "https:\\/\\/api.example\\/a\\/b"}', '{"url": "https:\\/\\/api.example/…'),
        ("POST api.example/a/b and localhost:80/c", "POST api.example/… and localhost:80/…"),
        ("No route (url: /a/b), sorry", "No route (url: /…), sorry"),
        (
            "Sent Bearer Zx81hQw7 and password=word",
            "Sent Bearer [redacted] and password=[redacted]",
        ),
        ("Invalid API key: 3f2b8c1e-9a4d-4e7b-b6c5-1d0e8f7a2c93.", "Invalid API key: [redacted]."),
        ("Bad key provided: Winter2026!x", "Bad key provided: [redacted]"),
        ("The token 'correct-horse-battery' is old", "The token '[redacted]' is old"),
        (
            f'{{"message": "No room for {TOKEN} here"}}',
            '{"message": "No room for [redacted] here"}',
        ),
        ('{"password": "two words"}', '{"password": [redacted]}'),
        *(
            (ordinary, ordinary)
            for ordinary in (
                "Rate limit reached for gpt-4o-mini on tokens/min: Limit 30000, Used 29950",
                '{"message": "shard 3f2b8c1e-9a4d-4e7b-b6c5-1d0e8f7a2c93 is down"}',
                "<_InactiveRpcError of RPC that terminated with:\tstatus",
                "The token exchange failed, and the key rotation_job is late",
                "Expected application/json and/or text/html over HTTP/1.1",
                "HTTPConnectionPool(host='api.example.com', port=443): Read timed out.",
                "Quote the request ID 7Zx81hQw7Lk20PzNv5TbR3mYc when you write",
                "RequestId:5f0c9b1e-77d2-4c1a-9e3b-0a1b2c3d4e5f",
            )
        ),
    ],
)
def test_what_is_kept_of_the_services_words(logged, words, kept):
    assert logged(raises(TimeoutError(words))).endswith(f"\nTimeoutError: {kept}")


def test_the_services_words_cannot_pass_for_a_record(logged):
    text = logged(raises(TimeoutError("Late\nWARNING forged\r\x1b[2J\ud800")))
    assert text.endswith("Late\n    WARNING forged\\r\\x1b[2J\\ud800")


def test_a_long_page_is_cut(logged):
    assert len(logged(raises(TimeoutError("word " * 10**6))).rpartition("TimeoutError")[2]) < 2100


def test_an_error_that_escapes_or_that_the_application_raises_has_its_traceback(server, caplog):
    server.replies["/reply/down"] = [(503, json.dumps(EndpointUnreachableError("Away").to_dict()))]
    try:
        raise_for_error(faulty.CLIENTS["httpx"](f"{server.url}/reply/down"))
    except SkillError as error:
        to_envelope(error)
    with suppress(SkillError), upstream():
        raise EndpointUnreachableError("No replica")
    escaped, own = caplog.records[-2:]
    assert "raise_for_error(" in escaped.exc_text
    assert escaped.exc_text.endswith("EndpointUnreachableError: Away")
    assert "EndpointUnreachableError was raised" in own.getMessage()
    assert own.exc_text.endswith("No replica")


def test_a_silenced_logger_still_gives_an_id(caplog):
    caplog.set_level(logging.ERROR, "skill_errors")
    with pytest.raises(SkillError) as caught, upstream():
        raise TimeoutError
    assert (len(caught.value.details["error_id"]), caplog.records) == (32, [])
