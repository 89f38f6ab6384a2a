"""Repeating a call as the protocol allows."""

import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import TypeVar

from skill_errors._clients.failures import classify
from skill_errors._clients.responses import aread_error, read_error, status_of
from skill_errors._core.errors import SkillError, may_retry
from skill_errors._core.retry import Retry, check_idempotent, check_number, retry_after_ms
from skill_errors._limits.deadline import deadline_ends

Response = TypeVar("Response")


@dataclass(frozen=True, kw_only=True, slots=True)
class RetryPolicy:
    """When and how often a consumer repeats a failed call.

    A call that may have run is repeated only if the provider says so, or with `idempotent=True`.
    `on_retry(error, n, delay_ms)` runs before each wait.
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
        if self.on_retry and (not callable(self.on_retry) or iscoroutinefunction(self.on_retry)):
            raise TypeError("on_retry must be a sync function of (error, n, delay_ms)")

    def delay_ms(
        self, error: SkillError, n: int, *, left_ms: float = math.inf, chance: float = 0
    ) -> float | None:
        """Give the wait before retry number `n`, or None to give up.

        `left_ms` is the time to the deadline. `chance`, from 0 to 1, picks the jitter.
        """
        hint = error.retry or Retry()
        attempts = self.max_retries if hint.max_attempts is None else hint.max_attempts
        if n > min(attempts, self.max_retries) or not may_retry(error, idempotent=self.idempotent):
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
        """Return the first response below 400 from `send()`, or raise the last `SkillError`."""
        started, n = time.monotonic(), 0
        while True:
            try:
                response = send()
            except Exception as exc:
                if (error := _error_in(exc)) is None:
                    raise
            else:
                if status_of(response) < 400:
                    return response
                error = read_error(response)
            n += 1
            time.sleep(self._pause(error, n, started))

    async def acall(self, send: Callable[[], Awaitable[Response]]) -> Response:
        """Do as `call` does, with an async client."""
        import asyncio  # a sync program need not load it

        started, n = time.monotonic(), 0
        while True:
            try:
                response = await send()
            except Exception as exc:
                if (error := _error_in(exc)) is None:
                    raise
            else:
                if status_of(response) < 400:
                    return response
                error = await aread_error(response)
            n += 1
            await asyncio.sleep(self._pause(error, n, started))

    def _pause(self, error: SkillError, n: int, started: float) -> float:
        """Give the seconds to sleep before retry number `n`, or raise `error`."""
        ends = deadline_ends()
        if self.deadline_ms is not None:
            ends = min(ends, started + self.deadline_ms / 1000)
        left_ms = (ends - time.monotonic()) * 1000
        delay = self.delay_ms(error, n, left_ms=left_ms, chance=random.random())
        if delay is None:
            raise error
        if self.on_retry:
            self.on_retry(error, n, delay)
            if time.monotonic() + delay / 1000 >= ends:  # the callback used the time up
                raise error
        return delay / 1000


def _error_in(exc: Exception) -> SkillError | None:
    if isinstance(exc, SkillError):
        # What deadline or upstream raised is meant for our own caller.
        return None if exc._origin == "settled" else exc
    return classify(exc)
