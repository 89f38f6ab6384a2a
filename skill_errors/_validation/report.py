"""From pydantic's errors to the protocol's violations."""

from ast import literal_eval
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from skill_errors._core.redaction import SECRET_LOCATIONS, hidden_in
from skill_errors._core.violation import MAX_LISTED, MAX_TEXT, Choices, Fixed, Listing, one_of

from . import expected as phrases
from .expected import MESSAGES, MISSING, PHRASES, TAG_ERRORS, either
from .locate import ABSENT, Found, Place, of_chosen_branches, rejected_branch, secrets_in, value_at
from .shape import Path, Shape

Error = Mapping[str, Any]


class Words(NamedTuple):
    """Two texts that are safe to send. `is_stock` says that no validator had a hand in them."""

    expected: str
    message: str
    is_stock: bool = True


def words_for(place: Place, error: Error, listing: Listing) -> Words:
    """Put the error at `place` into words."""
    kind, shape, context = error["type"], place.shape, error.get("ctx") or {}
    if kind in MISSING:
        wrong_parent = MESSAGES.get(shape.phrase) if place.short else None
        return Words(shape.expected, wrong_parent or phrases.MISSING_MESSAGE)
    if not _is_stock(error, listing):
        return _validators_words(shape, error, listing)
    if kind in phrases.CHOICES:
        known = isinstance(shape.expected, Choices)
        return Words(shape.expected if known else _choices(context), phrases.CHOICE_MESSAGE)
    phrase = PHRASES[kind].format_map({name: _whole(limit) for name, limit in context.items()})
    if kind == "is_instance_of" and shape.expected != phrases.ANYTHING:
        phrase = shape.expected  # parsed data meets this check where JSON meets the type's own
    if phrase in MESSAGES:
        return Words(phrase, MESSAGES[phrase])
    # pydantic's message may give a secret's length, or quote a character of it.
    return Words(phrase, f"Expected {phrase}" if place.is_secret else error["msg"])


def words_for_tag(place: Place) -> Words:
    """Move `place` from a tagged union to its tag, which is the value to repair, and word that."""
    union = place.shape
    tags = one_of(tag for tag, _ in union.branches)
    if not union.tag:
        return Words(f"value whose kind is {tags}", "The kind of this value is not recognised")
    members = [m for _, b in union.branches for m in b.members.get(union.tag[-1][0], ())]
    place.enter(union.tag[::-1], Shape(secret=any(m.secret for m in members)), True)
    if place.short:
        return Words(phrases.OBJECT, MESSAGES[phrases.OBJECT])
    return Words(tags, phrases.MISSING_MESSAGE if place.value is ABSENT else phrases.CHOICE_MESSAGE)


def _is_stock(error: Error, listing: Listing) -> bool:
    """Tell pydantic's own text from a validator's, whatever type that claims."""
    kind, context = error["type"], error.get("ctx") or {}
    if kind in phrases.TAG_ERRORS or not (kind in PHRASES or kind in phrases.CHOICES):
        return False
    if "error" in context and listing.scrub(str(context["error"])) != context["error"]:
        return False
    twin: Any = {"type": kind, "input": None, "ctx": context}
    modes: Any = ("python", "json")
    with suppress(KeyError, TypeError):  # the context is not the one that this type has
        for mode in modes:
            if (
                ValidationError.from_exception_data("", [twin], mode).errors()[0]["msg"]
                == error["msg"]
            ):
                return True
    return False


def _validators_words(shape: Shape, error: Error, listing: Listing) -> Words:
    claimed = PHRASES.get(error["type"], "{}")
    usual = phrases.checked(shape.expected) if "{" in claimed else claimed
    given = (error.get("ctx") or {}).get("expected")
    expected = Fixed(given or usual) if given in (None, shape.phrase) else str(given)
    message = str(error["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return Words(listing.scrub(expected), listing.scrub(message), is_stock=False)


def _choices(context: Mapping[str, Any]) -> str:
    """Read the choices from pydantic's text, for a model whose schema we do not have."""
    most, _, last = str(context["expected"]).rpartition(" or ")
    try:
        return one_of(literal_eval(f"[{most}, {last}]" if most else f"[{last}]"))
    except (SyntaxError, ValueError):
        return f"one of: {context['expected']}"


def _whole(limit: object) -> object:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit


# From pydantic's errors to the protocol's violations.


_MAX_REMEMBERED = 64  # messages, for each place in a schema


class Report:
    """Lists the violations of one document: a body, or the parameters of one location.

    Args:
        listing: Where the violations go.
        shape: The schema.
        document: What the caller sent.
        location: "query", "path", "header" or "cookie" for parameters.
        secret: Whether to show no value at all, as when the schema is not known.
        rename: Gives the path that the caller knows, if the framework has rearranged the document.
    """

    def __init__(
        self,
        listing: Listing,
        shape: Shape,
        document: Any,
        location: str | None = None,
        *,
        secret: bool = False,
        rename: Callable[[Path], Path] | None = None,
    ) -> None:
        self._listing = listing
        self._shape = shape
        self._document = document
        self._location = location
        self._all_secret = secret or location in SECRET_LOCATIONS
        self._rename = rename
        self._waiting: list[Found] = []  # errors that may merge with those that follow
        # A branch with the wrong tag may have thousands of errors, and none is worth following.
        self._rejected: Path | None = None
        listing.include(document, secrets_in(shape, document, secret))
        if location in SECRET_LOCATIONS:
            # Only the headers that the route reads: a Content-Length of 2 would garble messages.
            listing.include(secrets=[value_at(document, (name,)) for name in shape.names])

    def add(self, errors: Iterable[Error], skip: int = 0) -> None:
        """List `errors`, leaving out the first `skip` steps of each `loc`."""
        if not (self._location or self._rename or self._all_secret or self._shape.secret):
            errors = self._list_the_usual(errors, skip)
        for error in errors:
            self._take(error, skip)
        if self._waiting:
            self._list_waiting()

    def _list_the_usual(self, errors: Iterable[Error], skip: int) -> Iterator[Error]:
        """List the usual errors, several times as fast as `_take` would, and give the others.

        The usual error lies down plain fields and items, and has been put into words before.
        """
        root, document, listing, waiting = self._shape, self._document, self._listing, self._waiting
        listed, append = listing.listed, listing.append
        for error in errors:
            shape, value, pointer = root, document, ""
            try:
                for step in error["loc"][skip:]:
                    if shape.plain_items and type(value) is list:
                        shape, value, pointer = shape.plain_items, value[step], f"{pointer}/{step}"
                    else:
                        suffix, shape = shape.plain_fields[step]
                        value, pointer = value.get(step, ABSENT), pointer + suffix
                kind, expected, message = shape.words[error["msg"]]
            except (LookupError, TypeError, AttributeError):
                yield error
                continue
            absent = value is ABSENT
            if (
                kind != error["type"]
                or absent is not (kind == "missing")
                or len(pointer) > MAX_TEXT
            ):
                yield error
                continue
            if waiting:
                self._list_waiting()
            if len(listed) < MAX_LISTED:
                append(pointer, expected, None if absent else value, message)
            else:
                listing.unlisted += 1

    def _take(self, error: Error, skip: int) -> None:
        if error["type"] == "default_factory_not_called":  # only an echo of another error
            return
        loc = tuple(error["loc"][skip:])
        if self._rejected and loc[: len(self._rejected)] == self._rejected:
            return
        place = Place(self._shape, self._document, self._all_secret)
        place.follow(loc, error, error["type"] in MISSING)
        self._rejected = rejected_branch(place, error)
        if place.may_merge:
            self._waiting.append((place, error))
        else:
            self._list_waiting()
            self._list([(place, error)])

    def _list_waiting(self) -> None:
        by_place: dict[tuple[Path, bool], list[Found]] = {}
        for place, error in of_chosen_branches(self._waiting):
            path = place.path
            if error["type"] in TAG_ERRORS and place.shape.tag:
                path += place.shape.tag[-1]  # to merge with other branches' errors at the tag
            by_place.setdefault((path, place.is_key), []).append((place, error))
        self._waiting.clear()
        for found in by_place.values():
            self._list(found)

    def _list(self, found: list[Found]) -> None:
        """List one violation, for the errors that `found` has at one place."""
        if self._listing.is_full:
            self._listing.unlisted += 1
            return
        place, error = found[0]
        if any(self._is_secret(*each) for each in found):
            for other, _ in found:
                other.secret = True
            self._listing.include(secrets=[place.value])
        # A recursive union repeats one error thousands of times.
        distinct: dict[object, Found] = {}
        for each in found:
            distinct.setdefault((each[0].shape, each[1]["type"], str(each[1]["msg"])), each)
        words = [self._words(*each) for each in distinct.values()]
        expected = either(each.expected for each in words)
        message = "; or: ".join(dict.fromkeys(each.message for each in words))
        is_absent = place.value is ABSENT or (error["type"] in MISSING and not place.short)
        path = self._rename(place.path) if self._rename else place.path
        self._listing.add(
            path[:1] if self._location else path,  # a parameter is named whole, even a list
            Fixed(f"key: {expected}" if place.is_key else expected),
            None if is_absent else place.value,
            Fixed(message),
            location=self._location,
            secret=place.is_secret,
        )

    def _words(self, place: Place, error: Error) -> Words:
        kind, remembered = error["type"], place.shape.words
        if kind in TAG_ERRORS and place.shape.branches:
            return words_for_tag(place)
        words = words_for(place, error, self._listing)
        is_usual = words.is_stock and not (place.is_secret or place.short or place.is_key)
        if is_usual and kind != "extra_forbidden" and len(remembered) < _MAX_REMEMBERED:
            texts = words.expected[:MAX_TEXT], words.message[:MAX_TEXT]
            remembered[error["msg"][:MAX_TEXT]] = kind, *texts
        return words

    def _is_secret(self, place: Place, error: Error) -> bool:
        # Another branch of a union, or another name for the field, may call the value a secret.
        doubtful = place.is_ambiguous or error["type"] == "extra_forbidden"
        if doubtful and self._shape.has_secrets and not isinstance(place.value, dict | list):
            return place.is_secret or not self._secrets.isdisjoint(hidden_in(place.value, True))
        return place.is_secret

    @cached_property
    def _secrets(self) -> set[tuple[str, bool]]:
        return set(hidden_in(list(secrets_in(self._shape, self._document, False)), True))
