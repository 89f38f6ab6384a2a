"""Violations from nested error messages, as DRF, Django's forms and marshmallow give them.

We walk the messages beside the library's fields and the caller's document. A `Library` knows how
its fields nest, and what each of them expected.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from string import Formatter
from typing import Any, NamedTuple

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.introspection import class_names
from skill_errors._core.listing import Listing
from skill_errors._core.pointers import escape
from skill_errors._core.redaction import SECRET_LOCATIONS, is_secret_name
from skill_errors._core.texts import MAX_TEXT, Fixed

from .paths import ABSENT, Path
from .phrases import ANYTHING, MISSING_MESSAGE, PHRASES, checked
from .refusals import invalid

_HERE = object()  # in place of a key, for errors that lead no further
_SCALARS = (str, int, float)
_UNKNOWN, _SECRET = 1, 2  # flags for why a value is hidden; it is only described if unknown

# The libraries name their fields alike, but for the "Field" at the end.
_TYPES = {
    "Boolean": PHRASES["bool"],
    "Integer": PHRASES["int"],
    "Float Decimal Number": PHRASES["float"],
    "Char String": PHRASES["str"],
    "Email": "string (email format)",
    "Regex Slug": checked(PHRASES["str"]),
    "URL Url": PHRASES["url"],
    "UUID": PHRASES["uuid"],
    "Date": PHRASES["date"],
    "Time": PHRASES["time"],
    "DateTime": PHRASES["datetime"],
    "Duration": PHRASES["timedelta"],
    "File Upload": "file",
    "List ListSerializer ManyRelated Tuple": PHRASES["list"],
    "Dict Mapping Nested Serializer BaseForm Schema Model": PHRASES["dict"],
}
_TYPE_OF_CLASS = {name: phrase for names, phrase in _TYPES.items() for name in names.split()}


class Library(ABC):
    """How one library's fields nest and complain. A field is None where it is not known."""

    # The keys that hold messages about a whole object, and not about one of its members.
    whole: Collection[str] = ()
    # Whether the dicts in a list of errors are those of the items with the same indexes.
    lists_hold_items = False
    # Returns a path as the caller wrote it, if the keys were changed on their way in.
    rename: Callable[[Path], Path] | None = None

    @abstractmethod
    def child(self, field: Any, key: Any) -> Any:
        """Return the field that checks the member or item `key` of `field`."""

    @abstractmethod
    def texts(self, field: Any, message: Any) -> tuple[str, str]:
        """Return `expected` and `message`. That is `MISSING_MESSAGE` if no value was sent."""

    @abstractmethod
    def is_password(self, field: Any) -> bool:
        """Return whether the field's values are secret, whatever its name."""

    def members(self, field: Any, errors: Any) -> Iterable[tuple[Any, Any]]:
        """Return each key in a dict of `field`'s errors, with the errors under it."""
        return errors.items()  # type: ignore[no-any-return]


class Key(NamedTuple):
    """Among a member's errors, those that `field` found in its key and not in its value."""

    field: Any
    errors: Any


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
    pointer = None if location else ""
    _Walk(library, listing, location).visit(errors, field, document, (), pointer, 0)
    return invalid(listing)


class _Walk:
    def __init__(self, library: Library, listing: Listing, location: str | None) -> None:
        self.library, self.listing, self.location = library, listing, location
        # The items of a list share their fields, and mostly their faults, so we remember both.
        self._steps: dict[tuple[int, Any], tuple[Any, int, str | None]] = {}
        self._texts: dict[tuple[int, str], tuple[str, str, bool]] = {}

    def visit(
        self, errors: Any, field: Any, value: Any, path: Path, pointer: str | None, hide: int
    ) -> None:
        """List the errors at and below `path`. It has a `pointer` if it is an ordinary place."""
        library, listing = self.library, self.listing
        if listing.is_full:
            listing.unlisted += _count(errors)
            return
        if type(errors) is list and len(errors) == 1 and isinstance(errors[0], str):
            self._add(errors[0], field, value, path, pointer, hide)
            return
        if isinstance(errors, dict):
            members = library.members(field, errors)
        elif isinstance(errors, list):
            members = (
                (index if library.lists_hold_items and not isinstance(inner, str) else _HERE, inner)
                for index, inner in enumerate(errors)
            )
        else:
            self._add(errors, field, value, path, pointer, hide)
            return
        for key, inner in members:
            if key is _HERE or key in library.whole:
                self.visit(inner, field, value, path, pointer, hide)
                continue
            child, own, step = self._steps.get((id(field), key)) or self._step(field, key)
            if type(inner) is Key:
                self.visit(inner.errors, inner.field, key, (*path, key), None, hide)
            elif isinstance(value, _SCALARS):
                # The library made a container of this, which the caller's document lacks.
                self.visit(inner, child, value, path, None, hide | own & _SECRET)
            else:
                below = None if pointer is None or step is None else pointer + step
                try:
                    member = value[key]
                except (LookupError, TypeError):
                    member = ABSENT
                self.visit(inner, child, member, (*path, key), below, hide | own)

    def _step(self, field: Any, key: Any) -> tuple[Any, int, str | None]:
        """Return a member's field, why its value is hidden, and its step of an ordinary pointer."""
        child = self.library.child(field, key)
        has_members = hasattr(field, "fields") or hasattr(field, "nested")
        hide = _UNKNOWN if child is None and has_members else 0
        if self.library.is_password(child) or is_secret_name(key):
            hide = _SECRET
        if hide or self.library.rename:
            return child, hide, None
        if type(key) is int:
            return child, 0, f"/{key}"
        step = self._steps[id(field), key] = child, 0, escape(key)[: MAX_TEXT + 1]
        return step

    def _add(
        self, given: Any, field: Any, value: Any, path: Path, pointer: str | None, hide: int
    ) -> None:
        listing, location, known = self.listing, self.location, (id(field), str(given))
        if (texts := self._texts.get(known)) is None:
            expected, message = self.library.texts(field, given)
            texts = expected[:MAX_TEXT], listing.text(message), message is MISSING_MESSAGE
            self._texts[known] = texts
        expected, message, missing = texts
        actual = None if missing or value is ABSENT else value
        if pointer is not None and len(pointer) <= MAX_TEXT:
            listing.append(pointer, expected, actual, message)
            return
        secret = hide >= _SECRET or location in SECRET_LOCATIONS
        if secret and expected.startswith("length"):
            message = f"Expected {expected}"  # Django's message gives the value's length
        path = path[:1] if location else path  # a parameter is named whole
        path = self.library.rename(path) if self.library.rename else path
        message = message if message in listing.unscrubbed else Fixed(message)
        listing.add(path, Fixed(expected), actual, message, location, secret, unknown=hide > 0)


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


def fits(message: str, template: object) -> bool:
    """Return whether `message` may have been made from `template`, by `str.format`."""
    texts = [text for text, *_ in Formatter().parse(str(template or "")) if text]
    return bool(texts) and all(text in message for text in texts)


def type_phrase(field: Any) -> str:
    """Return the type of value that a field takes. Its nearest class that we know decides."""
    names = (name.partition(".")[2].removesuffix("Field") for name in class_names(field))
    return next((_TYPE_OF_CLASS[name] for name in names if name in _TYPE_OF_CLASS), ANYTHING)


def limit_phrase(kind: str, limit: object) -> str:
    """Return the phrase for one `kind` of pydantic's errors, with its limit filled in."""
    return re.sub(r"\{\w+\}", "{}", PHRASES[kind]).format(limit)
