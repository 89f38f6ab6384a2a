"""From pydantic's errors to the protocol's violations."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from json import JSONDecodeError
from typing import Any

from skill_errors._core.errors import SkillValidationError, violation_details
from skill_errors._core.secrets import REDACTED, SECRET_LOCATIONS, Scrubber
from skill_errors._core.violation import MAX_TEXT, Violation, shown

from . import expected as phrases
from .expected import ARRAY, MESSAGES, MISSING, PHRASES
from .locate import ABSENT, Place, secrets_in
from .shape import Shape

MAX_FETCHED = 50_000
PARAMETER_LOCATIONS = ("query", "path", "header", "cookie")
EMPTY = "the document is empty"
JSON_ERRORS = (JSONDecodeError, UnicodeError, RecursionError)

Error = Mapping[str, Any]
Wire = dict[str, Any]


def invalid(violations: list[Wire], message: str | None = None) -> SkillValidationError:
    """Make the error for violations that are already in their wire form."""
    return SkillValidationError(message, details=violation_details(violations))


def too_many(count: int) -> list[Wire] | None:
    """Give the one violation that stands for more errors than are worth listing."""
    if count <= MAX_FETCHED:
        return None
    message = f"The document has too many errors to list: {count}"
    return [Violation("", "valid document", "object", message).to_dict()]


def unreadable(cause: object, message: str | None = None) -> SkillValidationError:
    """Make the error for a body that is not JSON. `cause` is the parser's exception or text."""
    if isinstance(cause, RecursionError) or "recursion limit" in str(cause):
        cause = "the document is nested too deeply"
    elif isinstance(cause, UnicodeError):
        cause = "the document is binary data, or text that is not valid UTF-8"
    elif isinstance(cause, JSONDecodeError) and not cause.doc.strip():
        cause = EMPTY
    violation = Violation("", "JSON document", None, f"Invalid JSON: {cause}")
    return SkillValidationError(message, violations=[violation])


def listed_by_hand(errors: Iterable[Any], body: Any = None) -> list[Wire]:
    """Convert errors in pydantic's style that come with no schema, and perhaps with no body."""
    violations = []
    for given in errors:
        error: Any = {"type": "value_error", "loc": (), "msg": "Invalid value"}
        error |= given if isinstance(given, Mapping) else {"msg": given}
        loc = tuple(error["loc"])
        source = loc[0] if loc and loc[0] in ("body", *PARAMETER_LOCATIONS) else None
        error["loc"] = loc = loc[1:] if source else loc
        location = None if source == "body" else source
        document = body
        if location or body is None:  # rebuild what the error tells of the document
            document = ABSENT if error["type"] in MISSING else error.get("input")
            for step in reversed(loc):
                document = {} if document is ABSENT else {step: document}
        violations += Report(Shape(), document, location).violations([error])
    return violations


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
        for error in errors:
            # Plain fields and list items are most of the work, so they get a loop of their own.
            shape, value, pointer, secret = self._shape, self._document, "", self._all_secret
            loc, index = error["loc"], skip
            for step in loc[skip:]:
                if shape.secret:
                    break
                if type(value) is dict and step in shape.direct:
                    if step not in value and not (
                        error["type"] == "missing" and index + 1 == len(loc)
                    ):
                        break
                    suffix, shape, named_secret = shape.direct[step]
                    value, pointer = value.get(step, ABSENT), pointer + suffix
                    secret = secret or named_secret
                elif (
                    type(value) is list
                    and shape.phrase is ARRAY
                    and shape.rest
                    and type(step) is int
                    and not shape.members
                    and 0 <= step < len(value)
                ):
                    shape, value, pointer = shape.rest, value[step], f"{pointer}/{step}"
                else:
                    break
                index += 1
            place = Place(shape, value, pointer, secret)
            if index < len(loc):
                place.follow(tuple(loc[index:]), error, error["type"] in MISSING)
            self._add(place, error)
        for violation, faults in self._merged.values():
            if len(faults) > 1:
                violation["expected"] = phrases.either(faults)[:MAX_TEXT]
                violation["message"] = "; or: ".join(dict.fromkeys(faults.values()))[:MAX_TEXT]
        return self._listed

    def _add(self, place: Place, error: Error) -> None:
        if error["type"] == "default_factory_not_called":  # only an echo of another error
            return
        expected, message = self._words(place, error)
        if place.is_key:
            expected = f"key: {expected}"
        merge = place.in_union or place.short
        if merge and (known := self._merged.get((place.pointer, place.is_key))):
            known[1].setdefault(expected, message)
            return
        pointer = place.pointer
        if self._location:  # a parameter is named whole, even if it is a list
            pointer = "/".join(pointer.split("/")[:2])
        if len(pointer) > MAX_TEXT:
            pointer = pointer[: pointer.rindex("/", 0, MAX_TEXT + 1)]
        violation = {
            "field": pointer,
            "expected": expected[:MAX_TEXT],
            "actual": self._actual(place, error),
            "message": message[:MAX_TEXT],
        }
        if self._location:
            violation["in"] = self._location
        if merge:
            self._merged[place.pointer, place.is_key] = (violation, {expected: message})
        self._listed.append(violation)

    def _words(self, place: Place, error: Error) -> tuple[str, str]:
        """Give `expected` and `message`."""
        kind, shape, context = error["type"], place.shape, error.get("ctx") or {}
        if kind in ("union_tag_invalid", "union_tag_not_found") and shape.branches:
            return self._tag_words(place)
        if kind in MISSING:
            wrong_parent = MESSAGES.get(shape.phrase) if place.short else None
            return shape.expected, wrong_parent or phrases.MISSING_MESSAGE
        if kind in phrases.CHOICES:
            known = shape.expected if shape.expected.startswith("one of") else None
            choices = str(context.get("expected", "")).replace("'", "").replace(" or ", ", ")
            return known or f"one of: {choices}", phrases.CHOICE_MESSAGE
        message = str(error["msg"])
        if kind not in PHRASES:  # the application's own validator
            message = message.removeprefix("Value error, ").removeprefix("Assertion failed, ")
            phrase = context.get("expected") or phrases.checked(shape.expected)
            return self._secrets.scrub(str(phrase), MAX_TEXT), self._secrets.scrub(
                message, MAX_TEXT
            )
        phrase = PHRASES[kind]
        if "{" in phrase:
            try:
                phrase = phrase.format_map(context)
            except KeyError:  # the application borrowed the name of this error type
                phrase = phrases.checked(shape.expected)
        if phrase in MESSAGES:
            return phrase, MESSAGES[phrase]
        if place.secret or shape.secret:  # a parser's remark may quote a part of the value
            remark = context.get("error") or context.get("encoding_error") or ""
            message = self._secrets.scrub(message.removesuffix(str(remark)).rstrip(",: "), MAX_TEXT)
        return phrase, message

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
        if self._shape.has_secrets and isinstance(value, str | int | float):
            # Another branch of the union, or another name for the field, may call it a secret.
            doubtful = place.in_union or error["type"] == "extra_forbidden"
            if (doubtful and value in self._secrets) or str(value)[:1] in ("{", "["):
                return REDACTED
        return shown(value)

    @cached_property
    def _secrets(self) -> Scrubber:
        return Scrubber(secrets_in(self._shape, self._document, self._all_secret))
