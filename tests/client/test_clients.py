"""Every client against a real server that counts how often each call ran."""

import asyncio
import http.client
import itertools
import json
import traceback
import urllib.error
from http import HTTPMethod

import aiohttp
import httpx
import httpx2
import pytest
import requests

import faulty
from common import ENVELOPES, SECRET, raises
from skill_errors import (
    AuthRequiredError,
    ExecutionTimeoutError,
    Responder,
    Retry,
    SkillError,
    check_version,
    render,
    upstream,
    validate,
    validate_descriptor,
)
from skill_errors.client import RetryPolicy, raise_for_error

TIMEOUT, UNREACHABLE = "EXECUTION_TIMEOUT", "ENDPOINT_UNREACHABLE"
MAY_HAVE_RUN = {
    "slow": TIMEOUT,
    "slow-body": TIMEOUT,
    "drop-before": UNREACHABLE,
    "drop-during": UNREACHABLE,
    "garbage": UNREACHABLE,
    "redirect": UNREACHABLE,
}
_serial = itertools.count()

every_client = pytest.mark.parametrize("client", faulty.CLIENTS)


def new_path(server, fault, *replies):
    path = f"/{fault}/{SECRET}{next(_serial)}"
    server.replies[path] = replies
    return path


def attempt(client, url, **options):
    """Call until the policy gives up. Give the error, and the number of retries."""
    retries = []
    policy = RetryPolicy(
        initial_delay_ms=1, max_retries=1, on_retry=lambda *a: retries.append(a), **options
    )
    with pytest.raises(SkillError) as caught:
        faulty.with_policy(client, policy, url)
    return caught.value, len(retries)


def relayed(client, url, idempotent=False, **options):
    with pytest.raises(SkillError) as caught:
        faulty.as_upstream(client, url, **options)
    rendered = Responder(idempotent=idempotent).respond(caught.value)
    assert SECRET.encode() not in rendered.body
    assert b"127.0.0.1" not in rendered.body
    hint = Retry(**json.loads(rendered.body)["error"]["retry"])
    return rendered.code, rendered.status, hint


@every_client
def test_refused_was_never_sent(server, client):
    error, retries = attempt(client, server.refused)
    assert (error.code, error.retryable, error.retry, retries) == (UNREACHABLE, True, None, 1)
    assert relayed(client, server.refused) == (UNREACHABLE, 502, Retry(2000, 0))
    assert relayed(client, server.refused, idempotent=True)[2] == Retry(2000, 5)


@every_client
def test_a_bad_certificate_is_permanent(client):
    with faulty.server(untrusted=True) as server:
        error, retries = attempt(client, server.url, idempotent=True)
        assert (error.code, retries, server.runs) == (UNREACHABLE, 0, {})
        assert relayed(client, server.url, idempotent=True) == (UNREACHABLE, 502, Retry(2000, 0))


@every_client
@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("fault", MAY_HAVE_RUN)
def test_what_may_have_run_is_repeated_only_if_idempotent(server, client, fault, idempotent):
    path, code = new_path(server, fault), MAY_HAVE_RUN[fault]
    error, _ = attempt(client, server.url + path, idempotent=idempotent)
    assert (error.code, error.retryable, server.runs[path]) == (code, False, 1 + idempotent)
    sent, status, hint = relayed(client, server.url + path, idempotent=idempotent)
    assert (sent, status, hint.max_attempts > 0) == (
        code,
        504 if code == TIMEOUT else 502,
        idempotent,
    )


@every_client
@pytest.mark.parametrize(
    ("envelope", "status"), list(zip(ENVELOPES, (400, 401, 403, 404, 504, 503, 422), strict=True))
)
def test_each_code(server, client, envelope, status):
    member = envelope["error"] | {"retry": {"suggested_delay_ms": 1, "max_attempts": 3}}
    path = new_path(server, "reply", (status, {"error": member}))
    error, _ = attempt(client, server.url + path)
    assert (error.to_dict()["error"], error.status) == (member, status)
    assert server.runs[path] == (2 if status > 500 else 1)


@every_client
def test_backing_off_and_then_succeeding(server, client):
    path = new_path(
        server, "reply", (429, "slow down"), (503, "", {"Retry-After": "0"}), (200, "ok")
    )
    response = faulty.with_policy(client, RetryPolicy(initial_delay_ms=1), server.url + path)
    assert (getattr(response, "status_code", None) or response.status, server.runs[path]) == (
        200,
        3,
    )


@every_client
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ((429, SECRET, {"Retry-After": "7"}), (UNREACHABLE, 502, Retry(7000, 0))),
        ((429, SECRET), (UNREACHABLE, 502, Retry(2000, 0))),
        ((500, SECRET), (UNREACHABLE, 502, Retry(2000, 0))),
        ((503, SECRET), (UNREACHABLE, 502, Retry(2000, 0))),
        ((504, SECRET), (TIMEOUT, 504, Retry(5000, 0))),
    ],
)
def test_an_upstreams_status(server, client, reply, expected):
    assert relayed(client, server.url + new_path(server, "reply", reply)) == expected


@every_client
def test_an_upstreams_401_is_our_crash(server, client):
    with pytest.raises(Exception, match="401") as caught:
        faulty.as_upstream(client, server.url + new_path(server, "reply", (401, ENVELOPES[1])))
    assert Responder().respond(caught.value) is None


def test_an_upstream_that_forbids_a_retry_is_obeyed(server):
    reply = (504, ExecutionTimeoutError(retry=Retry(1, 0)).to_dict(), {"Retry-After": "1"})
    url = server.url + new_path(server, "reply", reply)
    assert relayed("httpx", url, idempotent=True) == (TIMEOUT, 504, Retry(1000, 0))


def test_an_error_read_from_a_reply_inside_upstream_is_not_the_callers_fault():
    shared = SkillError.from_dict(ENVELOPES[1])
    for action in (
        lambda: validate(int, b"x"),
        lambda: validate_descriptor({}),
        lambda: check_version("2.0"),
        lambda: check_version("two"),
        raises(shared),
        raises(ExceptionGroup("", [shared])),
    ):
        with pytest.raises((SkillError, ExceptionGroup)) as caught, upstream():
            action()
        assert Responder().respond(caught.value) is None
    assert Responder().respond(shared).status == 401


def test_a_task_groups_failure_inside_upstream(server):
    async def both():
        async with asyncio.TaskGroup() as group:
            group.create_task(faulty.CLIENTS["async httpx"](server.refused))

    with pytest.raises(ExceptionGroup) as caught, upstream():
        asyncio.run(both())
    error = Responder().resolve(caught.value)
    assert (error.status, error.retryable) == (502, False)


@pytest.mark.parametrize(
    "exc",
    [
        KeyError(),
        FileNotFoundError(),
        httpx.UnsupportedProtocol(""),
        httpx.LocalProtocolError(""),
        http.client.InvalidURL(),
        urllib.error.URLError("unknown url type"),
        asyncio.CancelledError(),
        httpx.HTTPStatusError("", request=None, response=httpx.Response(302)),
    ],
)
def test_other_exceptions_pass(exc):
    with pytest.raises(type(exc)), upstream():
        raise exc
    with pytest.raises(type(exc)):
        RetryPolicy(idempotent=True, on_retry=pytest.fail).call(raises(exc))


@pytest.mark.parametrize("module", [httpx, httpx2, requests])
def test_a_connect_timeout_was_never_sent(module):
    with faulty.stalled() as url:
        error, retries = attempt(module.__name__, url)
    assert (error.code, type(error.__cause__).__name__, retries) == (
        UNREACHABLE,
        "ConnectTimeout",
        1,
    )


@pytest.mark.parametrize("module", [httpx, httpx2, requests])
def test_raise_for_error(server, module):
    path = new_path(server, "reply", (200, "ok"), (401, ENVELOPES[1]))
    assert raise_for_error(module.post(server.url + path)) is None
    with pytest.raises(AuthRequiredError) as caught:
        raise_for_error(module.post(server.url + path))
    assert caught.value.to_dict() == ENVELOPES[1]
    assert render(caught.value).status == 401


def test_streamed_responses_are_read_within_a_limit_and_closed(server):
    responses = []

    def post():
        responses.append(requests.post(server.url + "/endless", stream=True))
        return responses[-1]

    async def with_aiohttp(path):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=1)) as session:
            return await RetryPolicy(initial_delay_ms=1).acall(
                lambda: session.post(server.url + path)
            )

    for call in (lambda: RetryPolicy().call(post), lambda: asyncio.run(with_aiohttp("/endless"))):
        with pytest.raises(SkillError, match="Internal server error"):
            call()
    assert (responses[0].raw.closed, server.runs["read to the end"]) == (True, 0)
    path = new_path(server, "reply", (502, {"error": {"code": UNREACHABLE}}), (200, "ok"))
    assert asyncio.run(with_aiohttp(path)).status == 200


@every_client
@pytest.mark.parametrize("idempotent", [False, True])
def test_a_429_for_the_result_does_not_repeat_the_post(server, client, idempotent):
    path = new_path(server, "see-other")
    error, _ = attempt(client, server.url + path, idempotent=idempotent)
    assert (error.status, server.runs[path]) == (429, 1 + idempotent)
    assert (
        relayed(client, server.url + path, idempotent=idempotent)[2].max_attempts == 3 * idempotent
    )


def test_retry_replaces_the_hint(server):
    assert relayed("httpx", server.refused, retry=Retry(max_attempts=0))[2] == Retry(2000, 0)


@every_client
@pytest.mark.parametrize("fault", ["refused", "reply"])
def test_an_outage_is_logged_once_under_its_id(server, client, fault, caplog):
    url = (
        server.refused
        if fault == "refused"
        else server.url + new_path(server, fault, (503, SECRET))
    )
    with pytest.raises(SkillError) as caught, upstream():
        faulty.as_upstream(client, f"{url}?key={SECRET}" if fault == "refused" else url)
    error_id = Responder().resolve(caught.value).details["error_id"]
    (text,) = [r.getMessage() for r in caplog.records if r.name == "skill_errors"]
    assert (error_id in text, error_id in str(caught.value), SECRET in text) == (True, True, False)
    assert ("status 503" if fault == "reply" else "could not be made") in text
    assert ("127.0.0.1" in text) != ((client, fault) == ("urllib", "refused"))  # it names no host


def test_raise_for_error_says_what_to_do_with_aiohttp(server):
    url = server.url + new_path(server, "reply", (400, ""))
    response = asyncio.run(faulty.CLIENTS["async aiohttp"](url))
    with pytest.raises(TypeError, match="parse_error"):
        raise_for_error(response)


@every_client
def test_a_400_that_the_client_raises_is_a_refusal(server, client):
    url = server.url + new_path(server, "reply", (400, ""))
    with pytest.raises(SkillError) as caught:
        RetryPolicy(max_retries=0).call(lambda: faulty.call_and_raise(client, url))
    assert caught.value.status == 400


@every_client
def test_an_envelope_that_comes_in_many_chunks_is_read_whole(server, client):
    envelope = {"error": {"code": "X", "message": "m" * 300_000}}
    error, _ = attempt(client, server.url + new_path(server, "reply", (409, envelope)))
    assert error.to_dict() == envelope


@pytest.mark.parametrize("module", [httpx, httpx2])
def test_a_streamed_envelope_is_read(server, module):
    url = server.url + new_path(server, "reply", (401, ENVELOPES[1]))
    with (
        module.stream("POST", url, **faulty.HTTPX) as response,
        pytest.raises(SkillError) as caught,
    ):
        raise_for_error(response)
    assert caught.value.to_dict() == ENVELOPES[1]


def test_a_body_that_breaks_off_leaves_the_status_to_speak(server):
    url = server.url + new_path(server, "reply", (409, "part", {"Content-Length": 100}))

    async def with_aiohttp():
        async with aiohttp.ClientSession() as session:
            await RetryPolicy().acall(lambda: session.post(url))

    with pytest.raises(SkillError, match="Conflict"):
        asyncio.run(with_aiohttp())
    with pytest.raises(SkillError, match="Conflict"):
        raise_for_error(requests.post(url, stream=True))


def test_a_response_that_has_no_request_is_retried():
    responses = [httpx.Response(200), httpx.Response(429)]
    assert RetryPolicy(initial_delay_ms=1).call(responses.pop).status_code == 200


def test_the_log_names_the_clients_exception(caplog):
    with pytest.raises(SkillError), upstream():
        raise ConnectionResetError
    assert "(ConnectionResetError) (error_id" in caplog.text


@every_client
@pytest.mark.parametrize("status", [429, 503])
def test_a_response_that_says_not_to_retry_is_obeyed(server, client, status):
    path = new_path(server, "reply", (status, "", {"Retry-After": "0", "X-Should-Retry": "false"}))
    assert attempt(client, server.url + path, idempotent=True)[1] == 0
    assert relayed(client, server.url + path, idempotent=True)[2].max_attempts == 0


@every_client
@pytest.mark.parametrize("query", [f"?key={SECRET}", f"?q=it's a (test)&key={SECRET}&n=1"])
@pytest.mark.parametrize("fault", [400, 401, 503, "refused", "no scheme", "password", "wrapped"])
def test_a_traceback_has_no_key_from_a_url(server, client, fault, query):
    class Always(dict):
        def __missing__(self, key):
            return [(fault if isinstance(fault, int) else 401, "")]

    url = {
        "refused": server.refused.removesuffix(SECRET),
        "no scheme": server.url.removeprefix("http://") + "/",
        "password": server.refused.replace("//", f"//user:{SECRET}@").removesuffix(SECRET),
    }.get(fault, server.url + "/") + f"reply/{next(_serial)}{query}"
    if (client, fault) == ("urllib", "password"):
        pytest.skip("urllib takes the credentials for a part of the host")

    def call():
        try:
            faulty.call_and_raise(client, url)
        except Exception as exc:
            raised.append(type(exc))
            if fault == "wrapped":
                raise RuntimeError(f"The look-up failed: {exc}") from exc
            raise

    raised = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "replies", Always())
        with pytest.raises(Exception) as caught, upstream():
            call()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert fault not in (400, 401) or [type(caught.value)] == raised


def test_a_traceback_keeps_the_rest_of_the_url(server):
    path = new_path(server, "reply", (401, ""))
    server.replies[f"{path}?key=1"] = server.replies[path]
    with pytest.raises(httpx.HTTPStatusError, match=f"for url '{server.url}{path}'\n"):
        faulty.as_upstream("httpx", f"{server.url}{path}?key=1")
    with pytest.raises(KeyError, match=r"a\?b=c"), upstream():
        raise KeyError("a?b=c")


@every_client
@pytest.mark.parametrize("fault", [401, "refused"])
def test_the_applications_exception_loses_only_the_secrets_of_that_url(server, client, fault):
    path = new_path(server, "reply", (401, "")) + f"?q=cats&key={SECRET}"
    server.replies[path] = [(401, "")]
    url = (server.url if fault == 401 else server.refused.removesuffix(f"/{SECRET}")) + path
    with pytest.raises(LookupError) as caught, upstream():
        try:
            faulty.call_and_raise(client, url)
        except Exception:
            raise LookupError("/search?q=cats", f"{url} failed", HTTPMethod.GET) from None
    assert caught.value.args == ("/search?q=cats", f"{url.partition('?')[0]} failed", "GET")
    assert caught.value.args[2] is HTTPMethod.GET


def test_another_url_beside_that_of_the_call_stays_whole(server):
    with pytest.raises(LookupError) as caught, upstream():
        try:
            faulty.call_and_raise("httpx", f"{server.refused}?key=1")
        except httpx.HTTPError as exc:
            raise LookupError(f"{exc.request.url} failed, see /help?topic=keys") from None
    assert str(caught.value) == f"{server.refused} failed, see /help?topic=keys"


def test_aiohttps_invalid_url_loses_its_query():
    with pytest.raises(aiohttp.InvalidURL) as caught:
        faulty.as_upstream("async aiohttp", f"http://127.0.0.1:port/look-up?key={SECRET}")
    assert SECRET not in "".join(traceback.format_exception(caught.value))
