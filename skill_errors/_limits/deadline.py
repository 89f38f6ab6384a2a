"""Time limits for handlers."""

import functools
import inspect
import math
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import monotonic
from types import CoroutineType
from typing import Any, ParamSpec, TypeVar, cast

from skill_errors._core.errors import ExecutionTimeoutError, SkillError
from skill_errors._core.relay import settle
from skill_errors._core.retry import Retry, check_number

from .declaration import Block, declaration, replace_leaves

P = ParamSpec("P")
R = TypeVar("R")


class _Limit:
    """The deadline of one call. It is in force inside a `with` block."""

    __slots__ = ("_block", "_declared", "_token", "ends", "ms", "running", "started")

    def __init__(self, ms: float, declared: Retry | None) -> None:
        self._declared = declared
        self.ms = ms
        self.started = monotonic()
        self.ends = self.started + ms / 1000
        if (outer := _running_limit()) and outer.ends <= self.ends:
            self.ms, self.started, self.ends = outer.ms, outer.started, outer.ends

    def __enter__(self) -> None:
        self.running = True
        self._token = _current.set(self)
        self._block = Block(self._declared)

    def __exit__(self, kind: object, exc: BaseException | None, traceback: object) -> None:
        self.running = False
        self._block.leave()
        _current.reset(self._token)
        if exc is not None and (decided := replace_leaves(exc, self._block.decide)) is not exc:
            raise decided from exc.__cause__

    def error(self) -> SkillError:
        elapsed_ms = math.ceil((monotonic() - self.started) * 1000)
        error = ExecutionTimeoutError(timeout_ms=self.ms, elapsed_ms=elapsed_ms)
        return settle(error, self._block.declared)


_current: ContextVar[_Limit | None] = ContextVar("skill_errors.deadline", default=None)


def _running_limit() -> _Limit | None:
    # A task keeps a copy of its creator's context after the creator has returned.
    limit = _current.get()
    return limit if limit and limit.running else None


def deadline(
    ms: float, *, idempotent: bool = False, retry: Retry | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Give a handler a time limit, after which it raises `ExecutionTimeoutError`.

    An async handler is cancelled. A sync one cannot be, so it must call `check_deadline()` or
    `remaining_ms()`. Of nested deadlines, the earlier one holds.

    Args:
        ms: The limit, in milliseconds.
        idempotent: Declares the whole handler safe to repeat, so that its timeout and its
            upstreams' failures invite a retry. Where `deadline` and `upstream` are nested, the
            outermost decides.
        retry: Declares the same, with a hint of your own. `Retry(max_attempts=0)` forbids a
            retry instead, at any depth.

    Raises:
        TypeError, ValueError: An argument is wrong, or the handler is a generator.
    """
    check_number("ms", ms, least=1)
    declared = declaration(idempotent, retry)

    def decorate(handler: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
            raise TypeError("deadline cannot limit a generator: a stream's status is already sent")
        call = cast(Callable[..., Any], handler)

        async def limit_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            return await _run_until(_Limit(ms, declared), call(*args, **kwargs))

        def limit_sync(*args: P.args, **kwargs: P.kwargs) -> Any:
            limit = _Limit(ms, declared)
            with limit:
                result = call(*args, **kwargs)
            # Django's async class-based views are plain functions that return a coroutine.
            return _run_until(limit, result) if type(result) is CoroutineType else result

        wrapper = limit_async if inspect.iscoroutinefunction(handler) else limit_sync
        return cast(Callable[P, R], functools.wraps(handler)(wrapper))

    return decorate


async def _run_until(limit: _Limit, work: Awaitable[R]) -> R:
    from .timer import run_for  # a WSGI application need not load asyncio

    with limit:
        return await run_for(limit.ends - monotonic(), work, limit.error)


def remaining_ms() -> int:
    """Give the milliseconds left, for a client's timeout.

    It is never 0, which some clients read as "no timeout".

    Raises:
        ExecutionTimeoutError: The time is up.
        RuntimeError: No `deadline` is in force.
    """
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
    """Stop a sync handler whose time is up.

    Raises:
        ExecutionTimeoutError: The time is up.
        RuntimeError: No `deadline` is in force.
    """
    remaining_ms()


def deadline_ends() -> float:
    """Give the monotonic time at which the running handler must stop."""
    limit = _running_limit()
    return limit.ends if limit else math.inf


def expired_deadline() -> SkillError | None:
    """Give the error of the running handler's deadline, if its time is up."""
    limit = _running_limit()
    return limit.error() if limit and limit.ends <= monotonic() else None
