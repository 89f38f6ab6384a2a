"""Choose an engine for each pattern, and limit what a descriptor's patterns cost to compile.

jsonschema-rs matches a pattern in linear time, but not one with a look-around, a back-reference or
a large count. Those are matched by `TimedPattern`.
"""

from contextlib import suppress
from time import thread_time

from .libraries import compile_schema, regex
from .node import Node
from .pattern_syntax import unrolled_size
from .pattern_timing import TimedPattern

MAX_PATTERNS = 200
MAX_COMPILE_SECONDS = 2.0
MAX_LINEAR_LENGTH = 1000  # jsonschema-rs compiles a pattern in quadratic time
MAX_UNROLLED_SIZE = 200_000  # of all that backtrack; each character takes about 400 bytes


class Patterns:
    """The patterns of one descriptor."""

    def __init__(self) -> None:
        self.backtracking: dict[str, TimedPattern] = {}
        self._seen: set[str] = set()
        self._size_left = MAX_UNROLLED_SIZE
        self._seconds_left = MAX_COMPILE_SECONDS

    def add(self, node: Node) -> None:
        """Compile the patterns of a subschema, or raise `ValueError`."""
        if "pattern" in node.keywords:
            self._add(node.keywords["pattern"])
        for pattern in node.keywords.get("patternProperties", ()):
            self._add(pattern)
            if pattern in self.backtracking:
                raise ValueError(f"patternProperties cannot match {pattern!r:.200} in linear time")

    def _add(self, pattern: str) -> None:
        if pattern in self._seen:
            return
        self._seen.add(pattern)
        if len(self._seen) > MAX_PATTERNS or self._seconds_left < 0:
            raise ValueError(f"the patterns are over {MAX_PATTERNS} in number, or too large")
        started = thread_time()
        if not _is_linear(pattern):
            self.backtracking[pattern] = self._compile(pattern)
        self._seconds_left -= thread_time() - started

    def _compile(self, pattern: str) -> TimedPattern:
        with suppress(ValueError, RecursionError, regex.error):
            self._size_left -= unrolled_size(pattern, self._size_left)
            return TimedPattern(pattern)
        raise ValueError(f"its pattern {pattern!r:.200} is invalid or too large")


def _is_linear(pattern: str) -> bool:
    if len(pattern) > MAX_LINEAR_LENGTH:
        return False
    try:
        compile_schema({"pattern": pattern})
    except ValueError:
        return False
    return True
