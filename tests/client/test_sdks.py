"""SDKs inside `upstream()`, each pointed at a loopback server with dummy credentials."""

import asyncio
import itertools
import json
import traceback
from concurrent.futures import ThreadPoolExecutor

import anthropic
import boto3
import botocore.exceptions
import groq
import grpc
import httpx
import httpx2
import openai
import pytest
import tenacity
import werkzeug.exceptions
from botocore.config import Config
from botocore.retries import standard

import faulty
from common import IF_IDEMPOTENT, NEVER, SECRET, raises, retried
from skill_errors import (
    EndpointUnreachableError,
    PermissionDeniedError,
    Retry,
    SkillError,
    to_envelope,
    upstream,
)
from skill_errors.client import RetryPolicy, raise_for_failure

TIMEOUT, UNREACHABLE, CRASH = "EXECUTION_TIMEOUT", "ENDPOINT_UNREACHABLE", "INTERNAL_ERROR"
MESSAGES = [{"role": "user", "content": "hello"}]
_serial = itertools.count()


@pytest.fixture(autouse=True)
def _no_metadata_look_ups(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def _options(url):
    http = httpx2.Client(**faulty.HTTPX)
    timeout = faulty.timeout_for(url)
    return {
        "base_url": url,
        "api_key": SECRET,
        "max_retries": 0,
        "timeout": timeout,
        "http_client": http,
    }


def with_openai(url, stream=False):
    with openai.OpenAI(**_options(url)) as client:
        list(client.chat.completions.create(model="m", messages=MESSAGES, stream=stream))


def with_anthropic(url, stream=False):
    with anthropic.Anthropic(**_options(url)) as client:
        list(client.messages.create(model="m", max_tokens=1, messages=MESSAGES, stream=stream))


def with_groq(url, stream=False):
    """An SDK that the library does not name."""
    with groq.Groq(**_options(url) | {"http_client": httpx.Client(**faulty.HTTPX)}) as client:
        list(client.chat.completions.create(model="m", messages=MESSAGES, stream=stream))


def aws_client(service, url):
    config = Config(
        retries={"total_max_attempts": 1}, read_timeout=faulty.timeout_for(url), proxies={}
    )
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": SECRET}
    return boto3.client(service, "us-east-1", endpoint_url=url, config=config, **keys)


def with_boto3(url):
    aws_client("sqs", url).list_queues()


def with_tenacity(url):
    tenacity.retry(stop=tenacity.stop_after_attempt(1))(faulty.call_and_raise)("httpx", url)


SDKS = {
    "openai": with_openai,
    "anthropic": with_anthropic,
    "groq": with_groq,
    "boto3": with_boto3,
    "tenacity": with_tenacity,
}
every_sdk = pytest.mark.parametrize("sdk", SDKS)


def answer(call, *arguments, **options):
    try:
        with upstream():
            call(*arguments)
    except Exception as exc:
        envelope = to_envelope(exc, **options)
    assert SECRET not in str(envelope)
    return SkillError.from_dict(envelope)


def url_for(server, fault, *reply):
    path = f"/{fault}/{next(_serial)}"
    for suffix in ("", "/", "/chat/completions", "/openai/v1/chat/completions", "/v1/messages"):
        server.replies[path + suffix] = [reply]
    return server.url + path


@every_sdk
@pytest.mark.parametrize(
    ("fault", "code", "hint"),
    [
        (("refused",), UNREACHABLE, Retry(2000, 0)),
        (("slow",), TIMEOUT, Retry(5000, 0)),
        (("drop-before",), UNREACHABLE, Retry(2000, 0)),
        (("reply", 429, {"message": SECRET}, {"Retry-After": "7"}), UNREACHABLE, Retry(7000, 0)),
        (("reply", 503, SECRET), UNREACHABLE, Retry(2000, 0)),
        (("reply", 504, {"error": {"code": "Timeout"}}), TIMEOUT, Retry(5000, 0)),
    ],
)
def test_an_outage_is_what_it_is_with_httpx(server, sdk, fault, code, hint, caplog):
    url = server.refused if fault == ("refused",) else url_for(server, *fault)
    error = answer(SDKS[sdk], url)
    (record,) = [record for record in caplog.records if record.name == "skill_errors"]
    assert (error.code, error.retry, retried(error)) == (code, hint, IF_IDEMPOTENT)
    assert (record.error_id, SECRET in record.getMessage()) == (error.details["error_id"], False)


@every_sdk
def test_a_refusal_of_our_credentials_is_a_crash(server, sdk):
    assert answer(SDKS[sdk], url_for(server, "reply", 401, {"message": SECRET})).code == CRASH


@every_sdk
def test_a_bad_certificate_is_permanent(sdk):
    with faulty.server(untrusted=True) as untrusted:
        assert retried(answer(SDKS[sdk], untrusted.url, idempotent=True)) == NEVER


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq", "boto3"])
def test_an_sdks_failure_proves_nothing_to_a_consumer(server, sdk):
    for url in (url_for(server, "reply", 429, {}), *[server.refused] * (sdk != "groq")):
        with pytest.raises(SkillError) as caught:
            RetryPolicy(on_retry=pytest.fail).call(lambda url=url: SDKS[sdk](url))
        assert retried(caught.value) == IF_IDEMPOTENT


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_wait_in_milliseconds(server, sdk):
    url = url_for(server, "reply", 429, {}, {"retry-after-ms": "1500.5", "Retry-After": "2"})
    assert answer(SDKS[sdk], url, idempotent=True).retry == Retry(1500, 3)


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq"])
def test_an_error_event_in_the_upstreams_stream(server, sdk, caplog):
    document = {"error": {"type": "server_error", "code": None, "message": SECRET}}
    event = f"event: error\ndata: {json.dumps(document)}\n\n"
    url = url_for(server, "reply", 200, event, {"Content-Type": "text/event-stream"})
    assert answer(SDKS[sdk], url, True).code == UNREACHABLE
    assert "an error event" in caplog.records[-1].getMessage()


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq"])
@pytest.mark.parametrize("code", [None, "context_length_exceeded"])
def test_an_event_that_refuses_our_request_is_a_400(server, sdk, code):
    document = {"error": {"type": "invalid_request_error", "code": code, "message": SECRET}}
    event = f"event: error\ndata: {json.dumps(document)}\n\n"
    url = url_for(server, "reply", 200, event, {"Content-Type": "text/event-stream"})
    assert answer(SDKS[sdk], url, True, idempotent=True).code == CRASH
    assert answer(raise_for_failure, document, idempotent=True).code == CRASH
    read = consumed(SDKS[sdk], url, True)
    assert (read.status, retried(read)) == (400, NEVER)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_stalled_connect_is_unreachable_as_with_httpx(sdk):
    with faulty.stalled() as url:
        assert answer(SDKS[sdk], url).code == UNREACHABLE


def consumed(call, *arguments):
    with pytest.raises(SkillError) as caught:
        RetryPolicy(on_retry=pytest.fail).call(lambda: call(*arguments))
    return caught.value


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq"])
@pytest.mark.parametrize(
    ("error", "code", "expected"),
    [
        (PermissionDeniedError(SECRET), CRASH, NEVER),
        (EndpointUnreachableError(SECRET, retry=Retry(max_attempts=0)), UNREACHABLE, NEVER),
        (EndpointUnreachableError(SECRET), UNREACHABLE, IF_IDEMPOTENT),
        (SkillError.from_dict({"error": {"code": "overloaded"}}), UNREACHABLE, IF_IDEMPOTENT),
    ],
)
def test_an_event_is_judged_by_its_envelope(server, sdk, error, code, expected):
    event = f"event: error\ndata: {json.dumps(error.to_dict())}\n\n"
    url = url_for(server, "reply", 200, event, {"Content-Type": "text/event-stream"})
    sent, read = answer(SDKS[sdk], url, True), consumed(SDKS[sdk], url, True)
    assert (sent.code, retried(sent)) == (code, expected)
    assert (read.code, retried(read)) == (error.code, expected)


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq", "boto3"])
@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_upstream_that_says_not_to_retry_is_obeyed(server, sdk, status):
    url = url_for(server, "reply", status, {}, {"x-should-retry": "false", "Retry-After": "0"})
    assert retried(consumed(SDKS[sdk], url)) == NEVER
    assert retried(answer(SDKS[sdk], url, idempotent=True)) == NEVER


def test_anthropics_529_is_retried_if_idempotent(server):
    body = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    assert retried(consumed(with_anthropic, url_for(server, "reply", 529, body))) == IF_IDEMPOTENT


class WrapperError(Exception):
    def __init__(self, response):
        self.response = response


@pytest.mark.parametrize("client", [name for name in faulty.CLIENTS if name != "urllib"])
@pytest.mark.parametrize(("status", "code"), [(503, UNREACHABLE), (401, CRASH), (200, CRASH)])
def test_any_exception_that_holds_a_clients_response_is_judged_by_it(server, client, status, code):
    response = faulty.CLIENTS[client](url_for(server, "reply", status, SECRET))
    exc = WrapperError(asyncio.run(response) if client.startswith("async") else response)
    assert answer(raises(exc)).code == code


def test_flasks_abort_with_a_response_is_not_an_upstreams():
    with pytest.raises(werkzeug.exceptions.HTTPException), upstream():
        werkzeug.exceptions.abort(werkzeug.Response(status=503))


@pytest.mark.parametrize(
    "code",
    [
        *standard.ThrottledRetryableChecker._THROTTLED_ERROR_CODES,
        *standard.TransientRetryableChecker._TRANSIENT_ERROR_CODES,
    ],
)
def test_a_400_that_botocore_would_retry_is_an_outage(server, code, caplog):
    url = url_for(server, "reply", 400, {"__type": code, "message": SECRET})
    assert answer(with_boto3, url).code == (TIMEOUT if "Timeout" in code else UNREACHABLE)
    assert f"status 400, '{code}'" in caplog.records[-1].getMessage()


@pytest.mark.parametrize(("fault", "code"), [("drop-chunked", UNREACHABLE), ("slow-body", TIMEOUT)])
def test_a_bedrock_stream_that_breaks_off(server, fault, code):
    def read():
        client = aws_client("bedrock-runtime", url_for(server, fault))
        list(client.invoke_model_with_response_stream(modelId="m", body=b"{}")["body"])

    assert answer(read).code == code


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq", "boto3", "tenacity"])
def test_an_sdks_traceback_has_no_password(server, sdk):
    for url in (server.refused.removesuffix(SECRET), url_for(server, "reply", 401, {})):
        with pytest.raises(Exception) as caught, upstream():
            SDKS[sdk](url.replace("//", f"//user:{SECRET}@"))
        assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.fixture(scope="module")
def grpc_address():
    def fail(request, context):
        code, _, pushback = request.decode().partition(" ")
        context.set_trailing_metadata([("grpc-retry-pushback-ms", pushback or "7000")])
        context.abort(grpc.StatusCode[code], SECRET)

    server = grpc.server(ThreadPoolExecutor(2))
    methods = {"Fail": grpc.unary_unary_rpc_method_handler(fail)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0).wait()


DIRECT = [("grpc.enable_http_proxy", 0)]


def with_grpc(address, code):
    with grpc.insecure_channel(address, DIRECT) as channel:
        channel.unary_unary("/Test/Fail")(code.encode(), timeout=30)


def with_async_grpc(address, code):
    async def call():
        async with grpc.aio.insecure_channel(address, DIRECT) as channel:
            await channel.unary_unary("/Test/Fail")(code.encode(), timeout=30)

    asyncio.run(call())


@pytest.mark.parametrize("call", [with_grpc, with_async_grpc])
@pytest.mark.parametrize(
    ("status", "code", "hint"),
    [
        ("RESOURCE_EXHAUSTED", UNREACHABLE, Retry(7000, 0)),
        ("UNAVAILABLE", UNREACHABLE, Retry(7000, 0)),
        ("INTERNAL", UNREACHABLE, Retry(7000, 0)),
        ("DEADLINE_EXCEEDED", TIMEOUT, Retry(7000, 0)),
        ("UNAUTHENTICATED", CRASH, None),
    ],
)
def test_grpc(grpc_address, call, status, code, hint):
    error = answer(call, grpc_address, status)
    assert (error.code, error.retry) == (code, hint)


@pytest.mark.parametrize("call", [with_grpc, with_async_grpc])
@pytest.mark.parametrize("request_", ["UNAVAILABLE -1", "RESOURCE_EXHAUSTED -1", "INTERNAL -5"])
def test_a_negative_pushback_forbids_a_retry(grpc_address, call, request_):
    assert retried(consumed(call, grpc_address, request_)) == NEVER
    assert retried(answer(call, grpc_address, request_, idempotent=True)) == NEVER


def test_grpc_refused(server):
    error = answer(with_grpc, server.refused.split("/")[2], "OK")
    assert (error.code, error.retry) == (UNREACHABLE, Retry(2000, 0))


def test_a_bug_in_the_handlers_own_except_block_is_a_crash(server):
    def handle():
        try:
            with_openai(server.refused)
        except openai.APIError as exc:
            return exc.no_such_attribute

    assert answer(handle).code == CRASH


def test_tenacity_around_an_inner_block_keeps_that_blocks_error(server, caplog):
    inner = tenacity.retry(stop=tenacity.stop_after_attempt(1))(faulty.as_upstream)
    error = answer(inner, "httpx", server.refused)
    assert [record.error_id for record in caplog.records] == [error.details["error_id"]]


def test_any_other_librarys_exception_can_be_mapped():
    def call():
        raise EndpointUnreachableError(SECRET) from LookupError(SECRET)

    assert retried(answer(call)) == IF_IDEMPOTENT


@pytest.mark.parametrize(
    "exc",
    [botocore.exceptions.ClientError({}, "ListQueues"), grpc.RpcError()],
    ids=["boto3", "grpc"],
)
def test_an_sdks_exception_without_a_status_is_left_alone(exc):
    with pytest.raises(type(exc)), upstream():
        raise exc


def test_grpcs_refusal_is_a_refusal_to_a_consumer(grpc_address):
    with pytest.raises(SkillError) as caught:
        RetryPolicy().call(lambda: with_grpc(grpc_address, "INVALID_ARGUMENT"))
    assert caught.value.status == 400


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "groq", "boto3"])
def test_a_refusal_of_our_request_is_a_crash(server, sdk):
    assert answer(SDKS[sdk], url_for(server, "reply", 400, {"message": SECRET})).code == CRASH


def test_a_reply_that_the_sdk_rejects_is_no_error_event(server):
    url = url_for(server, "reply", 200, {"choices": 5}, {"Content-Type": "application/json"})

    def call():
        with openai.OpenAI(**_options(url), _strict_response_validation=True) as client:
            client.chat.completions.create(model="m", messages=MESSAGES)

    assert answer(call).code == CRASH
