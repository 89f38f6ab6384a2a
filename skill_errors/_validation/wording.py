"""The `expected` and `message` for one of pydantic's errors."""

from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from skill_errors._core.choices import Choices, one_of
from skill_errors._core.listing import Fixed, Listing

from . import expected as phrases
from .expected import MESSAGES, MISSING, PHRASES
from .locate import ABSENT, Place
from .shape import Shape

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
