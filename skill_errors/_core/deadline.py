"""Time limits for views, and what they declare about retries."""

import functools
import inspect
import math
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from time import monotonic
from types import CoroutineType, SimpleNamespace
from typing import Any, ParamSpec, TypeVar, cast

from . import marks
from .decision import apply_ban
from .errors import ExecutionTimeoutError, SkillError
from .introspection import raise_instead
from .levels import Level, set_level
from .marks import Declarations
from .retry import Retry, check_hint, check_idempotent, check_number

P = ParamSpec("P")
R = TypeVar("R")

# Attributes of a decorated function, which `functools.wraps` copies to the decorators above it.
_KEY = "_skill_errors_deadline"  # identifies its deadline
_BANS = "_skill_errors_bans"  # is set if it forbids a retry


class _Limit:
    """The deadline of one call. It is in force inside a `with` block."""

    __slots__ = ("_token", "declarations", "ends", "ms", "running", "shared", "started")

    def __init__(self, ms: float, key: object, hint: Retry | None) -> None:
        outer = _running_limit()
        self.ms, self.started = ms, monotonic()
        self.ends = self.started + ms / 1000
        if outer and outer.ends <= self.ends:
            self.ms, self.started, self.ends = outer.ms, outer.started, outer.ends
        # Nested deadlines share this, so that a ban in any of them binds those around it.
        self.shared: SimpleNamespace = outer.shared if outer else SimpleNamespace(is_banned=False)
        self.declarations: Declarations = {}
        if hint and hint.max_attempts == 0:
            self.shared.is_banned = True
        elif hint and (outer is None or outer.declarations):  # counts only if any outer one does
            self.declarations = {**outer.declarations, key: hint} if outer else {key: hint}

    def __enter__(self) -> None:
        self.running = True
        self._token = _current.set(self)

    def __exit__(self, kind: object, exc: BaseException | None, traceback: object) -> None:
        self.running = False
        _current.reset(self._token)
        if isinstance(exc, Exception):
            marks.set_declarations(exc, self.declarations)
            if self.shared.is_banned:
                raise_instead(exc, apply_ban, exc.__cause__)

    def error(self) -> SkillError:
        elapsed_ms = math.ceil((monotonic() - self.started) * 1000)
        error = ExecutionTimeoutError(timeout_ms=self.ms, elapsed_ms=elapsed_ms)
        marks.set_from_library(error)
        set_level(error, Level.NEVER if self.shared.is_banned else Level.IF_IDEMPOTENT)
        return error


_current: ContextVar[_Limit | None] = ContextVar("skill_errors.deadline", default=None)


def _running_limit() -> _Limit | None:
    # A task keeps a copy of its creator's context after the creator has returned.
    limit = _current.get()
    return limit if limit and limit.running else None


def deadline(
    ms: float, *, idempotent: bool = False, retry: Retry | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a decorator that makes a function raise `ExecutionTimeoutError` after a time limit.

    An async function is cancelled. A sync one cannot be, so it must call `check_deadline()` or
    `remaining_ms()`. Of nested deadlines, the earlier one holds.

    Args:
        ms: The limit, in milliseconds.
        idempotent: Says that the view is safe to repeat. Its timeout, and the failure of a service
            that it calls, then tell the caller to retry. This counts only on the view that the
            router chose, and only if any deadline further out says the same. Decorators above
            this one must use `functools.wraps`.
        retry: Says the same, with a wait and a count of your own.

            `Retry(max_attempts=0)` does the opposite: no failure of this function may be retried.
            On a view, that also covers its stream, decorators, dependencies, hooks and middleware,
            except for a 429 that comes before the view runs. On a helper, it also covers the later
            failures of the deadlines around it. A thread sees those deadlines only if the context
            was copied, as `asyncio.to_thread` does.

    Raises:
        TypeError, ValueError: An argument is wrong, or the function is a generator.
    """
    check_number("ms", ms, least=1)
    check_idempotent(idempotent)
    hint = None if retry is None else check_hint(retry)
    if idempotent and hint is None:
        hint = Retry()  # invites a retry, and leaves the numbers to the error
    key = object()

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("deadline cannot limit a generator: put it on a view that returns one")
        call = cast(Callable[..., Any], function)

        async def limit_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            return await _run_until(_Limit(ms, key, hint), call(*args, **kwargs))

        def limit_sync(*args: P.args, **kwargs: P.kwargs) -> Any:
            limit = _Limit(ms, key, hint)
            with limit:
                result = call(*args, **kwargs)
            # Django's async class-based views are plain functions that return a coroutine.
            return _run_until(limit, result) if type(result) is CoroutineType else result

        wrapper = limit_async if inspect.iscoroutinefunction(function) else limit_sync
        setattr(functools.update_wrapper(wrapper, function), _KEY, key)
        if hint and hint.max_attempts == 0:
            setattr(wrapper, _BANS, True)
        return cast(Callable[P, R], wrapper)

    return decorate


async def _run_until(limit: _Limit, work: Awaitable[R]) -> R:
    """Await `work`. When the time is up, cancel it, let it unwind, and raise the limit's error.

    `asyncio.timeout` will not do. If our cancellation and anyio's arrive in the same turn of the
    loop, anyio before 4.16 swallows both and the work runs on. So if another cancellation is
    pending when the time is up, we put ours off for up to two turns.
    """
    import asyncio  # a WSGI application need not load it

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    others, due, cancelled = task.cancelling(), False, False
    timer: asyncio.Handle

    # It is passed to itself as `again`, because closing over its own name would make a cycle.
    def cancel(again: Any, turns_to_wait: int) -> None:
        nonlocal timer, due, cancelled
        due = True
        if task.cancelling() > others and turns_to_wait:
            timer = loop.call_soon(again, again, turns_to_wait - 1)
        else:
            cancelled = task.cancel()

    timer = loop.call_later(limit.ends - monotonic(), cancel, cancel, 2)
    with limit:
        try:
            return await work
        except (asyncio.CancelledError, TimeoutError):
            if due and task.cancelling() - cancelled <= others:  # nobody else is ending the task
                raise limit.error() from None
            raise
        finally:
            timer.cancel()
            if cancelled:
                task.uncancel()


def remaining_ms() -> int:
    """Return the milliseconds left, for a client's timeout.

    It is never 0, which some clients read as "no timeout". A task that outlives its view keeps
    that view's deadline.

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
    """Raise if the time is up. A sync function calls this between its steps.

    Raises:
        ExecutionTimeoutError: The time is up.
        RuntimeError: No `deadline` is in force.
    """
    remaining_ms()


def deadline_ends() -> float:
    """Return the monotonic time at which the running deadline ends, or infinity."""
    limit = _running_limit()
    return limit.ends if limit else math.inf


def expired_deadline() -> SkillError | None:
    """Return the running deadline's error, if its time is up."""
    limit = _running_limit()
    return limit.error() if limit and limit.ends <= monotonic() else None


def ban_retries() -> None:
    """Forbid a retry of whatever leaves the running deadlines from now on."""
    if limit := _running_limit():
        limit.shared.is_banned = True


def retries_are_banned() -> bool:
    """Return whether a running deadline forbids a retry."""
    limit = _running_limit()
    return bool(limit and limit.shared.is_banned)


def any_bans(views: Iterable[object]) -> bool:
    """Return whether one of `views` is decorated with a deadline that forbids a retry."""
    return any(hasattr(view, _BANS) for view in views)


def hint_of_view(views: Iterable[object], exited: Declarations) -> Retry | None:
    """Return the hint of the view's deadline, if it is declared and the failure came from it.

    `exited` has the declared deadlines that the exception passed through. A running one counts
    too, because DRF makes its response inside any deadline that decorates the whole view.
    """
    limit = _running_limit()
    declarations = {**limit.declarations, **exited} if limit else exited
    keys = (getattr(view, _KEY, None) for view in views)
    return next((declarations[key] for key in keys if key in declarations), None)
