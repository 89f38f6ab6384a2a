"""From an error's `loc` to a place in the caller's document.

`loc` mixes keys with union labels and markers, and a key may look like either. Walking the
schema beside the document tells them apart.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from itertools import groupby
from typing import Any, NamedTuple

from pydantic_core import from_json

from skill_errors._core.redaction import is_secret_name
from skill_errors._core.violation import MAX_TEXT, escape

from .expected import ARRAY, CHOICES, MISSING, OBJECT, TAG_ERRORS
from .shape import Member, Path, Shape

ABSENT: Any = object()
_UNKNOWN = Shape()
_OBJECTS = (dict, Mapping)  # the first is far quicker to check
_CONTAINERS = (list, tuple, *_OBJECTS)


class Branch(NamedTuple):
    """The branch of a union that an error lies in."""

    union: Path  # the part of `loc` that leads to the union
    label: object
    depth: int  # of the union's place in the document
    tag: Any  # the member that tells the union's objects apart, if one does


class Place:
    """A position in the schema and the document at once."""

    __slots__ = (
        "_length",
        "branches",
        "is_ambiguous",
        "is_key",
        "may_merge",
        "path",
        "secret",
        "shape",
        "short",
        "value",
    )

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

    def follow(self, whole: Path, error: Mapping[str, Any], missing: bool) -> None:
        """Go as far along an error's `loc` as the document allows."""
        loc = whole
        while loc and not self.short:
            shape = self.shape
            self.secret = self.is_secret
            if shape.options:
                self.shape, self.is_ambiguous = _taking(shape.options, loc), True
            elif shape.branches:
                union = whole[: -len(loc)]
                self.branches.append(Branch(union, loc[0], len(self.path), shape.literal_tag))
                self.shape, loc = _taking(_labelled(shape, loc[0]), loc[1:]), loc[1:]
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
            else:
                self._guess(loc, error, missing)
                return

    def enter(self, paths: list[Path], shape: Shape, may_be_absent: bool) -> None:
        """Step to a member, by the first of its paths that the document has."""
        path = paths[0]
        if len(paths) > 1:
            fitting = [path for path in paths if _holds(self.value, path[0])] or paths
            path = next(
                (path for path in paths if value_at(self.value, path) is not ABSENT), fitting[0]
            )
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
        if self.shape.has_secrets and not isinstance(self.value, _CONTAINERS):
            self.secret = True
        self.shape, self.short, self.may_merge = shape, True, True

    def _blames_key(self, loc: Path, error: Mapping[str, Any]) -> bool:
        """Tell pydantic's "[key]" marker from a key of that name."""
        if loc[1:2] != ("[key]",):
            return False
        real_key = value_at(self.value, loc[:2]) is not ABSENT
        return not real_key or str(error.get("input")) == str(loc[0])

    def _guess(self, loc: Path, error: Mapping[str, Any], missing: bool) -> None:
        """With no schema, skip the steps that the document lacks, if that leads to the input."""
        value, path = self.value, []
        for step in loc[:-1] if missing else loc:
            if (child := value_at(value, (step,))) is not ABSENT:
                value = child
                path.append(step)
        found = error.get("input", value)
        if value is found or value == found or (missing and len(path) == len(loc) - 1):
            self.enter([(*path, loc[-1]) if missing else tuple(path)], _UNKNOWN, missing)
        else:
            self._stop(self.shape)


def secrets_in(shape: Shape, document: Any, secret: bool) -> Iterator[object]:
    """Find every scalar of the document that is a secret, by its name or by its type."""
    work, seen = [(shape, document, secret)], set()
    while work:
        shape, value, secret = work.pop()
        secret = secret or shape.secret
        if shape.inner and isinstance(value, str):
            with suppress(ValueError, TypeError):
                work.append((shape.inner, from_json(value), secret))
        if not isinstance(value, _CONTAINERS):
            if secret:
                yield value
        elif (shape, id(value), secret) not in seen:
            seen.add((shape, id(value), secret))
            work += [(other, value, secret) for other in shape.alternatives]
            for key, child in value.items() if isinstance(value, _OBJECTS) else enumerate(value):
                named = is_secret_name(key)
                if shape.rest or secret or named or not isinstance(child, (str, int, float)):
                    work.append((shape.rest or _UNKNOWN, child, secret or named))
            for members in shape.members.values():
                work += [
                    (member.shape, value_at(value, path), secret or member.secret)
                    for member in members
                    for path in member.paths
                ]


def _holds(value: object, step: object) -> bool:
    return isinstance(value, _OBJECTS) or (isinstance(value, (list, tuple)) and type(step) is int)


def value_at(value: Any, path: Path) -> Any:
    """Give what a document has at `path`, or ABSENT."""
    for step in path:
        if isinstance(value, _OBJECTS):
            value = value.get(step, ABSENT)
        elif _holds(value, step) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


def _member(shape: Shape, loc: Path) -> Member | None:
    """Find the member that `loc` starts with. Aliases may share their first steps."""
    members = [m for m in shape.members.get(loc[0], ()) if loc[: len(m.loc)] == m.loc]
    if len(members) > 1:
        members.sort(key=lambda m: (not _takes(m.shape, loc[len(m.loc) :]), -len(m.loc)))
    return members[0] if members else None


def _taking(shapes: list[Shape], loc: Path) -> Shape:
    """Choose the shape in which `loc` makes the most sense."""
    if len(shapes) == 1 or not loc:
        return shapes[0]
    return max(shapes, key=lambda shape: (loc[0] in shape.members, _takes(shape, loc)))


def _takes(shape: Shape, loc: Path) -> bool:
    if not loc or loc[0] in shape.members or shape.alternatives:
        return True
    return shape.rest is not None and shape.is_array == isinstance(loc[0], int)


def _labelled(union: Shape, label: object) -> list[Shape]:
    """Find the branches that go by `label`. In a recursive schema, pydantic may shorten one."""
    named = [
        shape for name, shape in union.branches if label in (name, getattr(name, "value", name))
    ]
    return named or union.alternatives


# Which of a union's branches to report.
#
# pydantic reports every branch, but the caller meant one. The JSON type of the value shows which,
# and so does a member that is a `Literal` in each branch.


Found = tuple[Place, Mapping[str, Any]]

_MISMATCHES = (*CHOICES, "none_required", "is_instance_of")


class _Fit(IntEnum):
    """How near a branch came to taking the value."""

    WRONG_TYPE = 0
    WRONG_TAG = 1
    CHOSEN = 2


def of_chosen_branches(found: list[Found], level: int = 0) -> list[Found]:
    """Keep the errors of the branches that fit best. `level` counts the unions around these."""
    kept: list[Found] = []
    for union, errors in groupby(found, lambda each: _union_at(each[0], level)):
        if union is None:
            kept += errors
            continue
        by_label = groupby(errors, lambda each: each[0].branches[level].label)
        # The inner unions go first: a branch that was not chosen says nothing of the outer one.
        judged = [_judge(of_chosen_branches(list(own), level + 1), level) for _, own in by_label]
        best = max(fit for fit, _ in judged)
        kept += (each for fit, own in judged if fit == best for each in own)
    return kept


def rejected_branch(place: Place, error: Mapping[str, Any]) -> Path | None:
    """If this error is at a branch's tag, give the start of `loc` for that branch's errors."""
    if place.branches and _fit(branch := place.branches[-1], place, error) is _Fit.WRONG_TAG:
        return (*branch.union, branch.label)
    return None


def _union_at(place: Place, level: int) -> Path | None:
    return place.branches[level].union if level < len(place.branches) else None


def _judge(errors: list[Found], level: int) -> tuple[_Fit, list[Found]]:
    """Say how well one branch fits. If its tag is wrong, its other errors do not matter."""
    fits = [_fit(place.branches[level], place, error) for place, error in errors]
    at_tag = [each for each, fit in zip(errors, fits, strict=True) if fit is _Fit.WRONG_TAG]
    return (_Fit.WRONG_TAG, at_tag) if at_tag else (max(fits), errors)


def _fit(branch: Branch, place: Place, error: Mapping[str, Any]) -> _Fit:
    """Say what one error shows of a branch that it lies in."""
    kind, beneath = error["type"], place.path[branch.depth :]
    if branch.tag is not None and (
        (beneath == (branch.tag,) and kind in (*CHOICES, *MISSING))
        or (not beneath and kind in TAG_ERRORS)
    ):
        return _Fit.WRONG_TAG
    # A scalar fails every branch at one place, and those errors merge.
    is_mismatch = kind.endswith("_type") or kind in _MISMATCHES
    if not beneath and is_mismatch and isinstance(place.value, dict | list):
        return _Fit.WRONG_TYPE
    return _Fit.CHOSEN
