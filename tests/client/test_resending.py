"""How often a skill really runs when `RetryPolicy` calls it. Each server counts its executions."""

import asyncio
import io
import itertools
import socket
import threading
import urllib.request
from wsgiref.simple_server import WSGIRequestHandler, make_server

import aiohttp
import flask
import httpx
import httpx2
import pytest
import requests
import tenacity
import urllib3

import faulty
from common import ALWAYS, IF_IDEMPOTENT, retried
from skill_errors import ExecutionTimeoutError, Retry, SkillError, deadline, remaining_ms, upstream
from skill_errors._client import resending
from skill_errors._core.log import warn_of_changed_internals
from skill_errors.client import RetryPolicy, raise_for_error
from skill_errors.flask import SkillErrors

BUSY, OK = (429, "", {"Retry-After": "0"}), (200, "ok")
QUICK = {"initial_delay_ms": 1, "max_retries": 2, "jitter": 0}
_serial = itertools.count()

every_client = pytest.mark.parametrize("client", faulty.CLIENTS)


def url_for(server, fault, *replies):
    path = f"/{fault}/{next(_serial)}"
    server.replies[path] = replies
    return server.url + path


def runs(server, url):
    return server.runs[url.removeprefix(server.url)]


def last_error(send, *, is_async=False, **options):
    policy = RetryPolicy(**QUICK | options)
    with pytest.raises(SkillError) as caught:
        asyncio.run(policy.acall(send)) if is_async else policy.call(send)
    return caught.value


# A provider that charges, and then fails. `call(url)` is its own call to an upstream.


def second_call_refused(call, server):
    with upstream():
        call(server.refused)


def second_call_answered(*reply):
    def handler(call, server):
        with upstream():
            call(url_for(server, "reply", reply))

    return handler


def policy_error_escapes(call, server):
    RetryPolicy(max_retries=0).call(lambda: call(server.refused))


def bare_503(call, server):
    flask.abort(503)


def inner_block_invites(call, server):
    with upstream(retry=Retry(max_attempts=0)), upstream():
        call(server.refused)


def gathered(call, server):
    async def both():
        await asyncio.gather(asyncio.sleep(0), asyncio.to_thread(call, server.refused))

    with upstream():
        asyncio.run(both())


@deadline(ms=60_000, idempotent=True)
def declared_helper(call, server):
    with upstream():
        call(url_for(server, "reply", BUSY))


# name: (the handler, its executions, and those when the consumer says that it is idempotent)
HANDLERS = {
    "refused": (second_call_refused, 1, 3),
    "429": (second_call_answered(*BUSY), 1, 3),
    "500 with a wait": (second_call_answered(500, "", {"Retry-After": "0"}), 1, 3),
    "502 with a wait": (second_call_answered(502, "", {"Retry-After": "0"}), 1, 3),
    "504 with a wait": (second_call_answered(504, "", {"Retry-After": "0"}), 1, 3),
    "another API's timeout": (second_call_answered(408, {"error": {"code": "Timeout"}}), 1, 3),
    "policy error": (policy_error_escapes, 1, 3),
    "abort(503)": (bare_503, 1, 3),
    "forbidden outside": (inner_block_invites, 1, 1),
    "gather": (gathered, 1, 3),
    "declared in a helper": (declared_helper, 1, 3),
}


@pytest.fixture(scope="module")
def provider(server):
    app, charges = flask.Flask(__name__), []
    SkillErrors(app)

    @app.post("/<client>/<name>")
    def invoke(client, name):
        flask.request.get_data()
        charges.append(name)
        HANDLERS[name][0](lambda url: faulty.call_and_raise(client, url), server)

    quiet = type("Quiet", (WSGIRequestHandler,), {"log_message": lambda *_: None})
    with make_server("127.0.0.1", 0, app, handler_class=quiet) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}", charges
        httpd.shutdown()


@every_client
@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("name", HANDLERS)
def test_a_provider_that_has_charged(provider, client, name, idempotent, monkeypatch):
    url, charges = provider
    charges.clear()
    wait = RetryPolicy.delay_ms  # the protocol's waits are seconds long
    monkeypatch.setattr(RetryPolicy, "delay_ms", lambda *a, **k: wait(*a, **k) and 1)
    with pytest.raises(SkillError):
        faulty.with_policy(
            client,
            RetryPolicy(max_retries=2, idempotent=idempotent),
            f"{url}/{urllib.request.quote(f'{client}/{name}')}",
        )
    assert len(charges) == HANDLERS[name][1 + idempotent]


# Clients that raise a status by themselves, before they have filled in `history`.


def hooked_httpx(module, hook):
    def post(url):
        hooks = {"response": [lambda r: r.is_error and hook(r)]}
        with module.Client(event_hooks=hooks, **faulty.HTTPX) as client:
            return client.post(url)

    return post


async def raising_aiohttp(url):
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        return await session.post(url)


def streaming_httpx(url):
    with httpx.stream("POST", url, **faulty.HTTPX) as response:
        return response.raise_for_status()


def returning_urllib(url):
    try:
        return faulty.CLIENTS["urllib"](url)
    except urllib.error.HTTPError as response:
        return response


RAISING = {
    "httpx hook": hooked_httpx(httpx, httpx.Response.raise_for_status),
    "httpx2 hook": hooked_httpx(httpx2, httpx2.Response.raise_for_status),
    "our own hook": hooked_httpx(httpx, raise_for_error),
    "httpx stream": streaming_httpx,
    "requests hook": lambda url: requests.post(
        url, hooks={"response": lambda r, **_: r.raise_for_status()}
    ),
    "urllib": faulty.CLIENTS["urllib"],
    "urllib's error returned": returning_urllib,
    "async aiohttp": raising_aiohttp,
}


@pytest.mark.parametrize("client", RAISING)
@pytest.mark.parametrize(("fault", "count"), [("see-other", 1), ("reply", 3)])
def test_a_429_that_the_client_raises(server, client, fault, count):
    url = url_for(server, fault, BUSY)
    error = last_error(lambda: RAISING[client](url), is_async=client.startswith("async"))
    assert (error.status, runs(server, url)) == (429, count)


@pytest.mark.parametrize("client", sorted(set(faulty.CLIENTS) - {"urllib"}))  # it follows neither
@pytest.mark.parametrize(("status", "count"), [(301, 1), (302, 1), (303, 1), (307, 3), (308, 3)])
def test_a_429_after_a_redirect(server, client, status, count):
    url = url_for(server, "reply", (status, "", {"Location": url_for(server, "reply", BUSY)}))
    with pytest.raises(SkillError, match="Too many"):
        faulty.with_policy(client, RetryPolicy(**QUICK), url)
    assert runs(server, url) == count


@pytest.mark.parametrize("client", sorted(set(faulty.CLIENTS) - {"urllib"}))
def test_any_redirect_destroys_the_proof_that_nothing_was_sent(server, client):
    url = url_for(server, "reply", (307, "", {"Location": server.refused}))
    with pytest.raises(SkillError):
        faulty.with_policy(client, RetryPolicy(**QUICK), url)
    assert runs(server, url) == 1


# Clients that retry by themselves.


def retrying_requests(url, **keywords):
    with requests.Session() as session:
        retries = urllib3.Retry(total=1, allowed_methods=None)
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
        return session.post(url, **keywords)


class TryTwice(httpx.HTTPTransport):
    def handle_request(self, request):
        try:
            return super().handle_request(request)
        except httpx.TransportError:
            return super().handle_request(request)


def retrying_httpx(url):
    with httpx.Client(transport=TryTwice()) as client:
        return client.post(url)


async def aiohttp_put(url):
    async with aiohttp.ClientSession() as session:
        return await session.put(url)


RETRYING = {
    "urllib3": retrying_requests,
    "httpx transport": retrying_httpx,
    "tenacity": tenacity.retry(stop=tenacity.stop_after_attempt(2), reraise=True)(
        faulty.CLIENTS["httpx"]
    ),
    "async aiohttp": aiohttp_put,
}


@pytest.mark.parametrize("client", RETRYING)
def test_a_server_dies_with_the_request_and_the_clients_own_retry_is_refused(client):
    def take_one_and_die():
        connection = listener.accept()[0]
        connection.recv(65536)
        listener.close()
        connection.close()

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    threading.Thread(target=take_one_and_die, daemon=True).start()
    error = last_error(
        lambda: RETRYING[client](url), is_async=client.startswith("async"), on_retry=pytest.fail
    )
    assert error.details == {
        "reason": "The connection could not be made",
        "retry_if_idempotent": True,
    }


@pytest.mark.parametrize(("first", "expected"), [(504, IF_IDEMPOTENT), (429, ALWAYS)])
@pytest.mark.parametrize("client", ["httpx", "async httpx"])
def test_the_last_error_is_no_more_retryable_than_an_earlier_one(server, client, first, expected):
    urls = iter([url_for(server, "reply", (first, "")), server.refused, server.refused])
    post, is_async = faulty.CLIENTS[client], client.startswith("async")
    error = last_error(lambda: post(next(urls)), is_async=is_async, idempotent=True)
    assert (error.code, retried(error)) == ("ENDPOINT_UNREACHABLE", expected)


def test_a_429_for_the_clients_own_retry(server):
    url = url_for(server, "drop-once", BUSY)
    assert retried(last_error(lambda: retrying_requests(url))) == IF_IDEMPOTENT


def test_a_429_under_tenacity_may_follow_an_attempt_that_ran(server):
    url = url_for(server, "drop-once", BUSY)
    twice = tenacity.retry(stop=tenacity.stop_after_attempt(2), reraise=True)
    error = last_error(twice(lambda: faulty.call_and_raise("httpx", url)))
    assert (error.status, runs(server, url)) == (429, 2)


def test_a_read_timeout_under_the_clients_own_retry(server):
    with pytest.raises(ExecutionTimeoutError), upstream():
        retrying_requests(url_for(server, "slow"), timeout=0.05)


def test_a_poll_that_an_inner_policy_gave_up_on_does_not_repeat_the_invocation(server):
    def invoke_and_poll():
        requests.post(url)
        return RetryPolicy(max_retries=0).call(lambda: requests.get(server.refused))

    url = url_for(server, "reply", OK)
    assert (retried(last_error(invoke_and_poll)), runs(server, url)) == (IF_IDEMPOTENT, 1)


# Authentication flows.


def urllib_digest(url):
    handler = urllib.request.HTTPDigestAuthHandler()
    handler.add_password("r", url, "user", "word")
    return urllib.request.build_opener(handler).open(url, b"{}")


async def aiohttp_digest(url):
    async with aiohttp.ClientSession(
        middlewares=[aiohttp.DigestAuthMiddleware("user", "word")]
    ) as session:
        return await session.post(url)


AUTHENTICATING = {
    "httpx": lambda url: httpx.post(url, auth=httpx.DigestAuth("user", "word"), **faulty.HTTPX),
    "requests": lambda url: requests.post(url, auth=requests.auth.HTTPDigestAuth("user", "word")),
    "urllib": urllib_digest,
    "async aiohttp": aiohttp_digest,
}


@pytest.mark.parametrize("client", AUTHENTICATING)
def test_an_auth_flow_does_not_switch_retries_off(server, client):
    challenge = (401, "", {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    url = url_for(server, "reply", challenge, (503, "", {"Retry-After": "0"}))
    for target in (url, server.refused):
        error = last_error(
            lambda target=target: AUTHENTICATING[client](target),
            is_async=client.startswith("async"),
            max_retries=0,
        )
        assert (error.status, retried(error)) == (503, ALWAYS)


# Proof that nothing was sent.


@every_client
def test_a_name_that_does_not_resolve_was_never_sent(client, monkeypatch):
    def no_such_name(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    with pytest.raises(SkillError) as caught:
        faulty.with_policy(client, RetryPolicy(max_retries=0), "http://localhost:1/")
    assert (retried(caught.value), "not known" in str(caught.value.__cause__)) == (ALWAYS, True)


@pytest.mark.parametrize("module", [httpx, httpx2])
def test_a_pool_timeout_was_never_sent(server, module):
    url, limits = url_for(server, "reply", OK), module.Limits(max_connections=1)
    with (
        module.Client(limits=limits, trust_env=False) as client,
        client.stream("POST", url_for(server, "slow-body")),
    ):
        error = last_error(lambda: client.post(url, timeout=0.01))
    assert (type(error.__cause__), retried(error), runs(server, url)) == (
        module.PoolTimeout,
        ALWAYS,
        0,
    )


def test_an_earlier_certificate_error_is_not_this_calls(server):
    with faulty.server(untrusted=True) as untrusted:
        try:
            requests.post(untrusted.url)
        except requests.exceptions.SSLError:
            error = last_error(lambda: requests.post(server.refused))
    assert retried(error) == ALWAYS


@every_client
@pytest.mark.parametrize("change", ["function", "variables"])
def test_changed_internals_count_as_may_have_run(server, client, change, monkeypatch, caplog):
    warn_of_changed_internals.cache_clear()
    for name, (function, read) in resending._CLIENTS.items():
        changed = ("renamed", read) if change == "function" else (function, lambda *_: {}["gone"])
        monkeypatch.setitem(resending._CLIENTS, name, changed)
    for fault in ("redirect", "see-other"):
        url = url_for(server, fault)
        with pytest.raises(SkillError):
            faulty.with_policy(client, RetryPolicy(**QUICK), url)
        assert runs(server, url) == 1
    assert caplog.text.count("not as skill_errors expects") == 1


@pytest.mark.parametrize("client", ["httpx hook", "requests hook", "urllib"])
@pytest.mark.parametrize("fault", ["redirect", "see-other"])
def test_without_the_clients_frames_there_is_no_proof(server, client, fault):
    def send():
        try:
            return RAISING[client](url)
        except Exception as exc:
            raise exc.with_traceback(None) from None

    url = url_for(server, fault)
    assert (retried(last_error(send)), runs(server, url)) == (IF_IDEMPOTENT, 1)


@pytest.mark.parametrize("client", ["httpx", "requests", "urllib"])
def test_a_connect_that_stalls_until_the_deadline_is_the_deadlines_timeout(client):
    post = {"httpx": httpx.post, "requests": requests.post, "urllib": urllib.request.urlopen}[
        client
    ]

    @deadline(ms=300)
    def handler(url):
        with upstream():
            post(url, timeout=remaining_ms() / 1000)

    with faulty.stalled() as url, pytest.raises(ExecutionTimeoutError) as caught:
        handler(url)
    assert (caught.value.details["timeout_ms"], retried(caught.value)) == (300, IF_IDEMPOTENT)


# Bodies that one attempt uses up.

UPLOADS = {
    "httpx": lambda url, body: httpx.post(url, content=body, **faulty.HTTPX),
    "httpx2": lambda url, body: httpx2.post(url, content=body, **faulty.HTTPX),
    "requests": lambda url, body: requests.post(url, data=body),
}


@pytest.mark.parametrize("client", UPLOADS)
@pytest.mark.parametrize("raising", [False, True])
def test_a_file_is_sent_whole_each_time(server, client, raising):
    def send():
        response = UPLOADS[client](url, file)
        if raising:
            response.raise_for_status()
        return response

    url, file = url_for(server, "reply", BUSY, OK), io.BytesIO(b"whole")
    RetryPolicy(**QUICK).call(send)
    assert server.bodies[-2:] == [b"whole", b"whole"]


@pytest.mark.parametrize("client", UPLOADS)
def test_a_file_that_the_function_opens_is_retried(server, client):
    def send():
        with io.BytesIO(b"whole") as file:
            return UPLOADS[client](url, file)

    url = url_for(server, "reply", BUSY, OK)
    assert RetryPolicy(**QUICK).call(send).status_code == 200


def test_httpx_rewinds_a_multipart_file_by_itself(server):
    url, file = url_for(server, "reply", BUSY, OK), io.BytesIO(b"whole")
    RetryPolicy(**QUICK).call(lambda: httpx.post(url, files={"f": file}, **faulty.HTTPX))
    assert [b"whole" in body for body in server.bodies[-2:]] == [True, True]


@pytest.mark.parametrize("client", UPLOADS)
def test_a_spent_iterator_is_not_sent_again(server, client):
    url, chunks = url_for(server, "reply", BUSY, OK), iter([b"whole"])
    error = last_error(lambda: UPLOADS[client](url, chunks))
    assert (error.status, runs(server, url)) == (429, 1)


@pytest.mark.parametrize("raising", [False, True])
def test_a_spent_async_iterator_is_not_sent_again(server, raising):
    async def chunks():
        yield b"whole"

    async def send():
        async with httpx.AsyncClient(**faulty.HTTPX) as client:
            response = await client.post(url, content=body)
        return response.raise_for_status() if raising else response

    url, body = url_for(server, "reply", BUSY, OK), chunks()
    assert (last_error(send, is_async=True).status, runs(server, url)) == (429, 1)


@pytest.mark.parametrize("client", UPLOADS)
@pytest.mark.parametrize("raising", [False, True])
def test_a_file_that_was_sent_before_a_redirect_is_rewound(server, client, raising):
    def send():
        response = UPLOADS[client](url, file)
        return response.raise_for_status() if raising else response

    url, file = url_for(server, "see-other"), io.BytesIO(b"whole")
    last_error(send, idempotent=True)
    assert server.bodies[-3:] == [b"whole"] * 3


def test_a_429_that_the_clients_own_retry_met_did_not_run_the_skill(server):
    assert (
        retried(
            last_error(
                lambda: retrying_requests(url_for(server, "reply", BUSY, (429, ""))), max_retries=0
            )
        )
        == ALWAYS
    )


def test_a_refused_patch_was_never_sent(server):
    async def patch():
        async with aiohttp.ClientSession() as session:
            return await session.patch(server.refused)

    assert retried(last_error(patch, is_async=True)) == ALWAYS


def test_a_status_that_a_hook_raises_after_a_307_may_be_retried(server):
    url = url_for(server, "reply", (307, "", {"Location": url_for(server, "reply", BUSY)}))
    last_error(lambda: RAISING["httpx hook"](url))
    assert runs(server, url) == 3


def test_an_iterator_that_an_auth_flow_has_read_is_not_sent_again(server):
    class Signing(httpx.Auth):
        requires_request_body = True

    url, chunks = url_for(server, "reply", BUSY, OK), iter([b"a", b"b"])
    error = last_error(lambda: httpx.post(url, content=chunks, auth=Signing()))
    assert (error.status, runs(server, url)) == (429, 1)


@pytest.mark.parametrize("name", ["retry", "retry.helpers", "backoff", "retrying", "stamina"])
def test_the_callers_module_may_share_a_retrying_librarys_name(server, name):
    module = {"__name__": name, "post": faulty.CLIENTS["httpx"], "url": server.refused}
    exec("def send(): return post(url)", module)
    assert retried(last_error(module["send"])) == ALWAYS
