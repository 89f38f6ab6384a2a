import asyncio
import contextlib
import inspect
import time

import pytest

from skill_errors import (
    ExecutionTimeoutError,
    Retry,
    SkillError,
    check_deadline,
    deadline,
    remaining_ms,
    upstream,
)
from skill_errors.client import parse_error


async def hang():
    await asyncio.sleep(60)


async def stream():
    yield


def timeout_of(handler):
    with pytest.raises(ExecutionTimeoutError) as caught:
        asyncio.run(handler())
    return caught.value


def test_an_async_handler_is_cancelled_and_unwinds_first():
    unwound, started = [], time.monotonic()

    @deadline(ms=10)
    async def handler():
        try:
            with upstream():
                await hang()
        finally:
            await asyncio.sleep(0.02)
            unwound.append(True)

    error = timeout_of(handler)
    assert (unwound, error.retry, error.details["timeout_ms"]) == ([True], Retry(5000, 0), 10)
    assert 30 <= error.details["elapsed_ms"] <= (time.monotonic() - started) * 1000 + 1


def test_sync_work_cooperates_and_late_work_is_a_success():
    @deadline(ms=5, idempotent=True)
    def handler(then):
        time.sleep(0.01)
        with upstream():
            return then()

    assert handler(lambda: "late") == "late"
    for cooperate in (check_deadline, remaining_ms):
        with pytest.raises(ExecutionTimeoutError) as caught:
            handler(cooperate)
        assert (caught.value.details["timeout_ms"], caught.value.retry) == (5, Retry(5000, 0))


def test_outside_a_deadline():
    assert 0 < deadline(ms=60_000)(remaining_ms)() <= 60_000
    for function in (check_deadline, remaining_ms):
        with pytest.raises(RuntimeError, match="no deadline"):
            function()


@pytest.mark.parametrize(("outer", "inner"), [(10, 60_000), (60_000, 10)])
def test_nested_deadlines_take_the_earlier(outer, inner):
    handler = deadline(ms=outer)(deadline(ms=inner, idempotent=True)(hang))
    error = timeout_of(handler)
    assert (error.details["timeout_ms"], error.retryable) == (10, False)


def test_concurrent_calls_keep_their_own_limits():
    async def left():
        await asyncio.sleep(0.01)
        return remaining_ms() > 30_000

    async def both():
        return await asyncio.gather(deadline(ms=60_000)(left)(), deadline(ms=20_000)(left)())

    assert asyncio.run(both()) == [True, False]


def test_a_task_that_outlives_its_handler_starts_afresh():
    async def later():
        await asyncio.sleep(0.02)
        return deadline(ms=60_000)(remaining_ms)()

    @deadline(ms=10)
    async def handler():
        return asyncio.create_task(later())

    async def main():
        return await (await handler())

    assert asyncio.run(main()) > 30_000


def test_other_timeouts_and_cancellation_are_not_ours():
    @deadline(ms=60_000)
    async def inner_timeout():
        await asyncio.wait_for(hang(), 0.001)

    for work in (inner_timeout, lambda: asyncio.wait_for(deadline(ms=60_000)(hang)(), 0.001)):
        with pytest.raises(TimeoutError):
            asyncio.run(work())


def test_a_plain_function_that_returns_a_coroutine_is_limited():
    assert timeout_of(deadline(ms=5)(lambda: hang())).details["timeout_ms"] == 5


def test_the_signature_is_kept():
    async def handler(text: str, *, count: int = 1) -> str: ...

    limited = deadline(ms=1)(handler)
    assert inspect.signature(limited) == inspect.signature(handler)
    assert inspect.iscoroutinefunction(limited)


def test_mistakes():
    with pytest.raises(ValueError, match="ms"):
        deadline(ms=0)
    with pytest.raises(TypeError, match="ms"):
        deadline(hang)
    with pytest.raises(TypeError, match="generator"):
        deadline(ms=1)(lambda: (yield))
    with pytest.raises(TypeError, match="generator"):
        deadline(ms=1)(stream)


@pytest.mark.parametrize("scope", ["move_on_after", "fail_after"])
@pytest.mark.parametrize("seconds", [0.001, 0.03])
def test_an_anyio_timeout_in_the_same_turn_does_not_swallow_the_deadline(scope, seconds):
    anyio = pytest.importorskip("anyio")

    @deadline(ms=20)
    async def handler():
        with getattr(anyio, scope)(seconds):
            asyncio.get_running_loop().call_soon(time.sleep, 0.05)  # both fall due meanwhile
            await hang()
        await asyncio.sleep(5)

    assert timeout_of(handler).details["timeout_ms"] == 20


def test_a_cancellation_beside_the_deadline_still_ends_the_task():
    @deadline(ms=1)
    async def handler():
        try:
            await hang()
        finally:
            asyncio.current_task().cancel()
            await hang()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(handler())


def test_the_task_is_left_as_it_was():
    async def main():
        with pytest.raises(ExecutionTimeoutError):
            await deadline(ms=1)(hang)()
        await deadline(ms=200)(asyncio.sleep)(0)
        await asyncio.sleep(0.21)
        return asyncio.current_task().cancelling()

    assert asyncio.run(main()) == 0


@pytest.mark.parametrize(("exc", "status"), [(TimeoutError, 504), (ConnectionRefusedError, 502)])
def test_only_a_timeout_after_the_deadline_is_the_deadlines(exc, status, caplog):
    @deadline(ms=1)
    def handler():
        with upstream():
            time.sleep(0.002)
            raise exc

    with pytest.raises(SkillError) as caught:
        handler()
    details = caught.value.details
    assert (caught.value.status, "timeout_ms" in details) == (status, status == 504)
    assert details["error_id"] == caplog.records[0].error_id


def test_arguments_reach_the_handler():
    def handler(*args, **kwargs):
        return args, kwargs

    async def async_handler(*args, **kwargs):
        return args, kwargs

    limit = deadline(ms=60_000)
    assert limit(handler)(1, a=2) == ((1,), {"a": 2})
    assert asyncio.run(limit(async_handler)(1, a=2)) == ((1,), {"a": 2})


def test_less_than_a_second_is_still_time():
    assert 0 < deadline(ms=999)(remaining_ms)() <= 999


def test_an_upstreams_504_after_the_deadline_is_the_deadlines():
    @deadline(ms=1)
    def handler():
        with upstream():
            time.sleep(0.002)
            raise parse_error(504, b"")

    with pytest.raises(ExecutionTimeoutError) as caught:
        handler()
    assert caught.value.details["timeout_ms"] == 1


def test_a_cancellation_that_the_handler_ignored_does_not_put_the_deadline_off():
    @deadline(ms=10)
    async def handler():
        asyncio.current_task().cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await hang()
        await asyncio.sleep(5)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(handler())
