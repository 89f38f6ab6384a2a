"""Listing the violations for pydantic's errors in one document."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from skill_errors._core.listing import Listing
from skill_errors._core.redaction.documents import contents
from skill_errors._core.redaction.names import SECRET_LOCATIONS
from skill_errors._core.texts import MAX_TEXT, Fixed
from skill_errors._validation.faults import Fault, texts_for_alternatives
from skill_errors._validation.forms import describe
from skill_errors._validation.outline import Outline
from skill_errors._validation.paths import ABSENT, OBJECTS, Path, value_at
from skill_errors._validation.phrases import NO_SUCH_FIELD
from skill_errors._validation.spelling import Speller, asking_about_tag

from .error_types import EXTRA, MISSING, TAG_ERRORS, Error
from .place import Place
from .secrets import secrets_in
from .shape import Shape, ends
from .texts import Texts, merged, texts_for
from .unions import FaultFinder, Found

_ECHO = "default_factory_not_called"  # this error only follows from another
_MAX_REMEMBERED = 64  # messages, for each place in a schema


def list_errors(
    listing: Listing,
    errors: Sequence[Error],
    shape: Shape,
    document: Any,
    location: str | None = None,
    *,
    secret: bool = False,
    skip: int = 0,
    rename: Callable[[Path], Path] | None = None,
) -> None:
    """List the violations of one document: a body, or the parameters of one location.

    Args:
        listing: Where the violations go.
        errors: All that pydantic found in the document.
        shape: The schema.
        document: What the caller sent.
        location: "query", "path", "header" or "cookie" for parameters.
        secret: Whether to show no value at all, as when the schema is not known.
        skip: How many steps the framework put at the start of each `loc`.
        rename: Returns the path that the caller knows, if the framework rearranged the document.
    """
    listing.include(document, secrets_in(shape, document))
    if secret:
        listing.hide(document)
    if location in SECRET_LOCATIONS:
        # Only the headers that the route reads: a Content-Length of 2 would garble messages.
        listing.include(secrets=[value_at(document, (name,)) for name in shape.names])
        secret = True
    report = _Report(listing, shape, document, location, rename, skip, secret=secret)
    is_usual = not (location or rename or secret or shape.is_secret)
    for error in report.list_the_usual(errors) if is_usual else errors:
        report.take(error)
    report.list_waiting()


@dataclass
class _Report:
    """The state of one call of `list_errors`."""

    listing: Listing
    shape: Shape
    document: Any
    location: str | None
    rename: Callable[[Path], Path] | None
    skip: int
    _: KW_ONLY
    secret: bool
    waiting: list[Error] = field(default_factory=list)  # they may merge with those that follow

    def list_the_usual(self, errors: Sequence[Error]) -> Iterator[Error]:
        """List the usual errors, several times as fast as `take` would, and yield the others.

        A usual error lies down ordinary fields and items, and its texts have been made before.
        pydantic has no way to list errors by the keys of the document, so we walk each `loc`.
        """
        root, document, waiting = self.shape, self.document, self.waiting
        add, skip = self.listing.add_known_public, self.skip
        for error in errors:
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
                self.list_waiting()
            add(pointer, expected, None if value is ABSENT else value, message)

    def take(self, error: Error) -> None:
        """List an error, or keep it until those that it may merge with have come."""
        if error["type"] == _ECHO:
            return
        if self.waiting or (place := self._finder.place_of(error)).may_merge:
            self.waiting.append(error)
        else:
            self._list([(place, error)])

    def list_waiting(self) -> None:
        """List the errors that were kept."""
        for fault in self._finder.faults(self.waiting) if self.waiting else ():
            if fault.alternatives:
                self._list_alternatives(fault)
            else:
                self._list(fault.causes, unknown=fault.is_unknown, tag_of=fault.tag_of)
        self.waiting.clear()

    @cached_property
    def _finder(self) -> FaultFinder:
        return FaultFinder(self.shape, self.document, self.skip, secret=self.secret)

    def _list_alternatives(self, fault: Fault[Found]) -> None:
        expected, message = texts_for_alternatives(
            fault, lambda member: describe(member.causes[0][0].shape, levels=0), self._speller.meant
        )
        self.listing.add(self._as_sent(fault.path), expected, {}, message, self.location)

    def _list(
        self, found: Sequence[Found], *, unknown: bool = False, tag_of: Sequence[Outline] = ()
    ) -> None:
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
            distinct.setdefault(
                (other.tag_of or other.shape, its["type"], str(its["msg"])), (other, its)
            )
        texts = [self._texts(*each) for each in distinct.values()]
        if any(expected == NO_SUCH_FIELD for expected, _ in texts):
            texts, unknown = self._with_allowed_names(texts, found), True
        expected, message = merged(texts, place.is_key)
        if place.value is ABSENT and (tag_of or place.tag_of) and not secret:
            branches = ends(place.tag_of) if place.tag_of else tag_of
            message = asking_about_tag(self.document, place.path, branches)
        is_absent = place.value is ABSENT or (error["type"] in MISSING and not place.short)
        path, actual = self._as_sent(place.path), None if is_absent else place.value
        self.listing.add(
            path, expected, actual, message, self.location, secret=place.is_secret, unknown=unknown
        )

    def _as_sent(self, path: Path) -> Path:
        path = self.rename(path) if self.rename else path
        return path[:1] if self.location else path  # a parameter is named whole, even a list

    def _with_allowed_names(self, texts: list[Texts], found: Sequence[Found]) -> list[Texts]:
        """Return `texts`, with the name that may have been meant where a member is not allowed."""
        places = [place for place, error in found if error["type"] in EXTRA and not place.short]
        parents = [place.parent for place in places if place.parent]
        allowed = [shape.allowed for shape, _ in parents if shape.allowed]
        if not allowed or not isinstance(sent := parents[0][1], OBJECTS):
            return texts
        path = places[0].path
        if any(path[-1] in each.members for each in allowed):
            return texts  # a validator refused a real field
        asking = self._speller.message(path, sent, *allowed)
        return [(each, asking if each == NO_SUCH_FIELD else message) for each, message in texts]

    @cached_property
    def _speller(self) -> Speller:
        return Speller()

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
        if place.is_secret or not self.shape.has_secrets:
            return place.is_secret
        if self.shape.is_secret_at(place.path):
            return True
        # Another branch of a union, or another name for the field, may call the value a secret.
        is_doubtful = place.is_ambiguous or error["type"] in EXTRA
        if is_doubtful and not isinstance(place.value, dict | list):
            return not self._secrets.isdisjoint(contents([place.value]).scalars)
        return False

    @cached_property
    def _secrets(self) -> set[str]:
        return set(contents(secrets_in(self.shape, self.document)).scalars)
