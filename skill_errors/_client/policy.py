"""Repeating a call as the protocol allows."""

import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from skill_errors._core.deadline import deadline_ends
from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import frames_of
from skill_errors._core.options import read_callback
from skill_errors._core.retry import (
    Repeat,
    Retry,
    check_idempotent,
    check_number,
    limit_repeat,
    repeat_of,
    retry_after_ms,
)

from .exceptions import classify
from .resending import may_have_run_before_raising, rewind, status_of
from .responses import aread_error, read_error

Response = TypeVar("Response")


@dataclass(frozen=True, kw_only=True, slots=True)
class RetryPolicy:
    """When and how often a consumer repeats a failed call.

    A call that may have run is repeated only if the provider invites that, or with `idempotent`.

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
        """Give the wait before a retry, or None to give up. It is for a loop of your own.

        Args:
            error: The last failure.
            n: The number of the retry, from 1.
            left_ms: The time to your deadline.
            chance: A number from 0 to 1, which picks the jitter.
        """
        hint = error.retry or Retry()
        needed = Repeat.IF_IDEMPOTENT if self.idempotent else Repeat.YES
        # A withheld hint has 0 attempts, which leaves the number to us.
        if repeat_of(error) < needed or n > min(hint.max_attempts or math.inf, self.max_retries):
            return None
        first, least = hint.suggested_delay_ms, retry_after_ms(error.headers) or 0
        if first is not None and least == math.ceil(first / 1000) * 1000:
            least = 0  # the header is just the hint, rounded up to whole seconds
        if max(first or 0, least) > self.max_delay_ms:
            return None
        # A hint of 0 would never grow.
        first = self.initial_delay_ms if first is None else max(first, 1)
        delay = max(min(first * 2.0 ** min(n - 1, 64), self.max_delay_ms), least)
        jittered = min(delay * (1 + self.jitter * chance), self.max_delay_ms)
        return next((wait for wait in (jittered, delay) if wait < left_ms), None)

    def call(self, send: Callable[[], Response]) -> Response:
        """Call `send()` until it gives a response below 400, and return that.

        Args:
            send: Makes one request with httpx, httpx2, requests or urllib. It should open any
                file that it sends, so that each attempt reads from the start.

        Raises:
            SkillError: The last failure, once it may not be retried.
        """
        started, n = time.monotonic(), 0
        while True:
            try:
                response = send()
            except Exception as exc:
                if (error := _error_in(exc)) is None:
                    raise
                outcome: object = exc
            else:
                if status_of(response) < 400:
                    return response
                error, outcome = read_error(response), response
            n += 1
            time.sleep(self._pause(error, outcome, n, started))

    async def acall(self, send: Callable[[], Awaitable[Response]]) -> Response:
        """Do as `call` does, with httpx, httpx2 or aiohttp."""
        import asyncio  # a sync program need not load it

        started, n = time.monotonic(), 0
        while True:
            try:
                response = await send()
            except Exception as exc:
                if (error := _error_in(exc)) is None:
                    raise
                outcome: object = exc
            else:
                if status_of(response) < 400:
                    return response
                error, outcome = await aread_error(response), response
            n += 1
            await asyncio.sleep(self._pause(error, outcome, n, started))

    def _pause(self, error: SkillError, outcome: object, n: int, started: float) -> float:
        """Give the seconds to sleep before retry number `n`, or raise `error`."""
        ends = deadline_ends()
        if self.deadline_ms is not None:
            ends = min(ends, started + self.deadline_ms / 1000)
        left_ms = (ends - time.monotonic()) * 1000
        delay = self.delay_ms(error, n, left_ms=left_ms, chance=random.random())
        if delay is None or not rewind(outcome):
            raise error
        if self.on_retry is not None:
            self.on_retry(error, n, delay)
            if time.monotonic() + delay / 1000 >= ends:  # the callback used the time up
                raise error
        return delay / 1000


def _error_in(exc: Exception) -> SkillError | None:
    if not isinstance(exc, SkillError):
        return classify(exc)
    if exc._origin == "settled":  # deadline or upstream made it for our own caller
        return None
    # If an inner policy gave up, as on a poll, the function has made more than one request.
    nested = any(f.f_code is RetryPolicy._pause.__code__ for f in frames_of(exc))
    if nested or may_have_run_before_raising(exc):  # the latter, if a response hook raised it
        limit_repeat(exc, Repeat.IF_IDEMPOTENT)
    return exc
