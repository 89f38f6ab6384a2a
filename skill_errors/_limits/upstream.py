"""Calls from a provider to the services that it depends on."""

import copy
from types import TracebackType

from skill_errors._clients.failures import classify
from skill_errors._core.errors import ExecutionTimeoutError, SkillError
from skill_errors._core.mapping import relay
from skill_errors._core.retry import NO_RETRY, Retry, check_idempotent, complete

from .deadline import expired_deadline


class upstream:  # noqa: N801 - named as contextlib names its managers
    """Turn an upstream's failure inside the block into our own 502 or 504.

    Nothing of the upstream's URL or text is sent. If the call may have run, the error invites a
    retry only with `idempotent=True`. Any other failure of the upstream is our bug: a crash.

    A retry repeats the whole handler. If that has done work which must not be repeated, pass
    `retry=Retry(max_attempts=0)`: `retry` replaces the hint.
    """

    __slots__ = ("_idempotent", "_retry")

    def __init__(self, *, idempotent: bool = False, retry: Retry | None = None) -> None:
        check_idempotent(idempotent)
        if not (retry is None or isinstance(retry, Retry)):
            raise TypeError(f"retry must be a Retry, not {type(retry).__name__}")
        self._idempotent = idempotent
        self._retry = retry

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, exc: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if exc is not None and (ours := self._ours(exc, self._retry)) is not exc:
            raise ours from exc

    def _ours(self, exc: BaseException, hint: Retry | None) -> BaseException:
        if isinstance(exc, ExceptionGroup):
            if hint is None and not self._idempotent:
                hint = NO_RETRY  # the group's other calls may have run
            parts = tuple(self._ours(part, hint) for part in exc.exceptions)
            return exc if parts == exc.exceptions else BaseExceptionGroup(exc.message, parts)
        received = exc if isinstance(exc, SkillError) else classify(exc)
        if received is None or received._origin == "settled":
            return exc
        # A client that was given remaining_ms() has only noticed our own deadline for us.
        if isinstance(received, ExecutionTimeoutError) and (late := expired_deadline()):
            return late
        if relayed := relay(received, idempotent=self._idempotent):
            if hint is not None:
                relayed.retry = complete(hint, relayed.retry)
            return relayed
        if received._origin == "received":
            return exc
        received = copy.copy(received)  # the instance may be shared with other requests
        received._origin = "received"
        return received
