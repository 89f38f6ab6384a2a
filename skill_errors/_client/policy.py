"""Repeating a call as the protocol allows."""

import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from skill_errors._core import marks
from skill_errors._core.deadline import deadline_ends
from skill_errors._core.decision import lower
from skill_errors._core.errors import SkillError
from skill_errors._core.levels import Level, level_of, withhold
from skill_errors._core.options import read_callback
from skill_errors._core.retry import (
    Retry,
    check_idempotent,
    check_number,
    retry_after_ms,
    whole_seconds,
)

from .exceptions import classify, may_have_run
from .resending import may_have_run_before_raising, rewind, status_of
from .responses import aread_error, read_error

Response = TypeVar("Response")

_GAVE_UP = "_skill_errors_gave_up"  # marks an error that a policy has raised


@dataclass(frozen=True, kw_only=True, slots=True)
class RetryPolicy:
    """When and how often a consumer repeats a failed call.

    A call that may have run is repeated only if the provider allows that, or with `idempotent`.

    Args:
        initial_delay_ms: The first wait, where the provider suggests none. Each wait doubles.
        max_retries: The most retries after the first call. A hint can lower it.
        max_delay_ms: Waits stop growing here. If the server's first wait is longer, we give up.
        deadline_ms: No wait may end later than this after the first call began.
        jitter: Each wait grows by a random share of up to this much.
        idempotent: Says that running the call twice does no harm.
        on_retry: `on_retry(error, n, delay_ms)`, a sync function, runs before each wait.

    Raises:
        TypeError, ValueError: An argument is wrong.
    """

    initial_delay_ms: float = 1000
    max_retries: int = 5
    max_delay_ms: float = 60_000
    deadline_ms: float | None = None
    jitter: float = 0.25
    idempotent: bool = False
    on_retry: Callable[[SkillError, int, float], object] | None = None

    def __post_init__(self) -> None:
        check_number("initial_delay_ms", self.initial_delay_ms)
        check_number("max_retries", self.max_retries, whole=True)
        check_number("max_delay_ms", self.max_delay_ms)
        check_number("jitter", self.jitter)
        if self.deadline_ms is not None:
            check_number("deadline_ms", self.deadline_ms)
        check_idempotent(self.idempotent)
        read_callback("on_retry", self.on_retry, "error, n, delay_ms")

    def delay_ms(
        self, error: SkillError, n: int, *, left_ms: float = math.inf, chance: float = 0
    ) -> float | None:
        """Return the wait before a retry, or None to give up. Use it in a loop of your own.

        Args:
            error: The last failure.
            n: The number of the retry, from 1.
            left_ms: The time to your deadline.
            chance: A number from 0 to 1, which picks the jitter.
        """
        error = lower(error)
        hint = error.retry or Retry()
        needed = Level.IF_IDEMPOTENT if self.idempotent else Level.ALWAYS
        # A withheld hint has 0 attempts, which leaves the number to us.
        most = min(hint.max_attempts or math.inf, self.max_retries)
        if level_of(error) < needed or n > most:
            return None
        first, least = hint.suggested_delay_ms, retry_after_ms(error.headers) or 0
        if first is not None and least == whole_seconds(hint) * 1000:
            least = 0  # the header is just the hint, rounded up to whole seconds
        if max(first or 0, least) > self.max_delay_ms:
            return None
        # A hint of 0 would never grow.
        first = self.initial_delay_ms if first is None else max(first, 1)
        delay = max(min(first * 2.0 ** min(n - 1, 64), self.max_delay_ms), least)
        jittered = min(delay * (1 + self.jitter * chance), self.max_delay_ms)
        return next((wait for wait in (jittered, delay) if wait < left_ms), None)

    def call(self, send: Callable[[], Response]) -> Response:
        """Call `send()` until it returns a response below 400, and return that.

        Args:
            send: Makes one request with httpx, httpx2, requests or urllib. It should open any
                file that it sends. Otherwise, with httpx and requests, a file that is the whole
                body is rewound and an iterator ends the retries. A file in requests' `files=`, or
                one given to aiohttp or urllib, cannot be seen, and would be sent empty.

        Raises:
            SkillError: The last failure, once it may not be retried. It is no more retryable than
                any earlier one.
        """
        attempts = _Attempts(self)
        while True:
            try:
                response = send()
            except Exception as exc:
                seconds = attempts.wait_or_raise(_error_in(exc), exc)
            else:
                if status_of(response) < 400:
                    return response
                seconds = attempts.wait_or_raise(read_error(response), response)
            time.sleep(seconds)

    async def acall(self, send: Callable[[], Awaitable[Response]]) -> Response:
        """Await `send()` until it returns a response below 400, with httpx, httpx2 or aiohttp."""
        import asyncio  # a sync program need not load it

        attempts = _Attempts(self)
        while True:
            try:
                response = await send()
            except Exception as exc:
                seconds = attempts.wait_or_raise(_error_in(exc), exc)
            else:
                if status_of(response) < 400:
                    return response
                seconds = attempts.wait_or_raise(await aread_error(response), response)
            await asyncio.sleep(seconds)


class _Attempts:
    """The attempts that a policy has made for one call."""

    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._started = time.monotonic()
        self._failed = 0
        self._may_have_run = False

    def wait_or_raise(self, error: SkillError | None, outcome: object) -> float:
        """Return the seconds to sleep before the next attempt, or raise `error`.

        `outcome` is the call's response or exception. Without an `error`, the exception that
        the caller is handling is raised again.
        """
        if error is None:
            raise
        self._failed += 1
        if (seconds := self._wait(error, outcome)) is not None:
            self._may_have_run |= not error.retryable
            return seconds
        if self._may_have_run:  # the last failure does not undo what an earlier attempt did
            withhold(error)
        vars(error)[_GAVE_UP] = True
        try:
            raise error
        finally:
            del error, outcome  # the traceback holds this frame, and would make a cycle

    def _wait(self, error: SkillError, outcome: object) -> float | None:
        policy, ends = self._policy, deadline_ends()
        if policy.deadline_ms is not None:
            ends = min(ends, self._started + policy.deadline_ms / 1000)
        left_ms = (ends - time.monotonic()) * 1000
        delay = policy.delay_ms(error, self._failed, left_ms=left_ms, chance=random.random())
        if delay is None or not rewind(outcome):
            return None
        if policy.on_retry is not None:
            policy.on_retry(error, self._failed, delay)
        is_in_time = time.monotonic() + delay / 1000 < ends  # the callback may have used it up
        return delay / 1000 if is_in_time else None


def _error_in(exc: Exception) -> SkillError | None:
    """Return the error for what `send` raised, or None if the policy must not handle it."""
    if not isinstance(exc, SkillError):
        if (error := classify(exc)) and may_have_run(exc):
            withhold(error)
        return error
    if marks.is_from_library(exc):  # deadline or upstream made it for our own caller
        return None
    # If an inner policy gave up, as on a poll, the function has made more than one request.
    if _GAVE_UP in vars(exc) or may_have_run_before_raising(exc):  # a response hook may raise it
        withhold(exc)
    return exc
