"""Match a pattern that jsonschema-rs cannot, within a limit on processor time.

Backtracking is quickest on almost every text, but a few dozen characters can keep it busy for
years. So it gets only a short try, and then the pattern is matched without it. If that leaves a
doubt, as a back-reference can, backtracking gets a last try.
"""

from contextlib import suppress
from time import thread_time

from .libraries import regex
from .pattern_positions import Text
from .pattern_syntax import translate
from .pattern_tree import read_tree

# The short try is long enough for a match that reads each character a few times.
_TRY_SECONDS = 0.0001
_TRY_SECONDS_PER_CHARACTER = 0.000_004
# Backtracking stops every other thread, so a short text never gets much time for it.
_LAST_TRY_SECONDS = 0.05
_LAST_TRY_SECONDS_PER_CHARACTER = 0.0001


class TimedPattern:
    """A compiled pattern.

    Raises:
        ValueError, RecursionError, regex.error: The pattern is invalid.
    """

    def __init__(self, pattern: str) -> None:
        self._compiled = regex.compile(translate(pattern), cache_pattern=False)
        self._tree = read_tree(pattern)

    def is_in(self, text: str, seconds_left: float) -> bool:
        """Return whether `text` has a match, or raise `TimeoutError`."""
        short_try = min(seconds_left, _TRY_SECONDS + len(text) * _TRY_SECONDS_PER_CHARACTER)
        with suppress(TimeoutError):
            return self._backtrack(text, short_try)
        # This step lets other threads run. It may use all the time, as a garbage collection counts.
        deadline = thread_time() + seconds_left - short_try
        may_match = self._tree.root.is_in(Text(text, deadline))
        if self._tree.is_exact or not may_match:
            return may_match
        last_try = max(_LAST_TRY_SECONDS, len(text) * _LAST_TRY_SECONDS_PER_CHARACTER)
        return self._backtrack(text, min(last_try, deadline - thread_time()))

    def _backtrack(self, text: str, seconds: float) -> bool:
        if seconds <= 0:  # `regex` would take a negative timeout for none
            raise TimeoutError
        # The timeout is by the wall clock. Keeping the GIL stops other threads from using it up,
        # but other processes still can. If they took most of it, we try again with more.
        timeout = seconds
        while True:
            started = thread_time()
            try:
                return self._compiled.search(text, timeout=timeout, concurrent=False) is not None
            except MemoryError:  # `regex` has a limit on its memory too
                raise TimeoutError from None
            except TimeoutError:
                if thread_time() - started > seconds / 2:
                    raise
                timeout *= 2
