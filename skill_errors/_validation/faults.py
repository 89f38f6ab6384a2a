"""The faults of a document, and how those of a union's equally close branches become one."""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from skill_errors._core.texts import Fixed

from .forms import labelled
from .outline import Outline
from .paths import Path
from .phrases import MISSING_MESSAGE

Cause = TypeVar("Cause")


class Fault(NamedTuple, Generic[Cause]):
    """What one violation is made from."""

    path: Path
    causes: tuple[Cause, ...]  # in a validator's own terms; several if branches fail at one place
    is_missing: bool = False
    is_key: bool = False  # the name of the member is wrong, and not its value
    is_unknown: bool = False  # no branch of a union names the member, so its value is not shown
    # For an object that lacks members: the groups of them, of which any one would do.
    alternatives: tuple[tuple["Fault[Any]", ...], ...] = ()
    tag_of: Sequence[Outline] = ()  # the branches of a union, if this member chooses none of them

    @property
    def place(self) -> tuple[Any, ...]:
        """What is equal in two faults that ask for a change to the same thing."""
        if self.alternatives:
            return self.path, *map(_names, self.alternatives)
        return self.path, self.is_key

    @property
    def is_lack(self) -> bool:
        """Whether sending more members would repair it."""
        return self.is_missing or bool(self.alternatives)


def places(faults: Iterable[Fault[Cause]]) -> set[tuple[Any, ...]]:
    """Return the places that a caller would have to change."""
    return {fault.place for fault in faults}


def merged(branches: Sequence[list[Fault[Cause]]]) -> list[Fault[Cause]]:
    """Return one fault for each place, with the first thing that each branch has against it."""
    if len(branches) == 1:
        return branches[0]
    by_place: dict[object, list[Fault[Cause]]] = {}
    for faults in branches:
        firsts: dict[object, Fault[Cause]] = {}
        for fault in faults:
            firsts.setdefault(fault.place, fault)
        for place, fault in firsts.items():
            by_place.setdefault(place, []).append(fault)
    return [_joined(faults) for faults in by_place.values()]


def _joined(faults: list[Fault[Cause]]) -> Fault[Cause]:
    if len(faults) == 1:
        return faults[0]
    # Branches that lead to one recursive schema share its causes, which would double at each level.
    causes = {id(cause): cause for fault in faults for cause in fault.causes}
    is_unknown = any(fault.is_unknown for fault in faults)
    return faults[0]._replace(causes=tuple(causes.values()), is_unknown=is_unknown)


def of_tied_branches(branches: Sequence[list[Fault[Cause]]]) -> list[Fault[Cause]]:
    """Return faults whose repair satisfies one of several branches that are equally close.

    The first branch is joined by those that fail at the same places, or that differ from it only
    in which members one object lacks.
    """
    first = branches[0]
    wrong = _wrong_places(first)
    alike = [faults for faults in branches if _wrong_places(faults) == wrong]
    common = set.intersection(*map(places, alike))
    lacks = [[fault for fault in faults if fault.place not in common] for faults in alike]
    groups = {_names(group): group for faults in lacks if faults for group in _groups(faults)}
    objects = {fault.path[:-1] for faults in lacks for group in _groups(faults) for fault in group}
    if len(objects) > 1:
        return merged([faults for faults in alike if places(faults) == places(first)])
    shared = [fault for fault in merged(alike) if fault.place in common]
    return shared + [Fault(path, (), alternatives=tuple(groups.values())) for path in objects]


def _wrong_places(faults: list[Fault[Cause]]) -> set[tuple[Any, ...]]:
    return places(fault for fault in faults if not fault.is_lack)


def _groups(lacks: list[Fault[Cause]]) -> Sequence[tuple[Fault[Cause], ...]]:
    """Return the groups of members, any one of which would repair all of a branch's `lacks`."""
    if len(lacks) == 1 and lacks[0].alternatives:
        return lacks[0].alternatives
    firsts = (fault.alternatives[0] if fault.alternatives else (fault,) for fault in lacks)
    return [tuple(member for group in firsts for member in group)]


def _names(group: Iterable[Fault[Cause]]) -> frozenset[Any]:
    return frozenset(fault.path[-1] for fault in group)


def texts_for_alternatives(
    fault: Fault[Cause], describe: Callable[[Fault[Cause]], str], meant: Container[Path]
) -> tuple[Fixed, Fixed]:
    """Return `expected` and `message` for an object that needs one of several groups of members.

    If a misspelt name was taken for a member that is in `meant`, the message asks for its group.
    """

    def described(member: Fault[Cause]) -> str:
        return labelled(str(member.path[-1]), describe(member))

    groups = fault.alternatives
    separator = " or " if all(len(group) == 1 for group in groups) else ", or "
    names = separator.join(" and ".join(str(each.path[-1]) for each in group) for group in groups)
    asked = [group for group in groups if any(each.path in meant for each in group)] or groups
    members = separator.join(" and ".join(map(described, group)) for group in asked)
    send = "Send either" if len(asked) > 1 else "Send"
    return Fixed(f"object with {names}"), Fixed(f"{MISSING_MESSAGE}. {send} {members}")
