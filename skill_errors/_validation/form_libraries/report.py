"""The walk through a form library's messages, beside its fields and the caller's document."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._core.pointers import escape
from skill_errors._core.redaction.names import SECRET_LOCATIONS, is_secret_name
from skill_errors._core.texts import MAX_TEXT, fixed
from skill_errors._validation.paths import ABSENT, Path
from skill_errors._validation.phrases import MISSING_MESSAGE
from skill_errors._validation.refusals import invalid

from .library import Key, Library

_SCALARS = (str, int, float)


def list_errors(
    library: Library, field: Any, document: Any, errors: Any, location: str | None = None
) -> SkillValidationError:
    """Return the error with a violation for each message in `errors`.

    Args:
        library: The library that `field` and `errors` come from.
        field: The serializer, form or schema that checked the document.
        document: What it was given.
        errors: A message, or dicts and lists that lead to messages.
        location: Where the document's members came from, unless that is the body.
    """
    listing = Listing(document, _passwords(library, field, document))
    if location in SECRET_LOCATIONS:
        listing.include(secrets=document.values() if isinstance(document, Mapping) else ())
    root = _Place(field, document, pointer=None if location or library.rename else "")
    _Walk(library, listing, location).visit(errors, root)
    return invalid(listing)


@dataclass(slots=True)
class _Place:
    """A position in the fields and the document at once."""

    field: Any
    value: Any
    path: Path = ()
    is_secret: bool = False
    is_unknown: bool = False  # no field takes this member
    pointer: str | None = None  # only for a known member of the body that is not secret


class _Walk:
    def __init__(self, library: Library, listing: Listing, location: str | None) -> None:
        self._library = library
        self._listing = listing
        self._location = location
        # The items of a list share their fields, and mostly their faults, so we remember both.
        self._children: dict[tuple[int, Any], _Place] = {}
        self._texts: dict[tuple[int, str], tuple[str, str]] = {}

    def visit(self, errors: Any, place: _Place) -> None:
        """List the errors at and below `place`."""
        if self._listing.is_full:
            self._listing.leave_out(_count(errors))
        elif isinstance(errors, dict):
            for key, inner in self._library.members(place.field, errors):
                below = self._enter(place, key, inner)
                self.visit(inner.errors if type(inner) is Key else inner, below)
        elif isinstance(errors, list):
            for index, inner in enumerate(errors):
                if isinstance(inner, str):
                    self._add(inner, place)
                elif self._library.lists_hold_items:
                    self.visit(inner, self._enter(place, index, inner))
                else:
                    self.visit(inner, place)
        else:
            self._add(errors, place)

    def _enter(self, parent: _Place, key: Any, errors: Any) -> _Place:
        """Return the place of the `errors` that the library has under `key`."""
        if key in self._library.whole:
            return parent
        path = (*parent.path, key)
        if type(errors) is Key:
            return _Place(errors.field, key, path, parent.is_secret, parent.is_unknown)
        # All the items of a list have one field, unlike those of a tuple.
        is_item = type(key) is int and not hasattr(parent.field, "tuple_fields")
        known = id(parent.field), 0 if is_item else key
        if (child := self._children.get(known)) is None:
            child = self._children[known] = self._child(parent.field, key)
        is_secret = child.is_secret or parent.is_secret
        if isinstance(parent.value, _SCALARS):
            # The library made a container of this, which the caller's document lacks.
            return _Place(child.field, parent.value, parent.path, is_secret, parent.is_unknown)
        is_unknown = child.is_unknown or parent.is_unknown
        pointer = None
        if parent.pointer is not None and child.pointer is not None:
            pointer = f"{parent.pointer}/{key}" if is_item else parent.pointer + child.pointer
        return _Place(child.field, _member(parent.value, key), path, is_secret, is_unknown, pointer)

    def _child(self, field: Any, key: Any) -> _Place:
        """Return what `field` says of its member `key`, wherever in the document they are."""
        child = _Place(self._library.child(field, key), ABSENT)
        child.is_secret = self._library.is_password(child.field) or is_secret_name(key)
        has_members = hasattr(field, "fields") or hasattr(field, "nested")
        child.is_unknown = has_members and child.field is None
        if not (child.is_secret or child.is_unknown):
            child.pointer = escape(key)[: MAX_TEXT + 1]
        return child

    def _add(self, given: Any, place: _Place) -> None:
        known = id(place.field), str(given)
        if (texts := self._texts.get(known)) is None:
            expected, message = self._library.texts(place.field, given)
            texts = self._texts[known] = fixed(expected), message
        expected, message = texts
        actual = None if message is MISSING_MESSAGE or place.value is ABSENT else place.value
        if place.pointer is not None and len(place.pointer) <= MAX_TEXT:
            self._listing.add_at(place.pointer, expected, actual, message)
            return
        path = place.path[:1] if self._location else place.path  # a parameter is named whole
        if self._library.rename:
            path = self._library.rename(path)
        self._listing.add(
            path,
            expected,
            actual,
            message,
            self._location,
            secret=place.is_secret,
            unknown=place.is_unknown,
        )


def _member(container: Any, key: Any) -> Any:
    try:
        return container[key]
    except (LookupError, TypeError):
        return ABSENT


def _count(errors: Any) -> int:
    if isinstance(errors, dict | list):
        return sum(map(_count, errors.values() if isinstance(errors, dict) else errors))
    return _count(errors.errors) if type(errors) is Key else 1


def _passwords(library: Library, field: Any, document: Any) -> Iterator[Any]:
    """Yield the values that only their fields show to be secret."""
    work = [(field, [document])]
    while work:
        field, values = work.pop()
        if library.is_password(field):
            yield from values
            continue
        # Each field is looked up once for all the values that it checks, as there may be many.
        by_key: dict[Any, list[Any]] = defaultdict(list)
        for value in values:
            if isinstance(value, list) and not hasattr(field, "tuple_fields"):
                by_key[0] += value
            elif type(value) not in _SCALARS and isinstance(value, Mapping | list | tuple):
                for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                    by_key[key].append(item)
        children = ((library.child(field, key), members) for key, members in by_key.items())
        work += [(child, members) for child, members in children if child is not None]
