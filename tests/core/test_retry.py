"""A retry is invited only by the outermost `deadline` or `upstream()`."""

import asyncio
import contextvars
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_errors import (
    EndpointUnreachableError,
    Retry,
    SkillError,
    SkillNotFoundError,
    check_deadline,
    deadline,
    to_envelope,
    upstream,
)
from skill_errors.client import parse_error
from support import ALWAYS, IF_IDEMPOTENT, NEVER, raises, retried

SAFE, FORBID = {"idempotent": True}, {"retry": Retry(max_attempts=0)}
DECLARATIONS = st.sampled_from([{}, {}, SAFE, {"retry": Retry(1, 2)}, FORBID])
BLOCKS = st.tuples(st.sampled_from(["deadline", "upstream"]), DECLARATIONS)
HOPS = st.tuples(st.sampled_from(["task", "group", "thread", "pool"]), st.just({}))


def answer(work):
    """Run a handler, and give the error that its caller would read."""
    try:
        work()
    except Exception as exc:
        return SkillError.from_dict(to_envelope(exc))
    raise AssertionError("it did not fail")


def refused(**declared):
    with upstream(**declared):
        raise ConnectionRefusedError


async def fail(how):
    if how == "received":
        raise parse_error(429, b"", {"Retry-After": "1"})
    if how == "late":
        await deadline(ms=1)(asyncio.sleep)(60)
    refused()


async def nest(layers, how):
    if not layers:
        await fail(how)
    (kind, declared), inner = layers[0], lambda: nest(layers[1:], how)
    if kind == "deadline":
        await deadline(ms=60_000, **declared)(inner)()
    elif kind == "upstream":
        with upstream(**declared):
            await inner()
    elif kind == "task":
        await asyncio.gather(asyncio.sleep(0), inner())
    elif kind == "group":
        async with asyncio.TaskGroup() as group:
            group.create_task(inner())
            group.create_task(inner())
    elif kind == "thread":
        await asyncio.to_thread(lambda: asyncio.run(inner()))
    else:  # a pool's thread does not know the context
        await asyncio.get_running_loop().run_in_executor(None, lambda: asyncio.run(inner()))


@settings(max_examples=400)
@given(BLOCKS, st.lists(BLOCKS | HOPS, max_size=4), st.sampled_from(["received", "late", "lost"]))
def test_the_outermost_decides(outermost, beneath, how):
    layers = [outermost, *beneath]
    forbidden = any(declared is FORBID for _, declared in layers)
    expected = NEVER if forbidden else ALWAYS if outermost[1] else IF_IDEMPOTENT
    assert retried(answer(lambda: asyncio.run(nest(layers, how)))) == expected


def test_an_error_that_is_caught_inside_is_already_decided():
    assert retried(deadline(ms=60_000)(answer)(lambda: refused(**SAFE))) == IF_IDEMPOTENT


def test_a_ban_outlasts_its_block():
    @deadline(ms=60_000, **SAFE)
    def handler():
        with upstream(**FORBID):
            pass
        refused()

    assert retried(answer(handler)) == NEVER


def test_a_declaration_ends_with_its_block():
    with upstream(**SAFE):
        pass
    assert retried(answer(refused)) == IF_IDEMPOTENT
    assert retried(answer(lambda: refused(**SAFE))) == ALWAYS


def test_a_declaration_outlasts_an_inner_block():
    with upstream(**SAFE):
        with upstream():
            pass
        assert retried(answer(refused)) == ALWAYS


@pytest.mark.parametrize(
    ("handler", "task", "expected"),
    [
        (SAFE, {}, IF_IDEMPOTENT),
        ({"retry": Retry(1, 1)}, {}, IF_IDEMPOTENT),
        ({}, SAFE, IF_IDEMPOTENT),
        (FORBID, SAFE, NEVER),
        (SAFE, SAFE, ALWAYS),
    ],
)
def test_a_task_that_outlives_its_handler_needs_the_word_of_both(handler, task, expected):
    context = deadline(ms=60_000, **handler)(contextvars.copy_context)()
    assert retried(context.run(answer, lambda: refused(**task))) == expected


@pytest.mark.parametrize("declared", [{}, SAFE, FORBID])
def test_the_providers_own_error_keeps_its_hint(declared):
    handler = deadline(ms=60_000, **declared)(raises(EndpointUnreachableError()))
    assert answer(handler).retry == Retry(2000, 5)


def test_handlers_that_share_a_failure_do_not_share_a_declaration():
    shared = parse_error(503, b"")
    assert retried(answer(deadline(ms=60_000, **SAFE)(raises(shared)))) == ALWAYS
    assert retried(answer(raises(shared))) == IF_IDEMPOTENT


@pytest.mark.parametrize(
    ("declared", "hint"),
    [({}, Retry(7000, 0)), (SAFE, Retry(7000, 3)), ({"retry": Retry(None, 1)}, Retry(7000, 1))],
)
def test_the_upstreams_wait_is_the_delay(declared, hint):
    received = parse_error(429, b"", {"Retry-After": "7"})
    assert answer(deadline(ms=60_000, **declared)(raises(received))).retry == hint


def test_a_stream_may_leave_its_block_in_another_thread():
    def stream():
        with upstream(**SAFE):
            yield
            raise ConnectionResetError

    def handler():
        events = stream()
        next(events)
        with ThreadPoolExecutor() as pool:
            return pool.submit(answer, lambda: next(events)).result(), answer(refused)

    assert list(map(retried, contextvars.copy_context().run(handler))) == [ALWAYS, IF_IDEMPOTENT]


def test_one_instance_serves_concurrent_handlers():
    shared = upstream()

    async def handler(seconds):
        with shared:
            await asyncio.sleep(seconds)
            raise ConnectionRefusedError

    async def both():
        first = deadline(ms=60_000)(handler)(0)
        second = deadline(ms=60_000, **SAFE)(handler)(0.01)
        return await asyncio.gather(first, second, return_exceptions=True)

    assert list(map(retried, asyncio.run(both()))) == [IF_IDEMPOTENT, ALWAYS]


@pytest.mark.parametrize("declared", [{"idempotent": "no"}, {"retry": 3}])
def test_a_bad_declaration_fails_at_once(declared):
    with pytest.raises(TypeError, match=next(iter(declared))):
        upstream(**declared)


def test_an_error_that_is_decided_again_keeps_its_cause_and_traceback():
    def in_pool():
        with ThreadPoolExecutor() as pool:
            pool.submit(refused).result()

    with pytest.raises(EndpointUnreachableError) as caught:
        deadline(ms=60_000, **SAFE)(in_pool)()
    assert retried(caught.value) == ALWAYS
    assert type(caught.value.__cause__) is ConnectionRefusedError
    assert "refused" in [frame.name for frame in traceback.extract_tb(caught.tb)]


@pytest.mark.parametrize("exc", [KeyError(), ExceptionGroup("", [KeyError()])])
def test_what_is_not_ours_leaves_a_block_as_it_is(exc):
    with pytest.raises(type(exc)) as caught, upstream(**SAFE):
        raise exc
    assert caught.value is exc


def test_an_inner_blocks_error_is_not_wrapped_again():
    with pytest.raises(EndpointUnreachableError) as caught, upstream():
        refused()
    assert type(caught.value.__cause__) is ConnectionRefusedError


def test_a_bug_that_was_raised_from_a_refusal_stays_what_it_is():
    with pytest.raises(KeyError), upstream():
        raise KeyError from SkillNotFoundError()


@pytest.mark.parametrize(("kind", "raised"), [(KeyError, KeyError), (TimeoutError, SkillError)])
def test_an_exception_may_be_its_own_cause(kind, raised):
    exc = kind()
    with pytest.raises(raised), upstream():
        raise exc from exc


def test_a_failure_is_found_behind_several_causes():
    inner = ValueError()
    inner.__cause__ = ConnectionRefusedError()
    with pytest.raises(EndpointUnreachableError), upstream():
        raise KeyError from inner


def test_a_timeout_that_is_caught_inside_is_already_decided():
    late = deadline(ms=1, **SAFE)(answer)
    assert retried(late(lambda: time.sleep(0.002) or check_deadline())) == ALWAYS


def test_one_instance_keeps_each_handlers_declaration_apart():
    shared = upstream(**SAFE)

    async def handler(seconds):
        with shared:
            await asyncio.sleep(seconds)
            raise ConnectionRefusedError

    async def both():
        undeclared = deadline(ms=60_000)(handler)(0)
        return await asyncio.gather(undeclared, handler(0.01), return_exceptions=True)

    assert list(map(retried, asyncio.run(both()))) == [IF_IDEMPOTENT, ALWAYS]
