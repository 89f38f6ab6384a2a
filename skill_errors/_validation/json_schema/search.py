"""Find the faults in inputs that are not valid, by following the subschemas that they fail."""

import re
from collections.abc import Iterable
from functools import cache, partial
from typing import Any, NamedTuple

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.texts import Choices
from skill_errors._validation.faults import Fault, merged
from skill_errors._validation.paths import Path
from skill_errors._validation.refusals import MAX_FETCHED, refused_whole
from skill_errors._validation.spelling import Allowed
from skill_errors._validation.unions import Chooser, with_unknown_marked

from . import unions, wording
from .budget import ROOT, too_deep
from .nesting import CONTAINERS
from .node import UNIONS, Node
from .parameters import Parameters
from .wording import Texts

# One fault may stand for a failure in each branch of a union, so those have a limit of their own.
MAX_EXPLAINED = 10 * MAX_FETCHED

_SLICE = 200  # items of an array that are checked at once
_SURROGATE = re.compile("[\ud800-\udfff]")  # jsonschema-rs fails any check that reads one


class Cause(NamedTuple):
    """What one subschema has against a value."""

    texts: Texts
    value: Any
    allowed: Allowed | None = None  # the other names, if the member's own is not allowed
    is_mismatch: bool = False  # the value is of another type, or is not among the choices


_Faults = list[Fault[Cause]]
_Around = tuple[Node, ...]  # the subschemas with `properties` that led to another for one value


def find_faults(parameters: Parameters, inputs: Any) -> _Faults:
    """Return the faults of inputs that are known not to be valid.

    Raises:
        SkillValidationError: They are too many, or too deep, to find.
    """
    try:
        return _Search(parameters).explain(parameters.root, inputs, ())
    except RecursionError:
        raise too_deep(inputs) from None


class _Search:
    """One walk through the inputs."""

    def __init__(self, parameters: Parameters) -> None:
        self._checker = parameters.checker
        self._accepts = parameters.checker.accepts
        self._chooser = Chooser()
        self._explained: dict[tuple[Node, Path, int, _Around], _Faults] = {}
        # Many items may fail alike, so what depends only on the schema is worked out once.
        self._once = cache(lambda function, *arguments: function(*arguments))

    def explain(self, node: Node, value: Any, path: Path, around: _Around = ()) -> _Faults:
        """Return the faults of a value that `node` does not accept."""
        if node.is_false:
            return [Fault(path, (Cause(wording.UNKNOWN, value),), is_unknown=True)]
        if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
            return [_fault(path, value, wording.BAD_UNICODE)]
        faults = []
        for keyword in node.assertions:  # if one stands alone, it is known to fail
            if len(node.checks) == 1 or not self._accepts(node, value, keyword):
                texts = self._once(wording.for_keyword, node, keyword)
                if keyword in ("const", "enum", "type"):
                    return [Fault(path, (Cause(texts, value, is_mismatch=True),))]
                faults.append(_fault(path, value, texts))
        if isinstance(value, dict) and not node.checks <= {"allOf", "type"}:
            faults += self._members(node, value, path, around)
        elif isinstance(value, (list, tuple)):
            faults += self._items(node, value, path)
        if len(node.family) > 1 and (found := self._combinations(node, value, path, around)):
            return _limited(_distinct(faults, *found))
        # `unevaluatedItems` may be to blame, say, or a value that is not JSON.
        return _limited(faults) or [_fault(path, value, wording.NO_MATCH)]

    def _explain_once(self, node: Node, value: Any, path: Path, around: _Around) -> _Faults:
        """Several routes may lead to one subschema, and their number may double at each level."""
        key = node, path, id(value), around  # a member's name has the path of its value
        if key not in self._explained:
            if len(self._explained) >= MAX_EXPLAINED:
                raise _too_many()
            self._explained[key] = self.explain(node, value, path, around)
        return self._explained[key]

    # Arrays and objects.

    def _items(self, node: Node, value: Any, path: Path) -> _Faults:
        first, rest = node.keywords.get("prefixItems", ()), node.keywords.get("items")
        faults: _Faults = []
        for start in range(0, len(value), _SLICE):
            items = value[start : start + _SLICE]
            if start > len(first) and self._accepts(node, items, "items"):
                continue
            for index, item in enumerate(items, start):
                inner = first[index] if index < len(first) else rest
                if inner and not self._accepts(inner, item):
                    faults += self.explain(inner, item, (*path, index))
                    _limited(faults)
        return faults

    def _members(self, node: Node, value: dict[Any, Any], path: Path, around: _Around) -> _Faults:
        faults: _Faults = []
        for name, member in value.items():
            for inner in node.applying(name) or node.unevaluated(name):
                if self._accepts(inner, member):
                    continue
                if inner.is_false and inner in node.for_other_members:
                    cause = Cause(wording.UNKNOWN, member, node.allowed)
                    faults.append(Fault((*path, name), (cause,), is_unknown=True))
                else:
                    faults += self.explain(inner, member, (*path, name))
                _limited(faults)
        for name in _required(node, value):
            if name not in value:
                texts = self._once(wording.for_missing, (node, *around), name)
                faults.append(Fault((*path, name), (Cause(texts, None),), is_missing=True))
        if names := node.keywords.get("propertyNames"):
            for name in value:
                if not self._accepts(names, name):
                    faults += map(self._of_key, self.explain(names, name, (*path, name)))
                    _limited(faults)
        # Several patterns, or several other members, may ask for the same thing.
        may_repeat = "patternProperties" in node.checks or "dependentRequired" in node.checks
        return _without_repeats(faults) if may_repeat else faults

    def _of_key(self, fault: Fault[Cause]) -> Fault[Cause]:
        causes = (Cause(self._once(wording.for_key, c.texts), c.value) for c in fault.causes)
        return Fault(fault.path, tuple(causes), is_key=True)

    # Subschemas for the same value.

    def _combinations(self, node: Node, value: Any, path: Path, around: _Around) -> list[_Faults]:
        applying = list(node.inner("allOf"))
        found: list[_Faults] = []
        if condition := node.keywords.get("if"):
            if self._rests_on_a_fault(condition, value, (node, *around)):
                found.append([])  # like a wrong tag, that member is the only thing to repair
            else:
                applying += node.inner("then" if self._accepts(condition, value) else "else")
        if isinstance(value, dict):
            dependent = node.keywords.get("dependentSchemas", {})
            applying += [inner for name, inner in dependent.items() if name in value]
        # If only one subschema can be at fault, a large value need not be checked again.
        is_sole = len(applying) == 1 and node.checks <= {"allOf", "type"}
        if not is_sole and node.all_of("properties"):
            around = (node, *around)
        for inner in applying:
            if is_sole or not self._accepts(inner, value):
                found.append(self._explain_once(inner, value, path, around))
        for keyword in filter(node.keywords.get, UNIONS):
            if not self._accepts(node, value, f"any branch of {keyword}"):
                found.append(self._union(tuple(node.keywords[keyword]), value, path, around))
            elif keyword == "oneOf" and not self._accepts(node, value, keyword):
                found.append([_fault(path, value, self._once(wording.for_keyword, node, keyword))])
        return found

    def _rests_on_a_fault(self, condition: Node, value: Any, nodes: _Around) -> bool:
        """Return whether an `if` reads a member that `nodes` refuse, as wrong or as missing."""
        if not isinstance(value, dict):
            return False
        refuses = partial(unions.refuses_member, self._checker, value)
        return any(refuses(node, name) for name in condition.literals for node in nodes)

    def _union(self, branches: unions.Branches, value: Any, path: Path, around: _Around) -> _Faults:
        """Return the faults of the branch that the caller meant."""
        fitting: unions.Branches = ()
        if isinstance(value, CONTAINERS):
            kind = "object" if isinstance(value, dict) else "array"
            fitting = self._once(unions.of_type, branches, kind)
        if not fitting:
            return merged([self._explain_once(each, value, path, around) for each in branches])
        refuses = partial(unions.refuses_member, self._checker, value)
        shortlist, tag = self._chooser.shortlist(fitting, value, refuses)
        if tag is not None:
            cause = Cause(self._once(wording.for_tag, shortlist, tag, tag in value), value.get(tag))
            return [Fault((*path, tag), (cause,), is_missing=tag not in value, tag_of=shortlist)]
        faults = {}
        for branch in shortlist:  # a comprehension would deepen the stack
            faults[branch] = self._explain_once(branch, value, path, around)
        closest = self._chooser.closest(faults, value)
        return with_unknown_marked(closest, (*fitting, *around), value, path)


def _fault(path: Path, value: Any, texts: Texts) -> Fault[Cause]:
    return Fault(path, (Cause(texts, value),))


def _distinct(*groups: _Faults) -> _Faults:
    """Return the faults that several subschemas found in one value."""
    filled = list(filter(None, groups))
    if len(filled) == 1:
        return filled[0]
    return _without_repeats(fault for faults in filled for fault in faults)


def _without_repeats(faults: Iterable[Fault[Cause]]) -> _Faults:
    found: dict[object, Fault[Cause]] = {}
    for fault in faults:
        # A value is missing, or of the wrong kind, only once. Choices say the most about it.
        is_single = fault.is_missing or all(cause.is_mismatch for cause in fault.causes)
        wanted = [cause.texts.expected for cause in fault.causes]
        key = fault.place if is_single else (fault.place, *wanted)
        if key not in found or (_lists_choices(fault) and not _lists_choices(found[key])):
            found[key] = fault
    return list(found.values())


def _lists_choices(fault: Fault[Cause]) -> bool:
    return all(isinstance(cause.texts.expected, Choices) for cause in fault.causes)


def _limited(faults: _Faults) -> _Faults:
    if len(faults) > MAX_FETCHED:
        raise _too_many()
    return faults


def _too_many() -> SkillValidationError:
    message = f"The inputs have too many errors to list: over {MAX_FETCHED}"
    return refused_whole("valid document", {}, message, root=ROOT)


def _required(node: Node, value: dict[Any, Any]) -> list[str]:
    """Return the members that `node` itself requires of this object."""
    required = list(node.keywords.get("required", ()))
    for name, others in node.keywords.get("dependentRequired", {}).items():
        if name in value:
            required += others
    return required
