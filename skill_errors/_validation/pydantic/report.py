"""Listing the violations for pydantic's errors in one document."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skill_errors._core.listing import Listing
from skill_errors._core.redaction.documents import contents
from skill_errors._core.redaction.names import SECRET_LOCATIONS
from skill_errors._core.texts import MAX_TEXT, Fixed
from skill_errors._validation.paths import ABSENT, Path, value_at
from skill_errors._validation.phrases import NO_SUCH_FIELD

from .error_types import MISSING, TAG_ERRORS, Error
from .place import Place
from .secrets import secrets_in
from .shape import Shape
from .texts import Texts, merged, texts_for
from .unions import BAD_TAG, Found, of_chosen_branches

_ECHO = "default_factory_not_called"  # this error only follows from another
_MAX_REMEMBERED = 64  # messages, for each place in a schema


@dataclass
class Report:
    """Lists the violations of one document: a body, or the parameters of one location.

    Args:
        listing: Where the violations go.
        shape: The schema.
        document: What the caller sent.
        location: "query", "path", "header" or "cookie" for parameters.
        secret: Whether to show no value at all, as when the schema is not known.
        rename: Returns the path that the caller knows, if the framework rearranged the document.
    """

    listing: Listing
    shape: Shape
    document: Any
    location: str | None = None
    secret: bool = False
    rename: Callable[[Path], Path] | None = None

    def add(self, errors: Sequence[Error], skip: int = 0) -> None:
        """List `errors`, leaving out the first `skip` steps of each `loc`. Call it only once."""
        listing, shape, document = self.listing, self.shape, self.document
        self._errors, self._skip = errors, skip
        self._waiting: list[Found] = []  # errors that may merge with those that follow
        self._skipped: Path = ()  # the start of `loc` for errors that are not worth following
        self._tag: Path | None = None  # the `loc` of the one among them that is
        self._routes: dict[tuple[Shape, Path], Path] = {}  # the first `loc` to reach each union
        listing.include(document, secrets_in(shape, document))
        if self.secret:
            listing.hide(document)
        if self.location in SECRET_LOCATIONS:
            # Only the headers that the route reads: a Content-Length of 2 would garble messages.
            listing.include(secrets=[value_at(document, (name,)) for name in shape.names])
            self.secret = True
        is_usual = not (self.location or self.rename or self.secret or self.shape.secret)
        for error in self._list_the_usual() if is_usual else errors:
            self._take(error)
        if self._waiting:
            self._list_waiting()

    def _list_the_usual(self) -> Iterator[Error]:
        """List the usual errors, several times as fast as `_take` would, and yield the others.

        A usual error lies down ordinary fields and items, and its texts have been made before.
        pydantic has no way to list errors by the keys of the document, so we walk each `loc`.
        """
        root, document, waiting = self.shape, self.document, self._waiting
        add, skip = self.listing.add_stock, self._skip
        for error in self._errors:
            shape, value, pointer = root, document, ""
            try:
                for step in error["loc"][skip:]:
                    if shape.plain_items and type(value) is list:
                        shape, value, pointer = shape.plain_items, value[step], f"{pointer}/{step}"
                    else:
                        suffix, shape = shape.plain_fields[step]
                        value, pointer = value.get(step, ABSENT), pointer + suffix
                kind, expected, message = shape.texts[error["msg"]]
                is_usual = kind == error["type"] and (value is ABSENT) is (kind == "missing")
            except (LookupError, TypeError, AttributeError):
                is_usual = False
            if not is_usual or len(pointer) > MAX_TEXT:
                yield error
                continue
            if waiting:
                self._list_waiting()
            add(pointer, expected, None if value is ABSENT else value, message)

    def _take(self, error: Error) -> None:
        loc = tuple(error["loc"][self._skip :])
        is_skipped = self._skipped and loc[: len(self._skipped)] == self._skipped
        if (is_skipped and loc != self._tag) or error["type"] == _ECHO:
            return
        place = Place(self.shape, self.document, self.secret)
        place.follow(loc, error)
        self._skipped, self._tag = self._dead_end(place)
        if place.may_merge:
            self._waiting.append((place, error))
        else:
            self._list_waiting()
            self._list([(place, error)])

    def _dead_end(self, place: Place) -> tuple[Path, Path | None]:
        """Return the start of `loc` for errors that add nothing, and the one exception to that.

        The errors of a recursive union double at each level. Nearly all of them lie in a branch
        whose tag is wrong, or repeat what another branch without a tag found.
        """
        untagged = True
        for union, loc, depth, _, _ in place.branches:
            route = loc[:-1]
            if untagged and self._routes.setdefault((union, place.path[:depth]), route) != route:
                return route, None
            untagged &= union.literal_tag is None
            if not untagged and (tag := (*loc, union.literal_tag)) in self._bad_tags:
                return loc, tag
        return (), None

    @cached_property
    def _bad_tags(self) -> set[Path]:
        return {tuple(e["loc"][self._skip :]) for e in self._errors if e["type"] in BAD_TAG}

    def _list_waiting(self) -> None:
        by_place: dict[tuple[Path, bool, Path], list[Found]] = {}
        for place, error in of_chosen_branches(self._waiting):
            path = place.path
            if error["type"] in TAG_ERRORS and place.shape.tag:
                path += place.shape.tag[-1]  # to merge with other branches' errors at the tag
            by_place.setdefault((path, place.is_key, place.path_in_json), []).append((place, error))
        self._waiting.clear()
        for found in by_place.values():
            self._list(found)

    def _list(self, found: list[Found]) -> None:
        """List one violation, for the errors that `found` has at one place."""
        if self.listing.is_full:
            self.listing.leave_out()
            return
        place, error = found[0]
        secret = any(self._is_secret(*each) for each in found)
        # A recursive union repeats one error many times.
        distinct: dict[object, Found] = {}
        for other, its in found:
            other.secret = secret
            distinct.setdefault((other.shape, its["type"], str(its["msg"])), (other, its))
        texts = [self._texts(*each) for each in distinct.values()]
        expected, message = merged(texts, place.is_key)
        is_absent = place.value is ABSENT or (error["type"] in MISSING and not place.short)
        path = self.rename(place.path) if self.rename else place.path
        path = path[:1] if self.location else path  # a parameter is named whole, even a list
        actual, unknown = None if is_absent else place.value, expected == NO_SUCH_FIELD
        self.listing.add(path, expected, actual, message, self.location, place.is_secret, unknown)

    def _texts(self, place: Place, error: Error) -> Texts:
        """Return the texts for an error, and remember those of a usual one."""
        kind, remembered = error["type"], place.shape.texts
        expected, message = texts_for(place, error)
        is_stock = isinstance(expected, Fixed) and isinstance(message, Fixed)
        is_special = kind in TAG_ERRORS or expected == NO_SUCH_FIELD
        is_special |= place.is_secret or place.short or place.is_key
        has_room = len(remembered) < _MAX_REMEMBERED and len(error["msg"]) <= MAX_TEXT
        if is_stock and has_room and not is_special:
            remembered[error["msg"]] = kind, expected[:MAX_TEXT], message[:MAX_TEXT]
        return expected, message

    def _is_secret(self, place: Place, error: Error) -> bool:
        # Another branch of a union, or another name for the field, may call the value a secret.
        doubtful = place.is_ambiguous or error["type"] == "extra_forbidden"
        if doubtful and self.shape.has_secrets and not isinstance(place.value, dict | list):
            return place.is_secret or not self._secrets.isdisjoint(contents([place.value]).scalars)
        return place.is_secret

    @cached_property
    def _secrets(self) -> set[str]:
        return set(contents(secrets_in(self.shape, self.document)).scalars)
