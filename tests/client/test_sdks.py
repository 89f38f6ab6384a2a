"""SDKs inside `upstream()`, each pointed at a loopback server with dummy credentials."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import anthropic
import boto3
import botocore.exceptions
import grpc
import httpx2
import openai
import pytest
import tenacity
from botocore.config import Config

import faulty
from skill_errors import EndpointUnreachableError, Retry, SkillError, to_envelope, upstream
from skill_errors.client import RetryPolicy
from support import IF_IDEMPOTENT, NEVER, SECRET, retried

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


def with_boto3(url):
    config = Config(
        retries={"total_max_attempts": 1}, read_timeout=faulty.timeout_for(url), proxies={}
    )
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": SECRET}
    boto3.client("sqs", "us-east-1", endpoint_url=url, config=config, **keys).list_queues()


def with_tenacity(url):
    tenacity.retry(stop=tenacity.stop_after_attempt(1))(faulty.call_and_raise)("httpx", url)


SDKS = {
    "openai": with_openai,
    "anthropic": with_anthropic,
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
    for suffix in ("", "/", "/chat/completions", "/v1/messages"):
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


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "boto3"])
def test_an_sdks_failure_proves_nothing_to_a_consumer(server, sdk):
    for url in (server.refused, url_for(server, "reply", 429, {})):
        with pytest.raises(SkillError) as caught:
            RetryPolicy(on_retry=pytest.fail).call(lambda url=url: SDKS[sdk](url))
        assert retried(caught.value) == IF_IDEMPOTENT


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_wait_in_milliseconds(server, sdk):
    url = url_for(server, "reply", 429, {}, {"retry-after-ms": "1500.5", "Retry-After": "2"})
    assert answer(SDKS[sdk], url, idempotent=True).retry == Retry(1500, 3)


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_an_error_event_in_the_upstreams_stream(server, sdk):
    event = f'event: error\ndata: {{"error": {{"message": "{SECRET}"}}}}\n\n'
    url = url_for(server, "reply", 200, event, {"Content-Type": "text/event-stream"})
    assert answer(SDKS[sdk], url, True).code == UNREACHABLE


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_stalled_connect_is_unreachable_as_with_httpx(sdk):
    with faulty.stalled() as url:
        assert answer(SDKS[sdk], url).code == UNREACHABLE


def test_aws_throttles_with_a_400(server):
    url = url_for(server, "reply", 400, {"__type": "ThrottlingException", "message": SECRET})
    assert answer(with_boto3, url).code == UNREACHABLE


@pytest.fixture(scope="module")
def grpc_address():
    def fail(request, context):
        context.set_trailing_metadata([("grpc-retry-pushback-ms", "7000")])
        context.abort(grpc.StatusCode[request.decode()], SECRET)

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


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "boto3"])
def test_a_refusal_of_our_request_is_a_crash(server, sdk):
    assert answer(SDKS[sdk], url_for(server, "reply", 400, {"message": SECRET})).code == CRASH
