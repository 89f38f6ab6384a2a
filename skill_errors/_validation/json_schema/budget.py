"""The limits on the work of one call, and the two keywords of ours that count that work."""

from collections.abc import Container, Mapping
from contextvars import ContextVar
from time import thread_time
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._core.texts import Fixed
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import PHRASES
from skill_errors._validation.refusals import invalid, refused_whole

from .nesting import is_too_deep, path_to
from .pattern_timing import TimedPattern

MAX_STEPS = 2_000_000  # references followed
MAX_MATCH_SECONDS = 1.0  # of processor time, for all the timed patterns

ROOT = ("inputs",)

# jsonschema-rs passes a keyword nothing but the value, so this is how it finds its call.
_current: ContextVar["Budget"] = ContextVar("budget")


class Budget:
    """The work that one call may still do. It applies inside its `with` block.

    Args:
        inputs: What the caller sent.
        secret_parameters: The names of the parameters that have a secret anywhere in them.
    """

    def __init__(self, inputs: Any, secret_parameters: Container[str]) -> None:
        self._inputs = inputs
        self._secret_parameters = secret_parameters
        self._steps_left = MAX_STEPS
        self._seconds_left = MAX_MATCH_SECONDS
        self._slow_match: tuple[str, str] | None = None  # the pattern and the text
        # To find a fault we check a value several times, which must not use up the time.
        self._matches: dict[tuple[str, str], bool] = {}

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def take_step(self) -> bool:
        """Count a step, and return whether the work may go on."""
        self._steps_left -= 1
        return self._steps_left >= 0 and not self._slow_match

    def matches(self, pattern: str, compiled: TimedPattern, text: str) -> bool:
        """Return whether `text` has a match. Once the time is up, none has."""
        if self._slow_match:
            return False
        if (pattern, text) not in self._matches:
            try:
                self._matches[pattern, text] = self._search(compiled, text)
            except (TimeoutError, RecursionError):
                self._slow_match = pattern, text
                return False
        return self._matches[pattern, text]

    def _search(self, compiled: TimedPattern, text: str) -> bool:
        if self._seconds_left <= 0:
            raise TimeoutError
        started = thread_time()
        found = compiled.is_in(text, self._seconds_left)
        self._seconds_left -= thread_time() - started
        return found

    def raise_if_spent(self) -> None:
        """Raise `SkillValidationError` if a limit was passed, since no verdict then holds."""
        if self._slow_match:
            raise self._too_slow(*self._slow_match)
        if self._steps_left < 0:
            raise too_deep(self._inputs)

    def _too_slow(self, pattern: str, text: str) -> SkillValidationError:
        path = path_to(text, self._inputs)
        is_secret = not path or path[0] in self._secret_parameters
        expected = Fixed("shorter or fewer strings")
        message = Fixed(f"The inputs take too long to match against the pattern {pattern}")
        listing = Listing()
        listing.add((*ROOT, *path), expected, text, message, secret=is_secret)
        return invalid(listing)


def current_budget() -> Budget:
    """Return the budget of the call that is running in this thread or task."""
    return _current.get()


def check_depth(inputs: Any) -> None:
    """Raise `SkillValidationError`, at the input to blame, if `inputs` are nested too deeply."""
    if not is_too_deep(inputs):
        return
    for name, value in inputs.items() if isinstance(inputs, dict) else ():
        if is_too_deep({name: value}):
            raise too_deep(value, (*ROOT, name))
    raise too_deep(inputs)


def too_deep(value: Any, path: Path = ROOT) -> SkillValidationError:
    """Return the error for a value that is too deep or too large to check."""
    message = "The inputs are too deep or too large to check"
    return refused_whole(PHRASES["recursion_loop"], value, message, root=path)


# jsonschema-rs makes each of these from the subschema, the keyword's value and its path.
# An exception from `validate` makes the keyword fail.


class StepKeyword:
    """Counts a step, and fails once the budget is spent."""

    def __init__(self, *_: object) -> None:
        pass

    def validate(self, instance: Any) -> None:
        if not _current.get().take_step():
            raise ValueError


class PatternKeyword:
    """Stands in for `pattern` where that needs backtracking."""

    def __init__(
        self, compiled: Mapping[str, TimedPattern], _schema: Any, pattern: str, _path: Any
    ) -> None:
        self._pattern = pattern
        self._compiled = compiled[pattern]

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str):
            return
        if not _current.get().matches(self._pattern, self._compiled, instance):
            raise ValueError
