"""Patterns that begin with look-aheads, as those for e-mail addresses and passwords often do.

An engine that matches in linear time has no look-ahead. But at the start of a text, each is just
another pattern that the text must match, or must not.
"""

import re
from typing import Any

_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]?|.", re.DOTALL)
_LOOK_AHEADS = ("(?=", "(?!")


def as_subschemas(pattern: str) -> list[dict[str, Any]]:
    """Give subschemas that together mean what `pattern` does, with no look-ahead at its start."""
    parts = _top_level_parts(pattern)
    count = 1
    while count < len(parts) and parts[count].startswith(_LOOK_AHEADS):
        count += 1
    rest = "".join(parts[count:])
    if count == 1 or parts[0] != "^" or "|" in parts or rest.startswith(("*", "+", "?", "{")):
        return [{"pattern": pattern}]
    subschemas: list[dict[str, Any]] = [{"pattern": f"^{rest}"}]
    for part in parts[1:count]:
        ahead = {"pattern": f"^(?:{part[3:]}"}
        subschemas.append(ahead if part[2] == "=" else {"not": {"type": "string", **ahead}})
    return subschemas


def _top_level_parts(pattern: str) -> list[str]:
    """Split a pattern into its outermost groups, and the single tokens between them."""
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(pattern):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth <= 0 or token.end() == len(pattern):
            parts.append(pattern[start : token.end()])
            start = token.end()
    return parts
