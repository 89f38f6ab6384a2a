"""From pydantic's errors to the protocol's violations."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from skill_errors._core.secrets import REDACTED, SECRET_LOCATIONS, Scrubber
from skill_errors._core.violation import MAX_LISTED, MAX_TEXT, shown

from . import expected as phrases
from .expected import MESSAGES, MISSING, PHRASES
from .locate import ABSENT, Place, secrets_in
from .shape import Shape

Error = Mapping[str, Any]
Wire = dict[str, Any]

_TAG_ERRORS = ("union_tag_invalid", "union_tag_not_found")
# The errors whose words depend only on the schema and on pydantic's message.
_SAME_EVERY_TIME = {*PHRASES, *phrases.CHOICES, "missing"} - {*_TAG_ERRORS, "extra_forbidden"}
_MAX_WORDS = 64


class Report:
    """The violations of one document: a body, or the parameters of one `location`."""

    def __init__(
        self, shape: Shape, document: Any, location: str | None = None, *, secret: bool = False
    ) -> None:
        self._shape = shape
        self._document = document
        self._location = location
        self._all_secret = secret or location in SECRET_LOCATIONS
        self._listed: list[Wire] = []
        self._merged: dict[tuple[str, bool], tuple[Wire, dict[str, str]]] = {}

    def violations(self, errors: Iterable[Error], skip: int = 0) -> list[Wire]:
        """Convert `errors`, leaving out the first `skip` steps of each `loc`."""
        root, document, listed = self._shape, self._document, self._listed
        quick = not (self._location or self._all_secret or root.secret)
        for error in errors:
            # Most errors lie down plain fields and items, and repeat a fault that has been put
            # into words before. This loop deals with those alone, several times as fast.
            shape, value, pointer = root, document, ""
            try:
                for step in error["loc"][skip:]:
                    if shape.plain_items and type(value) is list:
                        shape, value, pointer = shape.plain_items, value[step], f"{pointer}/{step}"
                    else:
                        suffix, shape = shape.plain_fields[step]
                        value, pointer = value.get(step, ABSENT), pointer + suffix
            except (LookupError, TypeError, AttributeError):
                self._add(error, skip)
                continue
            if (
                not quick
                or len(pointer) > MAX_TEXT
                or (value is ABSENT) is not (error["type"] == "missing")
            ):
                self._add(error, skip)
            elif words := shape.words.get(error["msg"]):
                actual = None if value is ABSENT else shown(value, root.has_secrets)
                listed.append(
                    {"field": pointer, "expected": words[0], "actual": actual, "message": words[1]}
                )
            else:
                added = self._add(error, skip)
                if added and error["type"] in _SAME_EVERY_TIME and len(shape.words) < _MAX_WORDS:
                    shape.words[error["msg"][:MAX_TEXT]] = added["expected"], added["message"]
        for violation, faults in self._merged.values():
            if len(faults) > 1:
                violation["expected"] = phrases.either(faults)[:MAX_TEXT]
                violation["message"] = "; or: ".join(dict.fromkeys(faults.values()))[:MAX_TEXT]
        return listed

    def _add(self, error: Error, skip: int) -> Wire | None:
        """Deal with any error. Give its violation, if it has one to itself."""
        if error["type"] == "default_factory_not_called":  # only an echo of another error
            return None
        place = Place(self._shape, self._document, self._all_secret)
        place.follow(tuple(error["loc"][skip:]), error, error["type"] in MISSING)
        if len(self._listed) >= MAX_LISTED and not (place.in_union or place.short):
            self._listed.append({})  # it will only be counted
            return None
        expected, message = self._words(place, error)
        if place.is_key:
            expected = f"key: {expected}"
        merge = place.in_union or place.short
        if merge and (known := self._merged.get((place.pointer, place.is_key))):
            known[1].setdefault(expected, message)
            return None
        violation = {
            "field": place.pointer,
            "expected": expected[:MAX_TEXT],
            "actual": self._actual(place, error),
            "message": message[:MAX_TEXT],
        }
        if self._location:  # a parameter is named whole, even if it is a list
            violation |= {"field": "/".join(place.pointer.split("/")[:2]), "in": self._location}
        if merge:
            self._merged[place.pointer, place.is_key] = (violation, {expected: message})
        self._listed.append(violation)
        return violation

    def _words(self, place: Place, error: Error) -> tuple[str, str]:
        """Give `expected` and `message`."""
        kind, shape, context = error["type"], place.shape, error.get("ctx") or {}
        if kind in _TAG_ERRORS and shape.branches:
            return self._tag_words(place)
        if kind in MISSING:
            wrong_parent = MESSAGES.get(shape.phrase) if place.short else None
            return shape.expected, wrong_parent or phrases.MISSING_MESSAGE
        if kind in phrases.CHOICES:
            if shape.expected.startswith(phrases.ONE_OF):
                return shape.expected, phrases.CHOICE_MESSAGE
            choices = str(context.get("expected", "")).replace("'", "").replace(" or ", ", ")
            return phrases.ONE_OF + choices, phrases.CHOICE_MESSAGE
        message = str(error["msg"])
        if kind not in PHRASES:  # the application's own validator
            message = message.removeprefix("Value error, ").removeprefix("Assertion failed, ")
            phrase = context.get("expected") or phrases.checked(shape.expected)
            scrub = self._secrets.scrub
            return scrub(str(phrase), MAX_TEXT), scrub(message, MAX_TEXT)
        phrase = PHRASES[kind]
        if kind == "is_instance_of" and shape.expected != phrases.ANYTHING:
            phrase = shape.expected  # parsed data meets this check where JSON meets the type's own
        if "{" in phrase:
            try:
                phrase = phrase.format_map({k: _whole(v) for k, v in context.items()})
            except KeyError:  # the application borrowed the name of this error type
                phrase = phrases.checked(shape.expected)
        if phrase in MESSAGES:
            return phrase, MESSAGES[phrase]
        # pydantic's message may give a secret's length, or quote a character of it.
        return phrase, f"Expected {phrase}" if place.secret or shape.secret else message

    def _tag_words(self, place: Place) -> tuple[str, str]:
        """Move from a tagged union to its tag, which is the value to repair."""
        union = place.shape
        tags = phrases.one_of(tag for tag, _ in union.branches)
        if not union.tag:
            return f"value whose kind is {tags}", "The kind of this value is not recognised"
        members = [m for _, b in union.branches for m in b.members.get(union.tag[-1][0], ())]
        place.enter(union.tag[::-1], Shape(secret=any(m.secret for m in members)), True)
        if place.short:
            return phrases.OBJECT, MESSAGES[phrases.OBJECT]
        return tags, phrases.MISSING_MESSAGE if place.value is ABSENT else phrases.CHOICE_MESSAGE

    def _actual(self, place: Place, error: Error) -> Any:
        value = place.value
        if value is ABSENT or (error["type"] in MISSING and not place.short):
            return None
        if place.secret or place.shape.secret:
            return REDACTED
        # Another branch of the union, or another name for the field, may call it a secret.
        doubtful = self._shape.has_secrets and (
            place.in_union or error["type"] == "extra_forbidden"
        )
        if doubtful and value in self._secrets:
            return REDACTED
        return shown(value, self._shape.has_secrets)

    @cached_property
    def _secrets(self) -> Scrubber:
        return Scrubber(secrets_in(self._shape, self._document, self._all_secret))


def _whole(limit: object) -> object:
    return int(limit) if isinstance(limit, float) and limit.is_integer() else limit
