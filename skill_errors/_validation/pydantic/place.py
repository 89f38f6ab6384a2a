"""Following an error's `loc` to a place in the caller's document.

`loc` mixes keys with union labels and markers, and a key may look like either. Walking the shape
beside the document tells them apart.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from skill_errors._core.pointers import escape
from skill_errors._core.redaction.names import is_secret_name
from skill_errors._core.texts import MAX_TEXT
from skill_errors._validation.paths import ABSENT, CONTAINERS, OBJECTS, Path, holds, value_at
from skill_errors._validation.phrases import ARRAY, OBJECT

from .error_types import MISSING, Error
from .shape import Member, Shape

_UNKNOWN = Shape()


class Union(NamedTuple):
    """A union that an error lies in."""

    shape: Shape
    depth: int  # the number of steps in the error's `loc` that come before the branch's label
    path: Path
    value: Any


class Place:
    """A position in the schema and the document at once."""

    def __init__(self, shape: Shape, value: Any, *, secret: bool) -> None:
        self.shape = shape
        self.value = value
        self.path: Path = ()
        self.secret = secret
        self.unions: list[Union] = []
        self.parent: tuple[Shape, Any] | None = None  # the container that holds the value
        self.may_merge = False  # other errors may be about this same place
        self.is_ambiguous = False  # another part of the schema may describe this place too
        self.is_key = False
        self.tag_of: Shape | None = None  # the tagged union whose tag is at fault
        self.short = False  # the document ends before `loc` does, so this is an ancestor
        self.in_json: Place | None = None  # where `loc` goes on, in the JSON that this string holds
        self._length = 0  # of the pointer

    @property
    def is_secret(self) -> bool:
        """Whether a name or a type on the way here marks a secret."""
        shape = self.shape
        return self.secret or shape.is_secret or (shape.has_secrets and shape.collects_secrets)

    @property
    def path_in_json(self) -> Path:
        """The path to the fault inside this string of JSON, if that is where it is."""
        return self.in_json.path if self.in_json else ()

    def follow(self, loc: Path, error: Error) -> None:
        """Go as far as the document allows along `loc`, which is the end of the error's own."""
        missing = error["type"] in MISSING
        while loc and not self.short:
            shape = self.shape
            self.secret = self.secret or shape.is_secret
            if shape.options:
                self.shape, self.is_ambiguous = _taking(shape.options, loc), True
            elif shape.branches:
                depth = len(error["loc"]) - len(loc)
                self.unions.append(Union(shape, depth, self.path, self.value))
                self.shape, loc = branch_of(shape, loc), loc[1:]
                self.may_merge = self.is_ambiguous = True
            elif member := _member(shape, loc):
                self.parent = shape, self.value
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
                self.parent = shape, self.value
                self.enter([loc[:1]], shape.rest or _UNKNOWN, missing and len(loc) == 1)
                loc = loc[1:]
            elif shape.inner and isinstance(self.value, str):
                with suppress(ValueError, TypeError):  # a validator changed the text first
                    self.in_json = Place(shape.inner, from_json(self.value), secret=self.secret)
                    self.in_json.follow(loc, error)
                    self.unions += [
                        u._replace(path=self.path + u.path) for u in self.in_json.unions
                    ]
                self._stop(shape)
            elif (path := guess_path(self.value, loc, error)) is not None:
                self.enter([path], _UNKNOWN, missing)
                return
            else:
                self._stop(shape)

    def enter(self, paths: list[Path], shape: Shape, may_be_absent: bool) -> None:
        """Step to a member, by the first of its paths that the document has."""
        path = paths[0]
        if len(paths) > 1:
            present = [path for path in paths if value_at(self.value, path) is not ABSENT]
            path = (present or [path for path in paths if holds(self.value, path[0])] or paths)[0]
        for index, step in enumerate(path, 1):
            if not holds(self.value, step):
                self._stop(Shape(ARRAY if isinstance(step, int) else OBJECT))
                return
            child = value_at(self.value, (step,))
            if isinstance(step, int) and step < 0 and not isinstance(self.value, OBJECTS):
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

    def enter_tag(self) -> None:
        """Step from a tagged union that chose no branch to its tag, which is what to repair."""
        union = self.tag_of = self.shape
        if union.tag:
            members = [m for _, b in union.branches for m in b.members.get(union.tag[-1][0], ())]
            self.enter(union.tag[::-1], Shape(is_secret=any(m.secret for m in members)), True)

    def _stop(self, shape: Shape) -> None:
        # What lies beneath is unknown now, so a scalar here may be some field's secret.
        if (self.shape.inner or self.shape).has_secrets and not isinstance(self.value, CONTAINERS):
            self.secret = True
        self.shape, self.short, self.may_merge = shape, True, True

    def _blames_key(self, loc: Path, error: Error) -> bool:
        """Return whether `loc` has pydantic's "[key]" marker, and not a key of that name."""
        is_real = value_at(self.value, loc[:2]) is not ABSENT
        return loc[1:2] == ("[key]",) and (not is_real or str(error.get("input")) == str(loc[0]))


def guess_path(value: Any, loc: Path, error: Error) -> Path | None:
    """Return `loc` less the steps that `value` lacks, or None unless that leads to the input."""
    missing, path = loc[-1:] if error["type"] in MISSING else (), []
    for step in loc[: len(loc) - len(missing)]:
        if (child := value_at(value, (step,))) is not ABSENT:
            value = child
            path.append(step)
    found = error.get("input", value)
    is_right = (missing and len(path) == len(loc) - 1) or value is found or value == found
    return (*path, *missing) if is_right else None


def _member(shape: Shape, loc: Path) -> Member | None:
    """Return the member that `loc` starts with. Aliases may share their first steps."""
    members = [m for m in shape.members.get(loc[0], ()) if loc[: len(m.loc)] == m.loc]
    if len(members) > 1:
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


def branch_of(union: Shape, loc: Path) -> Shape:
    """Return the branch whose label starts `loc`. In a recursive schema, that may be shortened."""
    return _taking(union.labelled.get(loc[0]) or union.alternatives, loc[1:])
