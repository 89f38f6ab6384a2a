"""Calls from a provider to the services that it depends on."""

import copy
from types import TracebackType

from skill_errors._core.deadline import Block, declaration, expired_deadline, replace_leaves
from skill_errors._core.errors import SkillError
from skill_errors._core.responder import is_outage, relay
from skill_errors._core.retry import Retry, limit_repeat, repeat_of

from .exceptions import classify, held_exceptions


class upstream:  # noqa: N801 - named as contextlib names its managers
    """Turn the failure of another service, inside a `with` block, into our own 502 or 504.

    The failure is logged under an `error_id`, and nothing of the service's URL or text is sent.
    Its other refusals, such as a 401, are our own bug, and so a crash.

    Args:
        idempotent: Declares the whole handler safe to repeat, so that the error invites a retry.
            Where `deadline` and `upstream` are nested, the outermost decides.
        retry: Declares the same, with a hint of your own. `Retry(max_attempts=0)` forbids a
            retry instead, at any depth.

    Raises:
        ExecutionTimeoutError: The service timed out.
        EndpointUnreachableError: The service could not be reached, was busy, or failed.
    """

    __slots__ = ("_blocks", "_declared")

    def __init__(self, *, idempotent: bool = False, retry: Retry | None = None) -> None:
        self._declared = declaration(idempotent, retry)
        self._blocks: list[Block] = []  # several tasks may be inside one instance

    def __enter__(self) -> None:
        self._blocks.append(Block(self._declared))

    def __exit__(
        self, kind: object, exc: BaseException | None, traceback: TracebackType | None
    ) -> None:
        block = Block.innermost()
        if block is None or block not in self._blocks:  # a generator, resumed in another thread
            block = self._blocks[-1]
        self._blocks.remove(block)
        block.leave()
        if exc is not None:
            ours = replace_leaves(exc, lambda leaf: block.decide(_for_our_caller(leaf, block)))
            if ours is not exc:
                raise ours from exc


def _for_our_caller(exc: BaseException, block: Block) -> BaseException:
    received = _error_behind(exc)
    if received is None:
        return exc
    if received._origin == "settled":
        return exc if received is exc else copy.copy(received)
    if is_outage(received):
        error = relay(received, block.declared)
        # A client that was given remaining_ms() has only noticed our own deadline for us.
        if (error.status == 504 or _timed_out(exc)) and (late := expired_deadline()):
            late.details["error_id"] = error.details["error_id"]
            limit_repeat(late, repeat_of(error))
            return late
        return error
    if received is exc and received._origin == "raised":
        received = copy.copy(received)  # the instance may be shared with other requests
        received._origin = "received"
        return received
    return exc


def _error_behind(exc: BaseException | None) -> SkillError | None:
    """Find the failure that `exc` is, or that it was explicitly raised `from`."""
    seen = set()
    while isinstance(exc, Exception) and id(exc) not in seen:
        seen.add(id(exc))
        if error := exc if isinstance(exc, SkillError) else classify(exc):
            return error
        exc = exc.__cause__
    return None


def _timed_out(exc: BaseException) -> bool:
    return any("Timeout" in type(held).__name__ for held in held_exceptions(exc))
