"""How an error survives pickle and Celery, and how the pickles of earlier releases are read.

Celery rebuilds an exception as `type(error)(*error.args)`, and has no hook for that. So `args` ends
with a dict of the error's attributes, and every constructor takes that dict back. Without it,
"do not retry" would turn back into the class's default hint.

An application may pass a caller's JSON to a constructor of its own, and that JSON may look just
like the dict. So such a constructor always runs, and the dict can then only lower the hint.
"""

import inspect
from functools import wraps
from typing import Any

from . import marks
from .decision import lower
from .encoding import plain
from .headers import pairs
from .levels import HintedError, Level, forbid, level_of, level_without_hint, set_level, withhold
from .retry import FINAL_CODES, IF_IDEMPOTENT, RETRYABLE_CODES, Retry

_STATE = "skill_error"  # the one key of the dict at the end of `args`
_TAKES_STATE = "_skill_errors_takes_state"  # marks a constructor that we have wrapped
_PICKLE_FORMAT = 3  # format 1, of release 0.1.0, has no number in it


class StorableError(HintedError):
    """The part of `SkillError` that stores and restores it."""

    message: str

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if is_from_this_package(cls):
            return
        if "__init__" in vars(cls):
            _wrap_constructor(cls)
        elif inspect.isbuiltin(cls.__new__):
            _wrap_constructor_later(cls)

    @property
    def args(self) -> tuple[Any, ...]:
        """The message, and then a dict of the error's other attributes if it has any.

        A subclass with its own `__init__` keeps its own arguments, and gets the dict only to
        preserve a `max_attempts` of 0.
        """
        state = self._state()
        if _has_own_constructor(type(self)):
            given = super().args
            is_lowered = state.get("retry") and state["retry"].max_attempts == 0
            # If arguments were given as keywords, the dict would be taken for one of them.
            needs_state = is_lowered and _fits(type(self).__init__, self, *given)
        else:
            given = (self.message,)
            needs_state = state.get("details") or state.keys() - {"message", "details"}
        return (*given, {_STATE: plain(state)}) if needs_state else given

    @args.setter
    def args(self, args: tuple[Any, ...]) -> None:
        BaseException.__init__(self, *args)

    def _restore(self, *stored: Any) -> None:
        """Take back the attributes from the dict at the end of `args`."""
        state = _state_in(stored[0]) if len(stored) == 1 else None
        # An application's constructor may be passing on what a caller sent.
        if state is None or _has_own_constructor(type(self)) or state.get("status", 400) < 400:
            raise TypeError(f"{type(self).__name__} takes only its message by position")
        vars(self).update(state)
        self.headers = pairs(self.headers)
        if state.get("retry"):
            self.retry = Retry(**state["retry"])

    def _state(self) -> dict[str, Any]:
        # The exceptions behind an error are not stored, so their effect on its hint is.
        return marks.lasting_attributes(lower(self))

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
    return str(getattr(definition, "__module__", None)).startswith("skill_errors._core.")


def _state_in(argument: object) -> dict[str, Any] | None:
    """Return the attributes in an argument that has the form of the dict at the end of `args`."""
    state = argument.get(_STATE) if isinstance(argument, dict) and len(argument) == 1 else None
    return state if isinstance(state, dict) else None


# Constructors of the application's own.


def _has_own_constructor(cls: type[StorableError]) -> bool:
    """Return whether a class's `__init__` is not ours. It may be a base's, such as `KeyError`'s."""
    return not is_from_this_package(inspect.unwrap(cls.__init__))


def _wrap_constructor(cls: type[StorableError]) -> None:
    """Let a constructor that knows nothing of the dict be called with it."""
    constructor: Any = cls.__init__

    @wraps(constructor)
    def construct(self: StorableError, /, *args: Any, **keywords: Any) -> None:
        level = _stored_level(args[-1]) if args else None
        if level is not None and _fits(constructor, self, *args[:-1], **keywords):
            self.args = args = args[:-1]
        constructor(self, *args, **keywords)
        if level is Level.NEVER:
            forbid(self)
        elif level is Level.IF_IDEMPOTENT:
            withhold(self)

    setattr(construct, _TAKES_STATE, True)
    cls.__init__ = construct  # type: ignore[assignment,method-assign]


def _wrap_constructor_later(cls: type[StorableError]) -> None:
    """Wrap the constructor when the dict first arrives: `@dataclass` has not yet added its own."""

    def new(kind: type[StorableError], /, *args: Any, **keywords: Any) -> StorableError:
        is_needed = args and _stored_level(args[-1]) is not None and _has_own_constructor(kind)
        if is_needed and not hasattr(kind.__init__, _TAKES_STATE):
            _wrap_constructor(kind)
        return super(cls, kind).__new__(kind, *args)

    cls.__new__ = staticmethod(new)  # type: ignore[assignment,method-assign]


def _stored_level(argument: object) -> Level | None:
    """Return who may retry, if the argument has the form of a dict that lowers the hint."""
    if (state := _state_in(argument)) is None:
        return None
    hint, details = state.get("retry"), state.get("details")
    if not (isinstance(hint, dict) and hint.get("max_attempts") == 0):
        return None
    is_withheld = isinstance(details, dict) and details.get(IF_IDEMPOTENT) is True
    return Level.IF_IDEMPOTENT if is_withheld else Level.NEVER


def _fits(function: Any, /, *args: Any, **keywords: Any) -> bool:
    """Return whether a function can be called with these arguments."""
    try:
        inspect.signature(function).bind(*args, **keywords)
    except TypeError:
        return False
    return True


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
