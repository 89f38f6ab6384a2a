"""The rules for hints, without a framework. tests/adapters counts real executions."""

import asyncio
import contextvars
import copy
import gc
import json
import pickle
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from common import (
    ALWAYS,
    BAN,
    IF_IDEMPOTENT,
    NEVER,
    SECRET,
    banning,
    examples,
    raises,
    refused,
    retried,
)
from own_errors import DeclinedError, DownError, MaintenanceError, QuotaError
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    Responder,
    Retry,
    SkillError,
    SkillNotFoundError,
    deadline,
    http_error,
    render,
    to_envelope,
    upstream,
)
from skill_errors.client import RetryPolicy, parse_error, raise_for_failure


def caught(work):
    with pytest.raises(Exception) as info:
        work()
    return info.value


def served(view, **options):
    """Run a view, and return the error that its caller reads."""
    sent = Responder(None, str, lambda _: [view], **options).answer(caught(view))
    return parse_error(sent.status, sent.body, sent.headers)


def raising_from(cause, make=EndpointUnreachableError):
    def work():
        raise make() from cause

    return work


# Declarations


@pytest.mark.parametrize(
    ("wait", "declared", "hint"),
    [
        ("7", {}, Retry(7000, 0)),
        ("7", {"idempotent": True}, Retry(7000, 3)),
        ("2", {"idempotent": True}, Retry(2000, 3)),
        ("", {"idempotent": True}, Retry(2000, 5)),
        ("7", {"retry": Retry(None, 1)}, Retry(7000, 1)),
        ("7", {"retry": Retry(1, 2)}, Retry(1, 2)),
        ("7", {"idempotent": True, "retry": BAN}, Retry(7000, 0)),
    ],
)
def test_the_numbers_are_the_views_or_the_upstreams_or_the_codes(wait, declared, hint):
    received = parse_error(429, b"", {"Retry-After": wait})
    assert served(deadline(ms=60_000, **declared)(raises(received))).retry == hint


def test_the_wait_in_an_upstreams_event_is_the_delay():
    event = EndpointUnreachableError(retry=Retry(7000, 9)).to_dict()
    assert served(lambda: raise_for_failure(event), idempotent=True).retry == Retry(7000, 3)


def test_a_safe_views_timeout_invites_a_retry():
    view = deadline(ms=1, idempotent=True)(asyncio.sleep)
    exc = caught(lambda: asyncio.run(view(60)))
    sent = Responder(None, str, lambda _: [view]).answer(exc)
    assert (exc.retryable, json.loads(sent.body)["error"]["retry"]["max_attempts"]) == (False, 3)
    assert "retry_if_idempotent" not in sent.body.decode()


def test_views_that_share_a_failure_share_neither_a_declaration_nor_a_ban():
    for shared in (parse_error(503, b""), caught(refused)):
        safe = deadline(ms=60_000, idempotent=True)(raises(shared))
        assert retried(served(safe)) == ALWAYS
        assert retried(served(banning(raises(shared)))) == NEVER
        assert retried(served(raises(shared))) == IF_IDEMPOTENT


def test_a_group_is_invited_only_if_every_member_left_the_view():
    view = deadline(ms=60_000, idempotent=True)(refused)
    respond = Responder(None, str, lambda _: [view]).respond
    assert b'"max_attempts":5' in respond(ExceptionGroup("", [caught(view)] * 2)).body
    assert b'"max_attempts":0' in respond(ExceptionGroup("", [caught(view), caught(refused)])).body


@pytest.mark.parametrize("first", [QuotaError(), EndpointUnreachableError(retry=Retry(1, 1))])
def test_a_group_sends_its_least_retryable_error(first):
    for other in (caught(refused), caught(raising_from(caught(refused)))):
        assert retried(served(raises(ExceptionGroup("", [first, other])))) == IF_IDEMPOTENT


@pytest.mark.parametrize(
    ("option", "expected"),
    [(True, ALWAYS), (False, IF_IDEMPOTENT), (lambda _: True, IF_IDEMPOTENT)],
)
def test_outside_a_response_only_true_declares(option, expected):
    exc = caught(deadline(ms=60_000, idempotent=True)(refused))
    assert retried(SkillError.from_dict(to_envelope(exc, idempotent=option))) == expected


@pytest.mark.parametrize("option", ["yes", 1, asyncio.sleep])
def test_a_bad_option_fails_at_start_up(option):
    with pytest.raises(TypeError, match="idempotent"):
        Responder(idempotent=option)


def test_a_failing_option_is_logged(caplog):
    assert retried(served(refused, idempotent=raises(KeyError))) == IF_IDEMPOTENT
    assert "Could not tell whether the request is idempotent" in caplog.text


def test_the_hint_stays_withheld_if_the_view_cannot_be_found(caplog):
    exc = caught(deadline(ms=60_000, idempotent=True)(refused))
    assert b'"max_attempts":0' in Responder(None, str, raises(KeyError)).respond(exc).body
    assert "Could not find the request's view" in caplog.text


def test_upstream_takes_only_a_ban():
    for hint in (Retry(), Retry(1000, 2)):
        with pytest.raises(ValueError, match="on the view"):
            upstream(retry=hint)
    for options in ({"idempotent": True}, {"retry": 3}):
        with pytest.raises(TypeError, match=next(iter(options))):
            upstream(**options)


def test_upstream_sets_no_context_variable():
    before = dict(contextvars.copy_context())
    with upstream(retry=BAN):
        assert dict(contextvars.copy_context()) == before


# Bans


def test_a_ban_binds_the_errors_that_are_made_and_caught_beneath_it():
    assert retried(banning(caught)(refused)) == NEVER
    assert banning(to_envelope)(QuotaError())["error"]["retry"]["max_attempts"] == 0


def test_a_ban_ends_with_the_deadline_around_it():
    context = banning(contextvars.copy_context)()
    assert retried(context.run(caught, refused)) == IF_IDEMPOTENT


def test_a_ban_binds_the_timeout_that_cancels_its_block():
    @deadline(ms=5, idempotent=True)
    async def view():
        with upstream(retry=BAN):
            await asyncio.sleep(60)

    assert retried(caught(lambda: asyncio.run(view()))) == NEVER


def test_a_ban_covers_a_clients_exception_that_is_converted_further_out():
    def work():
        with upstream():
            banning(raises(ConnectionResetError))()

    assert retried(served(work, idempotent=True)) == NEVER


def test_a_ban_covers_a_protocol_error_that_is_mapped_to_one_with_a_hint():
    hinted = {EndpointUnreachableError: lambda _: QuotaError(retry=Retry(1, 1))}
    assert retried(served(lambda: refused(retry=BAN), exceptions=hinted)) == NEVER


def test_a_ban_drops_retry_after_and_leaves_the_other_errors_as_they_are():
    headers = {"Retry-After": "7", "X-Should-Retry": "true"}
    forbidden = caught(banning(raises(http_error(429, None, headers))))
    assert dict(render(forbidden).headers[3:]) == {"x-should-retry": "false"}
    for exc in (KeyError(), AuthRequiredError(), ExceptionGroup("", [KeyError()])):
        assert caught(banning(raises(exc))) is exc
    assert "retry" not in banning(to_envelope)(KeyError())["error"]


def test_a_banned_error_keeps_its_cause_and_traceback():
    def in_pool():
        with ThreadPoolExecutor() as pool:
            pool.submit(refused).result()

    error = caught(banning(in_pool))
    assert (retried(error), type(error.__cause__)) == (NEVER, ConnectionRefusedError)
    assert "refused" in [frame.name for frame in traceback.extract_tb(error.__traceback__)]


# Errors that reword another


@pytest.mark.parametrize("make", [EndpointUnreachableError, ExecutionTimeoutError, QuotaError])
@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        (lambda: caught(refused), IF_IDEMPOTENT),
        (lambda: caught(raising_from(caught(refused), KeyError)), IF_IDEMPOTENT),
        (lambda: ExceptionGroup("", [caught(refused)]), IF_IDEMPOTENT),
        (lambda: parse_error(401, b""), IF_IDEMPOTENT),
        (lambda: parse_error(429, b""), IF_IDEMPOTENT),
        (lambda: parse_error(429, b"", {"x-should-retry": "false"}), NEVER),
        (lambda: caught(lambda: refused(retry=BAN)), NEVER),
        (lambda: caught(banning(raises(KeyError))), NEVER),
    ],
)
def test_an_error_is_no_more_retryable_than_its_cause(make, cause, expected):
    assert retried(served(raising_from(cause(), make))) == expected


@pytest.mark.parametrize("cause", [KeyError, EndpointUnreachableError])
def test_any_other_cause_withholds_the_default_hint_but_not_a_429(cause):
    for make in (EndpointUnreachableError, ExecutionTimeoutError, DownError):
        assert retried(served(raising_from(cause(), make))) == IF_IDEMPOTENT
        assert retried(served(raising_from(cause(), make), idempotent=True)) == ALWAYS
    assert retried(served(raising_from(cause(), QuotaError))) == ALWAYS
    assert caught(raising_from(cause(), MaintenanceError)).to_dict() == MaintenanceError().to_dict()


class PatientError(EndpointUnreachableError):
    retry = EndpointUnreachableError.retry


class MorePatientError(PatientError):
    pass


OWN_HINTS = {
    "the default's numbers": lambda: EndpointUnreachableError(retry=EndpointUnreachableError.retry),
    "an empty hint": lambda: EndpointUnreachableError(retry=Retry()),
    "its class's": PatientError,
    "its base's": MorePatientError,
    "Retry-After": lambda: EndpointUnreachableError(headers={"Retry-After": "2"}),
}


@pytest.mark.parametrize("name", OWN_HINTS)
def test_a_hint_of_its_own_invites_in_mid_work_whether_or_not_it_was_stored(name):
    error = OWN_HINTS[name]()
    for twin in (error, pickle.loads(pickle.dumps(error)), as_celery_does(error)):
        reworded = caught(raising_from(caught(refused), lambda twin=twin: twin))
        assert retried(served(raises(reworded))) == ALWAYS
        assert retried(SkillError.from_dict(to_envelope(reworded))) == ALWAYS


def test_a_group_that_holds_the_error_is_not_its_cause():
    def unwrapping(fail):
        async def work():
            fail()

        async def view():
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(work())
            except ExceptionGroup as failures:
                raise failures.exceptions[0]  # noqa: B904 - as anyio's users do

        return lambda: asyncio.run(view())

    assert retried(served(unwrapping(raises(EndpointUnreachableError)))) == ALWAYS
    assert retried(served(unwrapping(raising_from(KeyError())))) == IF_IDEMPOTENT
    assert retried(served(raising_from(ExceptionGroup("", [KeyError()])))) == IF_IDEMPOTENT


@pytest.mark.parametrize("make", [ExecutionTimeoutError, EndpointUnreachableError, QuotaError])
def test_outside_a_response_only_a_hint_of_its_own_invites(make):
    error = make()
    before = dict(vars(error))
    for exc in (error, ExceptionGroup("", [make(retry=Retry(1, 1)), error])):
        assert retried(SkillError.from_dict(to_envelope(exc))) == IF_IDEMPOTENT
        assert retried(SkillError.from_dict(to_envelope(exc, idempotent=True))) == ALWAYS
    assert (vars(error), retried(served(raises(error)))) == (before, ALWAYS)


@pytest.mark.parametrize(
    ("error", "header"),
    [
        (http_error(409), "false"),
        (http_error(409, None, {"Retry-After": "1"}), None),
        (http_error(409, None, {"x-should-retry": "true"}), "true"),
        (type("Busy", (SkillError,), {"code": "BUSY", "status": 409})(retry=Retry(1, 1)), None),
    ],
)
def test_a_409_tells_sdks_not_to_retry_unless_it_asks_for_that(error, header):
    assert dict(render(error).headers).get("x-should-retry") == header


def test_rewording_without_from_counts_too():
    def work():
        try:
            refused()
        except SkillError:
            raise EndpointUnreachableError("Payments are down") from None

    assert (retried(served(work)), caught(work).retryable) == (IF_IDEMPOTENT, False)


def test_a_hint_of_its_own_or_a_refusal_is_sent_whatever_its_cause():
    cause = caught(lambda: refused(retry=BAN))
    hinted = served(raising_from(cause, lambda: QuotaError(retry=Retry(1, 2))))
    assert hinted.retry == Retry(1, 2)
    assert served(raising_from(cause, lambda: DeclinedError("lost"))).retry is None


# Mapped exceptions


@pytest.mark.parametrize(
    ("error", "expected", "is_logged"),
    [
        (EndpointUnreachableError(), IF_IDEMPOTENT, True),
        (EndpointUnreachableError(retry=BAN), NEVER, True),
        (EndpointUnreachableError(headers={"Retry-After": "1"}), ALWAYS, True),
        (QuotaError(), IF_IDEMPOTENT, False),
        (SkillError(), NEVER, True),
        (DeclinedError("lost"), NEVER, False),
    ],
)
def test_a_mapped_error_invites_only_with_its_own_hint(error, expected, is_logged, caplog):
    before = error.to_dict()
    sent = served(raises(KeyError), exceptions={KeyError: lambda _: error})
    assert (retried(sent), "error_id" in sent.details) == (expected, is_logged)
    assert (len(caplog.records), error.to_dict()) == (is_logged, before)


# Retry-After


@pytest.mark.parametrize(
    ("error", "hint", "header"),
    [
        (EndpointUnreachableError(headers={"Retry-After": "120"}), Retry(120_000, 3), "120"),
        (ExecutionTimeoutError(headers={"Retry-After": "1"}, status=408), Retry(1000, 3), "1"),
        (QuotaError(headers={"retry-after": "60"}), Retry(60_000, 3), "60"),
        (QuotaError(headers={"Retry-After": "60"}, retry=Retry(1, 2)), Retry(60_000, 2), "60"),
        (QuotaError(headers={"Retry-After": "1"}, retry=Retry(9000, 2)), Retry(9000, 2), "9"),
        (QuotaError(headers={"Retry-After": "2"}, retry=Retry(1500, 2)), Retry(1500, 2), "2"),
        (EndpointUnreachableError(headers={"Retry-After": "soon"}), Retry(2000, 5), "2"),
        (QuotaError(headers={"Retry-After": "60"}, retry=BAN), Retry(60_000, 0), None),
        (AuthRequiredError(headers={"Retry-After": "60"}), None, "60"),
    ],
)
def test_the_header_and_the_hint_ask_for_one_wait(error, hint, header):
    waits = [value for name, value in render(error).headers if name.lower() == "retry-after"]
    assert (error.retry, waits) == (hint, [header] if header else [])


def test_the_applications_own_header_forbids_a_retry():
    headers = {"X-Should-Retry": "false", "Retry-After": "1"}
    for error in (EndpointUnreachableError(headers=headers), http_error(503, None, headers)):
        assert retried(served(raises(error), idempotent=True)) == NEVER


# Storing


def as_celery_does(error):
    return type(error)(*json.loads(json.dumps(error.args)))


STORED = {
    **{error.code: lambda error=error: error for error, _ in examples()},
    "plain": lambda: EndpointUnreachableError("Down"),
    "withheld": lambda: caught(refused),
    "declared": lambda: caught(deadline(ms=60_000, idempotent=True)(refused)),
    "forbidden": lambda: caught(banning(raises(QuotaError))),
    "reworded": lambda: caught(raising_from(caught(refused))),
    "in mid-work": lambda: caught(raising_from(KeyError())),
    "own constructor, in mid-work": lambda: caught(raising_from(KeyError(), DownError)),
    "framework's": lambda: http_error(503, "Busy", {"X-A": "1"}),
    "received 401": lambda: parse_error(401, json.dumps(AuthRequiredError(SECRET).to_dict())),
    "received code": lambda: parse_error(429, '{"error": {"code": "X"}}', {"Retry-After": "7"}),
    "never sent": lambda: caught(lambda: RetryPolicy().call(raises(ConnectionResetError))),
    "own constructor": lambda: DeclinedError("lost"),
    "own constructor, reworded": lambda: caught(raising_from(caught(refused), DownError)),
    "own constructor, banned": lambda: caught(banning(raises(DownError("Mail")))),
    "own constructor, own hint": lambda: DownError("Mail", retry=BAN),
}


@pytest.mark.parametrize("name", STORED)
@pytest.mark.parametrize(
    "store", [as_celery_does, copy.copy, lambda error: pickle.loads(pickle.dumps(error))]
)
def test_a_stored_error_is_the_same_error(name, store):
    def sent(error, **options):
        member = to_envelope(error, **options)["error"]
        return member | {"details": member.get("details", {}) | {"error_id": None}}

    error = STORED[name]()
    twin = as_celery_does(store(error))
    assert (twin.to_dict(), twin.status) == (error.to_dict(), error.status)
    assert (twin.headers, retried(twin)) == (error.headers, retried(error))
    assert (sent(twin), sent(twin, idempotent=True)) == (sent(error), sent(error, idempotent=True))


def test_a_stored_error_has_not_left_the_view():
    view = deadline(ms=60_000, idempotent=True)(refused)
    respond = Responder(None, str, lambda _: [view]).respond
    assert b'"max_attempts":0' in respond(copy.copy(caught(view))).body


def test_args_begin_with_the_message():
    assert EndpointUnreachableError("Down").args == ("Down",)
    assert caught(refused).args[0] == "An upstream service failed"
    assert DeclinedError("lost").args == ("lost",)
    assert as_celery_does(DownError("Mail", retry=BAN)).name == "Mail"
    assert repr(QuotaError(details={"a": 1})) == "QuotaError('Quota exceeded')"
    with pytest.raises(TypeError, match="only its message"):
        AuthRequiredError("No key", "api_key")


def test_an_argument_that_cannot_be_pickled_costs_only_itself():
    error = DeclinedError(lambda: None)
    assert pickle.loads(pickle.dumps(error)).to_dict() == error.to_dict()


# What leaves upstream()


@pytest.mark.parametrize(
    "exc",
    [KeyError(), ExceptionGroup("", [KeyError()]), DeclinedError("lost"), AuthRequiredError()],
)
def test_a_bug_or_the_applications_refusal_leaves_as_it_is(exc):
    with pytest.raises(type(exc)) as info, upstream():
        raise exc
    assert info.value is exc


def test_an_inner_blocks_error_is_not_wrapped_again():
    with pytest.raises(EndpointUnreachableError) as info, upstream():
        refused()
    assert type(info.value.__cause__) is ConnectionRefusedError


def test_a_bug_that_was_raised_from_a_refusal_stays_what_it_is():
    with pytest.raises(KeyError), upstream():
        raise KeyError from SkillNotFoundError()


@pytest.mark.parametrize(("kind", "raised"), [(KeyError, KeyError), (TimeoutError, SkillError)])
def test_an_exception_may_be_its_own_cause(kind, raised):
    exc = kind()
    with pytest.raises(raised), upstream():
        raise exc from exc


def test_a_failure_is_found_behind_several_causes():
    with pytest.raises(EndpointUnreachableError), upstream():
        raise KeyError from caught(raising_from(ConnectionRefusedError(), ValueError))


async def hang():
    await asyncio.sleep(60)


def finish(coroutine):
    async def swallow():
        try:
            await coroutine
        except SkillError:
            return

    asyncio.run(swallow())


@pytest.mark.parametrize(
    "fail",
    [
        refused,
        banning(raises(EndpointUnreachableError)),
        lambda: RetryPolicy().call(raises(ConnectionResetError)),
        lambda: raise_for_failure({"status": "failed"}),
        lambda: finish(deadline(ms=1)(hang)()),
    ],
)
def test_a_failure_leaves_no_cycle_that_keeps_the_views_locals(fail):
    def view(local):
        fail()

    gc.disable()
    try:
        local = set()
        alive = weakref.ref(local)
        try:
            view(local)
        except SkillError as error:
            to_envelope(error, idempotent=True)
        del local
        assert alive() is None
    finally:
        gc.enable()
