"""How an error survives pickle and Celery, and how the pickles of earlier releases are read.

Celery rebuilds an exception as `type(error)(*error.args)`, and has no hook for that. So `args` ends
with a dict of the error's attributes, and every constructor takes that dict back. Without it,
"do not retry" would turn back into the class's default hint.
"""

from functools import wraps
from typing import Any

from . import marks
from .decision import decide
from .encoding import plain
from .headers import pairs
from .levels import HintedError, Level, level_of, level_without_hint, set_level
from .retry import FINAL_CODES, RETRYABLE_CODES, Retry

_STATE = "skill_error"  # the one key of the dict at the end of `args`
_PICKLE_FORMAT = 3  # format 1, of release 0.1.0, has no number in it


class StorableError(HintedError):
    """The part of `SkillError` that stores and restores it."""

    message: str

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls) and not is_from_this_package(cls):
            cls.__init__ = _taking_state(cls.__init__)  # type: ignore[method-assign]

    @property
    def args(self) -> tuple[Any, ...]:
        """The message, and then a dict of the error's other attributes if it has any.

        A subclass with its own `__init__` keeps its own arguments, and gets the dict only to
        preserve a `max_attempts` of 0.
        """
        state = self._state()
        if is_from_this_package(type(self).__init__):
            given = (self.message,)
            needs_state = state.get("details") or state.keys() - {"message", "details"}
        else:
            given = super().args
            needs_state = state.get("retry") and state["retry"].max_attempts == 0
        return (*given, {_STATE: plain(state)}) if needs_state else given

    @args.setter
    def args(self, args: tuple[Any, ...]) -> None:
        BaseException.__init__(self, *args)

    def _restore(self, *stored: Any) -> None:
        """Take back the attributes from the dict at the end of `args`."""
        if len(stored) != 1 or not _holds_state(stored[0]):
            raise TypeError(f"{type(self).__name__} takes only its message by position")
        state = stored[0][_STATE]
        vars(self).update(state)
        self.headers = pairs(self.headers)
        if state.get("retry"):
            self.retry = Retry(**state["retry"])

    def _state(self) -> dict[str, Any]:
        # The exceptions behind an error are not stored, so their effect on its hint is.
        return marks.lasting_attributes(decide(self))

    def _for_pickle(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the class and arguments from which to make a blank error, and its state."""
        return (type(self), *plain(super().args)), self._state() | {"_format": _PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any] | None) -> None:
        vars(self).update(state or {})
        stored_format = vars(self).pop("_format", 1)
        if stored_format < 3:
            _upgrade_marks(self)
        if stored_format < 2:
            _upgrade_hint(self)


def is_from_this_package(definition: object) -> bool:
    """Return whether a class or a function is this package's, and not the application's."""
    return definition.__module__.startswith("skill_errors._core.")


def _holds_state(argument: object) -> bool:
    return isinstance(argument, dict) and _STATE in argument


def _taking_state(constructor: Any) -> Any:
    """Wrap the `__init__` of an application's subclass, which knows nothing of the dict."""

    @wraps(constructor)
    def construct(self: StorableError, *args: Any, **keywords: Any) -> None:
        if args and _holds_state(args[-1]):
            self._restore(args[-1])
            self.args = args[:-1]
        else:
            constructor(self, *args, **keywords)

    return construct


# Pickles of earlier releases.


def _upgrade_marks(error: HintedError) -> None:
    """Read who made the error, and any ban, as formats 1 and 2 wrote them."""
    origin = vars(error).pop("_origin", None)
    if origin == "received":
        marks.set_received(error)
    elif origin == "settled":
        marks.set_from_library(error)
    else:  # neither format tells the application's error from one that was read from a document
        marks.set_from_document(error)
    declared = vars(error).pop("_declared", None)
    if declared and declared.max_attempts == 0:
        marks.set_banned(error)


def _upgrade_hint(error: HintedError) -> None:
    """Move what the private attributes of format 1 said about a retry into the envelope."""
    repeat = vars(error).pop("_repeat", "always")
    was_redirected = vars(error).pop("_redirected", False)
    if error.code in FINAL_CODES or (error.retry and error.retry.max_attempts == 0):
        level = Level.NEVER
    elif level_without_hint(error, error.status, trust_code=False) is Level.ALWAYS:
        level = Level.ALWAYS
    elif repeat == "if idempotent":
        level = Level.IF_IDEMPOTENT
    else:
        is_hinted = error.code in RETRYABLE_CODES or error.retry is not None
        level = Level.ALWAYS if is_hinted and repeat == "always" else Level.NEVER
    if was_redirected:
        level = min(level, Level.IF_IDEMPOTENT)
    if not marks.is_received(error):  # our own never becomes more retryable than its envelope says
        level = min(level, level_of(error))
    set_level(error, level)
