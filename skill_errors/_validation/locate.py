"""From an error's `loc` to a place in the caller's document.

`loc` mixes keys with union labels and markers, and a key may look like either. Walking the
schema beside the document tells them apart.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from itertools import chain, groupby
from typing import Any, NamedTuple

from pydantic_core import from_json

from skill_errors._core.redaction import is_secret_name, search
from skill_errors._core.violation import MAX_TEXT, escape

from .expected import ARRAY, CHOICES, MISSING, OBJECT, TAG_ERRORS
from .shape import Member, Path, Shape, ends

ABSENT: Any = object()
_UNKNOWN = Shape()
_OBJECTS = (dict, Mapping)  # the first is far quicker to check
_CONTAINERS = (list, tuple, *_OBJECTS)


class Branch(NamedTuple):
    """The branch of a union that an error lies in."""

    union: Shape
    loc: Path  # the part of the error's `loc` that leads to the union, and then the branch's label
    depth: int  # of the union's place in the document
    shape: Shape
    value: Any


class Place:
    """A position in the schema and the document at once."""

    def __init__(self, shape: Shape, value: Any, secret: bool) -> None:
        self.shape = shape
        self.value = value
        self.path: Path = ()
        self.secret = secret
        self.branches: list[Branch] = []
        self.may_merge = False  # other errors may be about this same place
        self.is_ambiguous = False  # another part of the schema may describe this place too
        self.is_key = False
        self.short = False  # the document ends before `loc` does, so this is an ancestor
        self._length = 0  # of the pointer

    @property
    def is_secret(self) -> bool:
        """Whether a name or a type on the way here marks a secret."""
        return self.secret or self.shape.secret

    def follow(self, whole: Path, error: Mapping[str, Any]) -> None:
        """Go as far along an error's `loc` as the document allows."""
        loc, missing = whole, error["type"] in MISSING
        while loc and not self.short:
            shape = self.shape
            self.secret = self.is_secret
            if shape.options:
                self.shape, self.is_ambiguous = _taking(shape.options, loc), True
            elif shape.branches:
                self.shape, loc = _taking(_labelled(shape, loc[0]), loc[1:]), loc[1:]
                start = whole[: len(whole) - len(loc)]
                self.branches.append(Branch(shape, start, len(self.path), self.shape, self.value))
                self.may_merge = self.is_ambiguous = True
            elif member := _member(shape, loc):
                self.is_ambiguous |= len(shape.members[loc[0]]) > 1
                loc = loc[len(member.loc) :]
                self.enter(member.paths, member.shape, missing and not loc)
                self.secret = self.secret or member.secret
            elif shape.keys and not missing and self._blames_key(loc, error):
                self.enter([loc[:1]], shape.keys, False)
                self.value, self.is_key = loc[0], True
                self.may_merge |= len(loc) > 2  # the key's type is a union
                return
            elif shape.rest or shape.members:
                self.enter([loc[:1]], shape.rest or _UNKNOWN, missing and len(loc) == 1)
                loc = loc[1:]
            elif (path := guess_path(self.value, loc, error)) is not None:
                self.enter([path], _UNKNOWN, missing)
                return
            else:
                self._stop(shape)

    def enter(self, paths: list[Path], shape: Shape, may_be_absent: bool) -> None:
        """Step to a member, by the first of its paths that the document has."""
        present = (path for path in paths if value_at(self.value, path) is not ABSENT)
        fitting = (path for path in paths if _holds(self.value, path[0]))
        path = next(chain(present, fitting, paths)) if len(paths) > 1 else paths[0]
        for index, step in enumerate(path, 1):
            if not _holds(self.value, step):
                self._stop(Shape(ARRAY if isinstance(step, int) else OBJECT))
                return
            child = value_at(self.value, (step,))
            if isinstance(step, int) and step < 0 and not isinstance(self.value, _OBJECTS):
                step = max(step + len(self.value), 0) if child is not ABSENT else len(self.value)
            self._length += len(escape(str(step)[:MAX_TEXT]))
            if self._length > MAX_TEXT or (child is ABSENT and not may_be_absent):
                self._stop(self.shape)
                return
            self.value, self.path = child, (*self.path, step)
            self.secret = self.secret or is_secret_name(step)
            if child is ABSENT and index < len(path):
                self.shape = Shape(ARRAY if isinstance(path[index], int) else OBJECT)
                return
        self.shape = shape

    def _stop(self, shape: Shape) -> None:
        # What lies beneath is unknown now, so a scalar here may be some field's secret.
        if (self.shape.inner or self.shape).has_secrets and not isinstance(self.value, _CONTAINERS):
            self.secret = True
        self.shape, self.short, self.may_merge = shape, True, True

    def _blames_key(self, loc: Path, error: Mapping[str, Any]) -> bool:
        """Return whether `loc` has pydantic's "[key]" marker, and not a key of that name."""
        is_real = value_at(self.value, loc[:2]) is not ABSENT
        return loc[1:2] == ("[key]",) and (not is_real or str(error.get("input")) == str(loc[0]))


def guess_path(value: Any, loc: Path, error: Mapping[str, Any]) -> Path | None:
    """Return `loc` less the steps that `value` lacks, or None unless that leads to the input."""
    missing, path = loc[-1:] if error["type"] in MISSING else (), []
    for step in loc[: len(loc) - len(missing)]:
        if (child := value_at(value, (step,))) is not ABSENT:
            value = child
            path.append(step)
    found = error.get("input", value)
    is_right = value is found or value == found or (missing and len(path) == len(loc) - 1)
    return (*path, *missing) if is_right else None


def secrets_in(shape: Shape, document: Any) -> Iterator[object]:
    """Yield the values of the document that only its schema shows to be secret."""
    work, seen = [(shape, document)], {}
    while work:
        shape, value = work.pop()
        if not shape.has_secrets or (shape, id(value)) in seen:
            continue
        seen[shape, id(value)] = value  # kept alive, so that its id is not used again
        if shape.secret:
            yield value
        if shape.inner and isinstance(value, str):
            with suppress(ValueError, TypeError):
                work.append((shape.inner, inner := from_json(value)))
                yield from search([inner])[1]
        work += [(other, value) for other in shape.alternatives]
        if shape.rest and isinstance(value, _CONTAINERS):
            children = value.values() if isinstance(value, _OBJECTS) else value
            work += [(shape.rest, child) for child in children]
        for member in chain(*shape.members.values()):
            children = [value_at(value, path) for path in member.paths]
            work += [(member.shape, child) for child in children]
            yield from children if member.secret else ()


def _holds(value: object, step: object) -> bool:
    return isinstance(value, _OBJECTS) or (isinstance(value, (list, tuple)) and type(step) is int)


def value_at(value: Any, path: Path) -> Any:
    """Return what a document has at `path`, or ABSENT."""
    for step in path:
        if isinstance(value, _OBJECTS):
            value = value.get(step, ABSENT)
        else:
            is_inside = _holds(value, step) and -len(value) <= step < len(value)
            value = value[step] if is_inside else ABSENT
    return value


def _member(shape: Shape, loc: Path) -> Member | None:
    """Return the member that `loc` starts with. Aliases may share their first steps."""
    members = [m for m in shape.members.get(loc[0], ()) if loc[: len(m.loc)] == m.loc]
    members.sort(key=lambda m: (not _takes(m.shape, loc[len(m.loc) :]), -len(m.loc)))
    return members[0] if members else None


def _taking(shapes: list[Shape], loc: Path) -> Shape:
    """Return the shape in which `loc` makes the most sense."""
    if len(shapes) == 1 or not loc:
        return shapes[0]
    return max(shapes, key=lambda shape: (loc[0] in shape.members, _takes(shape, loc)))


def _takes(shape: Shape, loc: Path) -> bool:
    if not loc or loc[0] in shape.members or shape.alternatives:
        return True
    return shape.rest is not None and shape.is_array == isinstance(loc[0], int)


def _labelled(union: Shape, label: object) -> list[Shape]:
    """Return the branches that go by `label`. In a recursive schema, pydantic may shorten one."""
    named = [s for name, s in union.branches if label in (name, getattr(name, "value", name))]
    return named or union.alternatives


# Which of a union's branches to report.
#
# pydantic reports every branch, but the caller meant one. The JSON type of the value shows which,
# and so does a member that is a `Literal` in each branch.


Found = tuple[Place, Mapping[str, Any]]

BAD_TAG = (*CHOICES, *MISSING)  # the types of error that a `Literal` tag can have
_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    UNRELATED = 1  # the value has a tag, and nothing that belongs to this branch without one
    WRONG_TAG = 2
    DEFAULT_TAG = 3
    POSSIBLE = 4
    RIGHT_TAG = 5


def of_chosen_branches(found: list[Found], level: int = 0) -> list[Found]:
    """Return the errors of the branches that fit best. `level` counts the unions around these."""
    kept: list[Found] = []
    for union, errors in groupby(found, lambda each: _union_at(each[0], level)):
        if union is None:
            kept += errors
            continue
        by_label = groupby(errors, lambda each: each[0].branches[level].loc[-1])
        # The inner unions go first: a branch that was not chosen says nothing of the outer one.
        judged = [_judge(of_chosen_branches(list(own), level + 1), level) for _, own in by_label]
        best = max(fit for fit, _ in judged)
        kept += (each for fit, own in judged if fit == best for each in own)
    return kept


def _union_at(place: Place, level: int) -> Path | None:
    return place.branches[level].loc[:-1] if level < len(place.branches) else None


def _judge(errors: list[Found], level: int) -> tuple[_Fit, list[Found]]:
    """Return how well one branch fits. If its tag is wrong, its other errors do not matter."""
    branch = errors[0][0].branches[level]
    if at_tag := [each for each in errors if _is_at_tag(branch, *each)]:
        return _Fit.WRONG_TAG, at_tag
    if all(_is_wrong_type(branch, *each) for each in errors):
        return _Fit.WRONG_TYPE, errors
    return _fit_by_tag(branch), errors


def _is_at_tag(branch: Branch, place: Place, error: Mapping[str, Any]) -> bool:
    tag, beneath = branch.union.literal_tag, place.path[branch.depth :]
    kinds = TAG_ERRORS if not beneath else BAD_TAG if beneath == (tag,) else ()
    return tag is not None and error["type"] in kinds


def _is_wrong_type(branch: Branch, place: Place, error: Mapping[str, Any]) -> bool:
    # A scalar fails every branch at one place, and those errors merge.
    is_mismatch = error["type"].endswith("_type") or error["type"] in _MISMATCHES
    return is_mismatch and len(place.path) == branch.depth and isinstance(place.value, dict | list)


def _fit_by_tag(branch: Branch) -> _Fit:
    """Return the fit of a branch that has no error at the tag, perhaps because it has no tag."""
    tag, own = branch.union.literal_tag, ends(branch.shape)
    if tag is None or not isinstance(branch.value, _OBJECTS):
        return _Fit.POSSIBLE
    if all(end.choices(tag) for end in own):
        return _Fit.RIGHT_TAG if tag in branch.value else _Fit.DEFAULT_TAG
    names = {name for end in own for name in end.members}
    shared = {name for end in ends(branch.union) if end.choices(tag) for name in end.members}
    is_related = not names or tag in names or any(name in branch.value for name in names - shared)
    return _Fit.POSSIBLE if is_related or tag not in branch.value else _Fit.UNRELATED
