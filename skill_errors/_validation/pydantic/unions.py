"""Turning pydantic's errors, which cover every branch of a union, into the faults to report.

The errors of a recursive union double at each level. So a branch is judged by its `loc` where
that is enough, and only the errors of the likely branches are followed into the document.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from skill_errors._validation.faults import Fault, merged
from skill_errors._validation.paths import CONTAINERS, Path
from skill_errors._validation.unions import Chooser, with_unknown_marked

from .error_types import CHOICES, MISSING, TAG_ERRORS, Error
from .place import Place, Union, branch_of
from .shape import Shape, ends

Found = tuple[Place, Error]
_Faults = list[Fault[Found]]

_BAD_TAG = (*CHOICES, *MISSING)  # the types of error that a `Literal` tag can have
_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Branch:
    """The errors of one branch. The first `depth` steps of each `loc` lead into it."""

    def __init__(self, errors: list[Error], depth: int, bad_tag: Sequence[Path] = ()) -> None:
        self.errors = errors
        self.depth = depth
        self._bad_tag = bad_tag  # of the tagged union that it is in, if that tried no branch

    def is_wrong_type(self) -> bool:
        return all(
            len(error["loc"]) == self.depth
            and (error["type"].endswith("_type") or error["type"] in _MISMATCHES)
            for error in self.errors
        )

    def at_tag(self, shape: Shape, tag: str) -> list[Error]:
        """Return the errors that refuse the member `tag`."""
        if (tag,) in self._bad_tag:
            return self.errors
        steps, depth = shape.steps_in_loc[tag], self.depth
        bad = (error for error in self.errors if error["type"] in _BAD_TAG)
        return [
            error for error in bad if len(error["loc"]) > depth and error["loc"][depth] in steps
        ]


class FaultFinder:
    """Finds the faults in one document. The first `skip` steps of a `loc` are not in it."""

    def __init__(self, shape: Shape, document: Any, skip: int, *, secret: bool) -> None:
        self._start = partial(Place, shape, document, secret=secret)
        self._skip = skip
        self._chooser = Chooser()
        self._places: dict[int, Place] = {}  # by the `id` of an error
        self._of_branches: dict[tuple[Shape, Path, int], _Faults] = {}

    def place_of(self, error: Error) -> Place:
        """Return the place in the document that an error is about."""
        if (place := self._places.get(id(error))) is None:
            place = self._start()
            place.follow(tuple(error["loc"][self._skip :]), error)
            if error["type"] in TAG_ERRORS and place.shape.branches:
                place.enter_tag()
            if place.may_merge:  # it is asked for again at each union that it lies in
                self._places[id(error)] = place
        return place

    def faults(self, errors: Sequence[Error], depth: int = 0) -> _Faults:
        """Return the faults for errors. Unions in the first `depth` steps of `loc` are settled."""
        found: list[_Faults] = []
        start = 0
        while start < len(errors):
            place = self.place_of(errors[start])
            if union := _next_union(place, depth):
                end = _end_of_union(errors, start, union.depth)
                found.append(self._of_union(union, errors[start:end]))
            else:
                end = start + 1
                found.append([_fault(place, errors[start])])
            start = end
        return merged(found)

    def _of_union(self, union: Union, errors: Sequence[Error]) -> _Faults:
        """Return the faults of the branch that the caller meant."""
        branches: dict[Shape, _Branch] = {}
        for shape, branch in _branches(union.shape, errors, union.depth):
            if (same := branches.setdefault(shape, branch)) is not branch:
                # A validator's own errors have labels that the union lacks, and none may be lost.
                same.errors = same.errors + (branch.errors if branch.depth == same.depth else [])
        fitting = tuple(shape for shape, branch in branches.items() if not branch.is_wrong_type())
        if not fitting:
            return merged([self.faults(each.errors, each.depth) for each in branches.values()])
        refuses = partial(_refuses_tag, branches)
        shortlist, tag = self._chooser.shortlist(fitting, union.value, refuses)
        if tag is not None:
            at_tag = (
                (branches[each].at_tag(each, tag), branches[each].depth) for each in shortlist
            )
            refusals = merged([self.faults(*each) for each in at_tag])
            return [fault._replace(tag_of=shortlist) for fault in refusals]
        faults = {}
        for shape in shortlist:
            branch = branches[shape]
            # In a recursive union, many routes lead to one branch with the same errors.
            key = shape, union.path, len(branch.errors)
            if key not in self._of_branches:
                self._of_branches[key] = self.faults(branch.errors, branch.depth)
            faults[shape] = self._of_branches[key]
        closest = self._chooser.closest(faults, union.value)
        return with_unknown_marked(closest, fitting, union.value, union.path)


def _next_union(place: Place, depth: int) -> Union | None:
    """Return the first union beyond `depth` that leaves a choice. A scalar's errors just merge."""
    for union in place.unions:
        if union.depth >= depth and not union.shape.tag and isinstance(union.value, CONTAINERS):
            return union
    return None


def _fault(place: Place, error: Error) -> Fault[Found]:
    path, is_missing = place.path + place.path_in_json, error["type"] in MISSING and not place.short
    return Fault(path, ((place, error),), is_missing=is_missing, is_key=place.is_key)


def _end_of_union(errors: Sequence[Error], start: int, depth: int) -> int:
    """Return the index after the last error that shares the first `depth` steps of this `loc`."""
    route = errors[start]["loc"][:depth]
    for index in range(start + 1, len(errors)):
        loc = errors[index]["loc"]
        if loc[:depth] != route or len(loc) == depth:
            return index
    return len(errors)


def _branches(union: Shape, errors: Sequence[Error], depth: int) -> Iterator[tuple[Shape, _Branch]]:
    """Yield the branches of a union, with each that is a union replaced by its own."""
    for _, group in groupby(errors, lambda error: error["loc"][depth]):
        own = list(group)
        shape = branch_of(union, tuple(own[0]["loc"][depth:]))
        if shape.branches and all(len(error["loc"]) > depth + 1 for error in own):
            yield from _branches(shape, own, depth + 1)
        elif shape.tag and own[0]["type"] in TAG_ERRORS:
            yield from ((end, _Branch(own, depth + 1, shape.tag)) for end in ends(shape))
        else:
            yield shape, _Branch(own, depth + 1)


def _refuses_tag(branches: dict[Shape, _Branch], shape: Shape, tag: str) -> bool:
    return bool(branches[shape].at_tag(shape, tag))
