"""Inside `upstream()`, an exception with an outage's status is that outage, whoever raised it."""

import json
import socket
from functools import partial
from http import HTTPStatus
from types import SimpleNamespace

import aiohttp.web
import apiflask
import bottle
import django.core.exceptions
import django.http
import falcon
import fastapi
import flask
import httpx
import litestar.exceptions
import ninja.errors
import pytest
import rest_framework.exceptions
import werkzeug.exceptions

import faulty
from common import IF_IDEMPOTENT, NEVER, SECRET, raises, retried
from other_sdks import SDKS, call_that_gets, with_azure, with_opensearch, with_qdrant
from skill_errors import PermissionDeniedError, Retry, SkillError, to_envelope, upstream
from skill_errors.client import RetryPolicy, raise_for_error

JSON = {"Content-Type": "application/json"}
BODY = {"error": {"message": SECRET}, "message": SECRET, "ok": False}
PAGE = f"<html>{SECRET}</html>"


def raised_by(call):
    with pytest.raises(Exception) as caught, upstream():
        call()
    return caught.value


def failure(**attributes):
    return type("SdkError", (Exception,), attributes)(SECRET)


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize(("status", "ours"), [(429, 502), (500, 502), (503, 502), (504, 504)])
@pytest.mark.parametrize("reply", [(BODY, JSON), (PAGE, {})], ids=["JSON", "a gateway's page"])
def test_an_outage_is_ours_with_its_wait(server, sdk, status, ours, reply, caplog):
    body, headers = reply
    error = raised_by(call_that_gets(server, sdk, status, body, headers | {"Retry-After": "7"}))
    assert (error.status, retried(error)) == (ours, IF_IDEMPOTENT)
    has_headers = SDKS[sdk][2] and (sdk, body) != ("stripe", PAGE)  # it drops a page's headers
    assert (error.retry == Retry(7000, 0)) is has_headers
    (record,) = [record for record in caplog.records if record.name == "skill_errors"]
    assert f"status {status}" in record.getMessage()
    assert SECRET not in record.getMessage() + str(error.to_dict())


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("reply", [(BODY, JSON), (PAGE, {})], ids=["JSON", "a gateway's page"])
def test_a_refusal_leaves_as_the_sdks_own_exception(server, sdk, reply):
    assert not isinstance(raised_by(call_that_gets(server, sdk, 401, *reply)), SkillError)


@pytest.mark.parametrize("sdk", SDKS)
def test_a_refused_connection_is_an_outage(server, sdk):
    assert raised_by(lambda: SDKS[sdk][0](server.refused)).status == 502


@pytest.mark.parametrize("call", [with_azure, with_qdrant, with_opensearch])
@pytest.mark.parametrize(
    ("fault", "status", "kind"),
    [
        ("refused", 502, "could not be made"),
        ("slow", 504, "in time"),
        ("drop-before", 502, "before a complete response"),
    ],
)
def test_a_clients_exception_is_found_inside_an_sdks(server, call, fault, status, kind, caplog):
    url = server.refused if fault == "refused" else f"{server.url}/{fault}"
    error = raised_by(lambda: call(url))
    assert (error.status, retried(error)) == (status, IF_IDEMPOTENT)
    assert kind in caplog.records[-1].getMessage()


def test_a_bad_certificate_inside_an_sdks_exception_is_permanent():
    with faulty.server(untrusted=True) as untrusted:
        for call in (with_azure, with_qdrant, with_opensearch):
            assert retried(raised_by(partial(call, untrusted.url))) == NEVER


@pytest.mark.parametrize("held", [TimeoutError(), httpx.UnsupportedProtocol("No scheme")])
def test_any_other_exception_inside_one_is_no_outage(held):
    exc = RuntimeError(held)
    assert raised_by(raises(exc)) is exc


@pytest.mark.parametrize(("code", "is_outage"), [(503, True), (429, True), (400, False)])
def test_the_status_of_an_event_may_be_in_code(server, code, is_outage):
    event = f"data: {json.dumps({'error': {'code': code, 'status': 'UNAVAILABLE'}})}\n\n"
    call = call_that_gets(server, "genai", 200, event, {"Content-Type": "text/event-stream"})
    assert isinstance(raised_by(call), SkillError) is is_outage


def test_qdrants_rate_limit_keeps_its_wait(server):
    reply = (429, {"status": {"error": "Slow down"}}, {"Retry-After": "7"})
    server.replies["/reply/collections/words/points/count"] = [reply]
    assert raised_by(lambda: with_qdrant(f"{server.url}/reply")).retry == Retry(7000, 0)


def test_a_databases_code_is_no_status():
    exc = failure(code=503)  # as pymongo has it, with no `response`
    assert raised_by(raises(exc)) is exc


def test_a_403_with_a_wait_is_a_rate_limit(server):
    server.replies["/reply/403"] = [(403, BODY, {"Retry-After": "30"})]
    calls = (
        call_that_gets(server, "github", 403, BODY, {"Retry-After": "30"}),
        lambda: faulty.call_and_raise("httpx", f"{server.url}/reply/403"),
        lambda: raise_for_error(faulty.CLIENTS["httpx"](f"{server.url}/reply/403")),
    )
    for error in map(raised_by, calls):
        assert (error.status, error.retry, retried(error)) == (502, Retry(30_000, 0), IF_IDEMPOTENT)
    assert not isinstance(raised_by(call_that_gets(server, "github", 403, BODY)), SkillError)
    own = PermissionDeniedError(headers={"Retry-After": "30"})
    assert raised_by(raises(own)) is own


def test_a_service_that_forbids_a_retry_is_obeyed(server):
    call = call_that_gets(server, "stripe", 503, BODY, {"x-should-retry": "false"})
    assert retried(raised_by(call)) == NEVER


def test_outside_upstream_it_is_any_other_exception(server):
    call = call_that_gets(server, "stripe", 503, BODY)
    with pytest.raises(Exception) as caught:
        RetryPolicy(idempotent=True, on_retry=pytest.fail).call(call)
    assert to_envelope(caught.value)["error"]["code"] == "INTERNAL_ERROR"


@pytest.mark.parametrize(
    "attributes",
    [
        {"status": HTTPStatus.SERVICE_UNAVAILABLE},
        {"status": "UNAVAILABLE", "response": SimpleNamespace(status_code=503)},
        {"status_code": 503, "headers": "not headers", "response": property(raises(KeyError))},
    ],
    ids=["an enum", "a text beside the status", "odd attributes"],
)
def test_the_status_is_found_among_other_attributes(attributes):
    assert raised_by(raises(failure(**attributes))).status == 502


@pytest.mark.parametrize("status", ["503", 503.0, True, 200, 600, None])
def test_only_an_integer_that_is_an_outages_status_counts(status):
    exc = failure(status=status)
    assert raised_by(raises(exc)) is exc


def test_a_refusal_is_no_outage_for_having_had_a_body_that_is_not_json():
    exc = failure(status_code=401)
    exc.__cause__ = json.JSONDecodeError("Expecting value", PAGE, 0)
    assert raised_by(raises(exc)) is exc


@pytest.mark.parametrize(
    "exc",
    [
        aiohttp.web.HTTPServiceUnavailable(),
        apiflask.HTTPError(503),
        bottle.HTTPError(503),
        falcon.HTTPServiceUnavailable(),
        fastapi.HTTPException(429),
        litestar.exceptions.TooManyRequestsException(),
        ninja.errors.HttpError(503, "Busy"),
        rest_framework.exceptions.Throttled(),
        werkzeug.exceptions.ServiceUnavailable(response=flask.Response(status=503)),
    ],
    ids=lambda exc: type(exc).__module__,
)
def test_a_frameworks_exception_is_the_applications_own_answer(exc):
    assert raised_by(raises(exc)) is exc


@pytest.mark.parametrize(
    "exc",
    [
        django.core.exceptions.BadRequest(),
        django.core.exceptions.PermissionDenied(),
        django.core.exceptions.RequestDataTooBig(),
        django.core.exceptions.ValidationError("Not JSON"),
        django.http.Http404(),
        django.http.Http404(httpx.ConnectError("Refused")),
        fastapi.exceptions.RequestValidationError([]),
        ninja.errors.ValidationError([]),
    ],
    ids=repr,
)
def test_a_refusal_of_bad_json_is_the_applications_own_answer(exc):
    exc.__cause__ = json.JSONDecodeError("Expecting value", PAGE, 0)
    assert raised_by(raises(exc)) is exc


def test_a_page_that_is_not_utf_8_is_not_json():
    page = "<html>Réessayez</html>".encode("latin-1")
    assert raised_by(httpx.Response(200, content=page).json).status == 502
    assert isinstance(raised_by(page.decode), UnicodeDecodeError)


def test_the_callers_bad_json_is_not_the_services():
    with flask.Flask(__name__).test_request_context(data="{", headers=JSON):
        assert raised_by(flask.request.get_json).code == 400


@pytest.mark.parametrize("client", ["httpx", "httpx2", "requests"])
def test_a_reply_that_is_not_json_is_an_outage(server, client, caplog):
    server.replies["/reply/page"] = [(200, PAGE)]
    error = raised_by(lambda: faulty.CLIENTS[client](f"{server.url}/reply/page").json())
    assert (error.status, retried(error)) == (502, IF_IDEMPOTENT)
    assert ("the reply was not JSON" in caplog.text, SECRET in caplog.text) == (True, False)


def test_an_sdks_own_exception_for_a_reply_that_is_not_json_is_an_outage(server):
    assert raised_by(call_that_gets(server, "stripe", 200, PAGE)).status == 502


def test_a_name_that_does_not_resolve_is_an_outage():
    # With this flag, the resolver refuses a name without asking anyone.
    error = raised_by(lambda: socket.getaddrinfo("db", 5432, flags=socket.AI_NUMERICHOST))
    assert (error.status, type(error.__cause__)) == (502, socket.gaierror)
