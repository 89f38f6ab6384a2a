"""Which branch of a union to report. A validator refuses them all, but the caller meant one.

Of the branches that take an object or an array, it is the one that the value's tag chooses, then
the one that knows the most of what was sent, and then the one that needs the fewest changes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from .faults import Cause, Fault, of_tied_branches, places
from .outline import Outline
from .paths import CONTAINERS, OBJECTS, Path

Branch = TypeVar("Branch", bound=Outline)

_UNKNOWN = Outline()
_MAX_COUNTED = 200  # of one container's items or members; more would tell us no more


class Shortlist(NamedTuple, Generic[Branch]):
    """The branches that a value may be meant for."""

    branches: tuple[Branch, ...]
    bad_tag: str | None = None  # the member that they all refuse, which is then the only fault


class _Distance(NamedTuple):
    """How far a value is from an outline, counted in members and items at any depth."""

    unknown: int
    less_named: int  # minus those that it knows by name, and not as just any key of a dict


class Chooser:
    """Chooses branches for the values of one document."""

    def __init__(self) -> None:
        self._tags = cache(_tags)
        self._distances: dict[tuple[Outline, int], tuple[_Distance, Any]] = {}

    def shortlist(
        self, branches: tuple[Branch, ...], value: Any, refuses: Callable[[Branch, str], bool]
    ) -> Shortlist[Branch]:
        """Return the branches whose faults are worth finding.

        Args:
            branches: Those that take the value's JSON type.
            value: An object or an array.
            refuses: Says whether a branch refuses one of its `literals`, as wrong or as missing.
        """
        used: set[str] = set()
        while len(branches) > 1 and (tag := self._best_tag(branches, value, used)) is not None:
            used.add(tag)
            branches, bad_tag = self._by_tag(branches, value, tag, refuses)
            if bad_tag is not None:
                return Shortlist(branches, bad_tag)
        if len(branches) > 1:
            branches = _least(branches, lambda branch: self._distance(branch, value).unknown)
        return Shortlist(branches)

    def closest(
        self, faults: Mapping[Branch, list[Fault[Cause]]], value: Any
    ) -> list[Fault[Cause]]:
        """Return what to report, given the faults of each branch on the shortlist."""
        branches = tuple(faults)
        if len(branches) == 1:
            return faults[branches[0]]
        branches = _least(branches, lambda b: (len(places(faults[b])), self._distance(b, value)))
        return of_tied_branches([faults[branch] for branch in branches])

    def _best_tag(self, branches: tuple[Branch, ...], value: Any, used: set[str]) -> str | None:
        if not isinstance(value, OBJECTS):
            return None
        tags = self._tags(branches)
        unused = [name for name in tags if name not in used]
        telling = (name for name in unused if name in value or tags[name] == len(branches))
        return next(telling, unused[0] if unused else None)

    def _by_tag(
        self,
        branches: tuple[Branch, ...],
        value: Any,
        tag: str,
        refuses: Callable[[Branch, str], bool],
    ) -> Shortlist[Branch]:
        untagged = tuple(branch for branch in branches if tag not in branch.literals)
        tagged = [branch for branch in branches if tag in branch.literals]
        accepting = tuple(branch for branch in tagged if not refuses(branch, tag))
        if accepting and tag in value:
            return Shortlist(accepting)
        refusing = tuple(branch for branch in tagged if branch not in accepting)
        # The branches without the tag judge the value, then those in which it has a default.
        # A later group is taken only if it knows more, as when the tag is the one mistake.
        groups = [Shortlist(untagged), Shortlist(accepting), Shortlist(refusing, tag)]
        first, *later = (group for group in groups if group.branches)
        if not later:
            return first
        return min(first, *later, key=lambda group: self._nearest(group.branches, value))

    def _nearest(self, branches: Iterable[Outline], value: Any) -> _Distance:
        return min(self._distance(branch, value) for branch in branches)

    def _distance(self, outline: Outline, value: Any) -> _Distance:
        try:
            return self._measure(outline, value)
        except RecursionError:  # the branches then tie
            return _Distance(0, 0)

    def _measure(self, outline: Outline, value: Any) -> _Distance:
        if outline.is_open:
            return _Distance(0, 0)
        if remembered := self._distances.get((outline, id(value))):
            return remembered[0]
        unknown = less_named = 0
        for step, child in islice(_contents(value), _MAX_COUNTED):
            below, is_named = outline.below(step), step in outline.known_steps
            unknown += not (below or is_named)
            less_named -= is_named
            if isinstance(child, CONTAINERS) and (below or not is_named):
                inner = min([self._measure(each, child) for each in below or [_UNKNOWN]])
                unknown, less_named = unknown + inner.unknown, less_named + inner.less_named
        distance = _Distance(unknown, less_named)
        self._distances[outline, id(value)] = distance, value  # kept, so its id is not used again
        return distance


def with_unknown_marked(
    faults: list[Fault[Cause]], branches: Sequence[Outline], value: Any, path: Path
) -> list[Fault[Cause]]:
    """Mark the faults in members that no branch names, which may be secrets under a mistyped name.

    Such a fault comes from a branch that takes any key. If all do, no name is a mistake.
    """
    if len(branches) == 1 or not isinstance(value, OBJECTS):
        return faults
    marked = []
    for fault in faults:
        is_member = len(fault.path) == len(path) + 1 and not fault.is_key
        if is_member and _is_unnamed(fault.path[-1], branches):
            fault = fault._replace(is_unknown=True)
        marked.append(fault)
    return marked


def _is_unnamed(name: Any, branches: Sequence[Outline]) -> bool:
    """Return whether some branch names members, and none names this one."""
    names = [branch.known_steps for branch in branches]
    return not any(name in each for each in names) and any(names)


def _contents(value: Any) -> Iterable[tuple[Any, Any]]:
    """Return each step into a container, with its value."""
    if isinstance(value, OBJECTS):
        return ((str(name), child) for name, child in value.items())
    return enumerate(value)


def _least(branches: tuple[Branch, ...], key: Callable[[Branch], Any]) -> tuple[Branch, ...]:
    scores = [key(branch) for branch in branches]
    best = min(scores)
    return tuple(branch for branch, score in zip(branches, scores, strict=True) if score == best)


def _tags(branches: tuple[Outline, ...]) -> dict[str, int]:
    """Return the members that tell branches apart, the best first, and how many have each."""
    choices: dict[str, list[frozenset[str]]] = {}
    for branch in branches:
        for name, values in branch.literals.items():
            choices.setdefault(name, []).append(frozenset(map(repr, values)))
    ranks = {}
    for name, sets in choices.items():
        is_constant, differs = all(len(each) == 1 for each in sets), len(set(sets)) > 1
        # Where it does not differ, only a constant that some branch lacks tells them apart.
        if differs or (is_constant and len(sets) < len(branches)):
            ranks[name] = (not (is_constant and differs), -len(sets), -len(set(sets)), name)
    return {name: len(choices[name]) for name in sorted(ranks, key=ranks.__getitem__)}
