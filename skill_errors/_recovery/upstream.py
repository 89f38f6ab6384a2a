"""Calls from a provider to the services that it depends on."""

import copy
from types import TracebackType

from skill_errors._core.errors import SkillError
from skill_errors._core.mapping import relay

from .failures import classify


class upstream:  # noqa: N801 - named as contextlib names its managers
    """Turn an upstream's failure inside the block into our own 502 or 504.

    Nothing of the upstream's URL or text is sent. If the call may have run, the error invites a
    retry only with `idempotent=True`. Any other failure of the upstream is our bug: a crash.
    """

    __slots__ = ("_idempotent",)

    def __init__(self, *, idempotent: bool = False) -> None:
        self._idempotent = idempotent

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, exc: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if exc is not None and (ours := self._ours(exc)) is not exc:
            raise ours from exc

    def _ours(self, exc: BaseException) -> BaseException:
        if isinstance(exc, ExceptionGroup):
            parts = tuple(self._ours(part) for part in exc.exceptions)
            return exc if parts == exc.exceptions else BaseExceptionGroup(exc.message, parts)
        received = exc if isinstance(exc, SkillError) else classify(exc)
        if received is None or received._origin == "settled":
            return exc
        if relayed := relay(received, idempotent=self._idempotent):
            return relayed
        if received._origin == "received":
            return exc
        received = copy.copy(received)  # the instance may be shared with other requests
        received._origin = "received"
        return received
