"""The `expected` and `message` for one of pydantic's errors.

Each is `Fixed` unless a validator may have written it.
"""

from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import ValidationError

from skill_errors._core.pointers import pointer
from skill_errors._core.redaction.values import REDACTED
from skill_errors._core.texts import Choices, Fixed, fixed, one_of, quoting
from skill_errors._validation import phrases
from skill_errors._validation.forms import mismatch_message, missing_message
from skill_errors._validation.paths import ABSENT
from skill_errors._validation.phrases import MESSAGES, PHRASES, either

from .error_types import CHOICES, MISSING, TAG_ERRORS, Error
from .place import Place
from .shape import Shape

Texts = tuple[str, str]  # `expected` and `message`

_UNKNOWN_KIND = Fixed("The kind of this value is not recognised")
# The members of an error's context that tell something of the caller's value.
_ABOUT_THE_VALUE = ("error", "encoding_error", "actual_length", "tz_actual")
_OR = "; or: "


def texts_for(place: Place, error: Error) -> Texts:
    """Return the texts for an error at `place`."""
    if not (place.in_json and place.path_in_json):
        return _texts(place, error)
    # A pointer cannot lead into a string, so the message says the rest of the way.
    expected, message = _texts(place.in_json if error["type"] in MISSING else place, error)
    located = f"At {pointer(place.path_in_json)} in this JSON: {message}"
    return expected, Fixed(located) if isinstance(message, Fixed) else located


def _texts(place: Place, error: Error) -> Texts:
    kind, shape, context = error["type"], place.shape, error.get("ctx") or {}
    if place.tag_of:
        return _texts_for_tag(place, place.tag_of)
    if kind in MISSING:
        wrong_parent = MESSAGES.get(shape.phrase) if place.short else None
        return fixed(shape.expected), Fixed(wrong_parent or missing_message(shape, shape.expected))
    if not _is_stock(error):
        return _validators_texts(shape, error)
    if kind in CHOICES:
        known = isinstance(shape.expected, Choices)
        return shape.expected if known else _choices(context), phrases.CHOICE_MESSAGE
    whole = {name: int(n) for name, n in context.items() if type(n) is float and n.is_integer()}
    phrase = PHRASES[kind].format_map(context | whole)
    if kind == "is_instance_of" and shape.expected != phrases.ANYTHING:
        phrase = shape.expected  # parsed data meets this check where JSON meets the type's own
    if phrase in MESSAGES:
        return fixed(phrase), _wrong_type_message(shape, phrase)
    return fixed(phrase), _stock_message(place, error, phrase)


def merged(texts: Sequence[Texts], is_key: bool) -> Texts:
    """Return the texts for all the errors at one place."""
    wanted = [expected for expected, _ in texts]
    expected = ("key: " if is_key else "") + either(wanted)
    if all(isinstance(each, Fixed) for each in wanted):
        expected = Fixed(expected)
    return expected, _joined(list(dict.fromkeys(message for _, message in texts)))


def _joined(messages: list[str]) -> str:
    if len(messages) == 1:
        return messages[0]
    whole = _OR.join(messages)
    return Fixed(whole) if all(isinstance(each, Fixed) for each in messages) else whole


def _wrong_type_message(shape: Shape, phrase: str) -> Fixed:
    # A validator may raise this error about some other value than the one that `shape` describes.
    usual = Fixed(MESSAGES[phrase])
    return mismatch_message(shape, phrase, usual) if shape.phrase == phrase else usual


def _stock_message(place: Place, error: Error, phrase: str) -> str:
    message, context = error["msg"], error.get("ctx") or {}
    detail = next((str(context[name]) for name in _ABOUT_THE_VALUE if name in context), "")
    # A validator may raise one of pydantic's own errors, with any text as the reason.
    is_doubtful = "error" in context and (place.shape.has_validator or phrase != place.shape.phrase)
    if not (detail and (place.is_secret or is_doubtful)):
        return Fixed(message)
    start = message.rfind(detail)
    if start < 0:
        return Fixed(f"Expected {phrase}")
    quote = quoting(message, start, start + len(detail))
    return Fixed(quote.with_quote(REDACTED)) if place.is_secret else quote


def _texts_for_tag(place: Place, union: Shape) -> Texts:
    tags = one_of(tag for tag, _ in union.branches)
    if not union.tag:
        return Fixed(f"value whose kind is {tags}"), _UNKNOWN_KIND
    if place.short:
        return Fixed(phrases.OBJECT), _wrong_type_message(union, phrases.OBJECT)
    return tags, phrases.MISSING_MESSAGE if place.value is ABSENT else phrases.CHOICE_MESSAGE


def _is_stock(error: Error) -> bool:
    """Return whether pydantic wrote the message. A validator may claim any type of error."""
    kind = error["type"]
    if kind in TAG_ERRORS or not (kind in PHRASES or kind in CHOICES):
        return False
    twin: Any = {"type": kind, "input": None, "ctx": error.get("ctx") or {}}
    modes: Any = ("python", "json")
    with suppress(KeyError, TypeError):  # the context is not the one that this type has
        twins = (ValidationError.from_exception_data("", [twin], mode) for mode in modes)
        return any(each.errors()[0]["msg"] == error["msg"] for each in twins)
    return False


def _validators_texts(shape: Shape, error: Error) -> Texts:
    claimed = PHRASES.get(error["type"], "{}")
    usual = phrases.checked(shape.expected) if "{" in claimed else claimed
    given = (error.get("ctx") or {}).get("expected")
    expected = Fixed(given or usual) if given in (None, shape.phrase) else str(given)
    message = str(error["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return expected, message


def _choices(context: Mapping[str, Any]) -> str:
    """Return the choices in pydantic's text, for a model whose schema we do not have."""
    most, _, last = str(context["expected"]).rpartition(" or ")
    try:
        return one_of(literal_eval(f"[{most}, {last}]" if most else f"[{last}]"))
    except (SyntaxError, ValueError):
        return Fixed(f"one of: {context['expected']}")
