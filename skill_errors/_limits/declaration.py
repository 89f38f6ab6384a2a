"""Whether the running handler is declared safe to repeat. The outermost declaration decides."""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from skill_errors._core.errors import SkillError
from skill_errors._core.relay import settle
from skill_errors._core.retry import Retry, check_hint, check_idempotent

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


_current: ContextVar["Block | None"] = ContextVar("skill_errors.declaration", default=None)


class Block:
    """One `deadline` or `upstream` while it runs. Making it enters it."""

    __slots__ = ("_handler", "_is_outermost", "_outer")

    def __init__(self, declared: Retry | None) -> None:
        self._outer = outer = _current.get()
        handler = outer._handler if outer else None
        # A task can outlive the handler that started it, and go on to serve other callers.
        # That handler's silence still binds the task, but its invitation does not.
        self._is_outermost = handler is None or (handler.invites and not handler.running)
        self._handler: _Handler = (
            handler if handler and not self._is_outermost else _Handler(declared)
        )
        if declared is not None and declared.max_attempts == 0:
            self._handler.declared = declared  # what this block did stays done when it ends
        _current.set(self)

    @staticmethod
    def innermost() -> "Block | None":
        """Give the block that this task entered last."""
        return _current.get()

    @property
    def declared(self) -> Retry | None:
        """The declaration that holds for the whole handler."""
        return self._handler.declared

    def leave(self) -> None:
        """End the block. A generator may do so in another context, so no token is reset."""
        if _current.get() is self:
            _current.set(self._outer)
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
