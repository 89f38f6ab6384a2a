"""Time limits for handlers."""

import asyncio
import copy
import functools
import inspect
import math
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from types import CoroutineType
from typing import Any, ParamSpec, TypeVar, cast

from .errors import ExecutionTimeoutError, SkillError
from .responder import settle
from .retry import Retry, check_hint, check_idempotent, check_number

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


# Whether the running handler is declared safe to repeat. The outermost declaration decides.


_DEFAULT_HINT = Retry()


def declaration(idempotent: bool, retry: Retry | None) -> Retry | None:
    """Read the arguments of `deadline` or `upstream`. None means that nothing is declared."""
    check_idempotent(idempotent)
    if retry is not None:
        return check_hint(retry)
    return _DEFAULT_HINT if idempotent else None


@dataclass(slots=True)
class _Handler:
    """What all the blocks of one running handler share, in whichever task they are."""

    declared: Retry | None
    running: bool = True

    @property
    def invites(self) -> bool:
        return self.declared is not None and self.declared.max_attempts != 0


_innermost: ContextVar["Block | None"] = ContextVar("skill_errors.declaration", default=None)


class Block:
    """One `deadline` or `upstream` while it runs. Making it enters it."""

    __slots__ = ("_handler", "_is_outermost", "_outer")

    def __init__(self, declared: Retry | None) -> None:
        self._outer = outer = _innermost.get()
        handler = outer._handler if outer else None
        # A task can outlive the handler that started it, and go on to serve other callers.
        # That handler's silence still binds the task, but its invitation does not.
        self._is_outermost = handler is None or (handler.invites and not handler.running)
        self._handler: _Handler = (
            handler if handler and not self._is_outermost else _Handler(declared)
        )
        if declared is not None and declared.max_attempts == 0:
            self._handler.declared = declared  # what this block did stays done when it ends
        _innermost.set(self)

    @staticmethod
    def innermost() -> "Block | None":
        """Give the block that this task entered last."""
        return _innermost.get()

    @property
    def declared(self) -> Retry | None:
        """The declaration that holds for the whole handler."""
        return self._handler.declared

    def leave(self) -> None:
        """End the block. A generator may do so in another context, so no token is reset."""
        if _innermost.get() is self:
            _innermost.set(self._outer)
        if self._is_outermost:
            self._handler.running = False
        self._outer = None

    def decide(self, exc: BaseException) -> BaseException:
        """Bring an error that leaves the block in line with the declaration.

        It may have been made where the declaration is not known, as in a thread pool.
        """
        if not isinstance(exc, SkillError) or exc._origin == "raised":
            return exc
        decided = copy.copy(exc)  # other handlers may be waiting for the same failed task
        if exc._origin == "settled":
            settle(decided, self.declared)
        elif exc._declared != self.declared:
            decided._declared = self.declared
        if vars(decided) == vars(exc):
            return exc
        decided.__cause__ = exc.__cause__
        return decided.with_traceback(exc.__traceback__)


def replace_leaves(
    exc: BaseException, replace: Callable[[BaseException], BaseException]
) -> BaseException:
    """Apply `replace` to an exception, or to each one in a group."""
    if not isinstance(exc, ExceptionGroup):
        return replace(exc)
    parts = tuple(replace_leaves(part, replace) for part in exc.exceptions)
    return exc if parts == exc.exceptions else BaseExceptionGroup(exc.message, parts)


# Cancelling a coroutine when its time is up.


async def run_for(seconds: float, work: Awaitable[R], error: Callable[[], Exception]) -> R:
    """Await `work`. After `seconds`, cancel it, let it unwind, and raise `error()`.

    `asyncio.timeout` will not do. Two cancellations in one turn of the loop reach a task as one,
    and if the other is anyio's, anyio before 4.16 swallows both and the work runs on.
    """
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    others, due, cancelled = task.cancelling(), False, False
    timer: asyncio.Handle

    def cancel(turns_to_wait: int) -> None:
        nonlocal timer, due, cancelled
        due = True
        if task.cancelling() > others and turns_to_wait:
            timer = loop.call_soon(cancel, turns_to_wait - 1)
        else:
            cancelled = task.cancel()

    timer = loop.call_later(seconds, cancel, 2)
    try:
        return await work
    except (asyncio.CancelledError, TimeoutError):
        if due and task.cancelling() - cancelled <= others:  # nobody else wants the task to end
            raise error() from None
        raise
    finally:
        timer.cancel()
        if cancelled:
            task.uncancel()
