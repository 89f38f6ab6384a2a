"""Time limits for handlers."""

import functools
import inspect
import math
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import monotonic
from types import CoroutineType
from typing import Any, ParamSpec, TypeVar, cast

from skill_errors._core.errors import ExecutionTimeoutError
from skill_errors._core.retry import NO_RETRY, Retry, check_idempotent, check_number, complete

P = ParamSpec("P")
R = TypeVar("R")


class _Limit:
    """The deadline of one running call."""

    __slots__ = ("ends", "hint", "ms", "running", "started")

    def __init__(self, ms: float, hint: Retry) -> None:
        self.ms = ms
        self.started = monotonic()
        self.ends = self.started + ms / 1000
        self.hint = hint
        self.running = True
        if outer := _running_limit():
            if outer.ends <= self.ends:
                self.ms, self.started, self.ends = outer.ms, outer.started, outer.ends
            # A retry repeats the outer call too, so that call has the last word.
            if outer.ends == self.ends or outer.hint.max_attempts == 0:
                self.hint = outer.hint

    def error(self) -> ExecutionTimeoutError:
        elapsed_ms = math.ceil((monotonic() - self.started) * 1000)
        error = ExecutionTimeoutError(timeout_ms=self.ms, elapsed_ms=elapsed_ms, retry=self.hint)
        error._origin = "settled"
        return error


_current: ContextVar[_Limit | None] = ContextVar("skill_errors.deadline", default=None)


def _running_limit() -> _Limit | None:
    # A task keeps a copy of its creator's context after the creator has returned.
    limit = _current.get()
    return limit if limit and limit.running else None


def deadline(
    ms: float, *, idempotent: bool = False, retry: Retry | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Give a handler `ms` milliseconds, after which it fails with EXECUTION_TIMEOUT.

    An async handler is cancelled. A sync one cannot be, and calls `check_deadline()` or
    `remaining_ms()`. The error invites a retry only with `idempotent=True` or `retry=`.
    """
    check_number("ms", ms, least=1)
    check_idempotent(idempotent)
    if retry is None:
        retry = Retry() if idempotent else NO_RETRY
    hint = complete(retry, ExecutionTimeoutError.retry)

    def decorate(handler: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
            raise TypeError("deadline cannot limit a generator: a stream's status is already sent")
        call = cast(Callable[..., Any], handler)

        async def limit_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            return await _run_until(_Limit(ms, hint), call(*args, **kwargs))

        def limit_sync(*args: P.args, **kwargs: P.kwargs) -> Any:
            limit = _Limit(ms, hint)
            token = _current.set(limit)
            try:
                result = call(*args, **kwargs)
            finally:
                limit.running = False
                _current.reset(token)
            # Django's async class-based views are plain functions that return a coroutine.
            return _run_until(limit, result) if type(result) is CoroutineType else result

        wrapper = limit_async if inspect.iscoroutinefunction(handler) else limit_sync
        return cast(Callable[P, R], functools.wraps(handler)(wrapper))

    return decorate


async def _run_until(limit: _Limit, work: Awaitable[R]) -> R:
    import asyncio  # a WSGI application need not load it

    timer = asyncio.timeout(limit.ends - monotonic())
    limit.running = True
    token = _current.set(limit)
    try:
        async with timer:
            return await work
    except TimeoutError:
        if timer.expired():
            raise limit.error() from None
        raise
    finally:
        limit.running = False
        _current.reset(token)


def remaining_ms() -> int:
    """Give the time left, for a client's timeout. Never 0: then it raises the deadline's error."""
    limit = _current.get()
    if limit is None:
        raise RuntimeError(
            "there is no deadline here: decorate the handler with @deadline(ms=...), "
            "and start threads with asyncio.to_thread, which carries the deadline along"
        )
    seconds = limit.ends - monotonic()
    if seconds <= 0:
        raise limit.error()
    return math.ceil(seconds * 1000)


def check_deadline() -> None:
    """Raise the deadline's error if the time is up."""
    remaining_ms()


def deadline_ends() -> float:
    """Give the monotonic time at which the running handler must stop."""
    limit = _running_limit()
    return limit.ends if limit else math.inf


def expired_deadline() -> ExecutionTimeoutError | None:
    """Give the error of the running handler's deadline, if its time is up."""
    limit = _running_limit()
    return limit.error() if limit and limit.ends <= monotonic() else None
