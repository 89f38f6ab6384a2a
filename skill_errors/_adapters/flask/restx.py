"""Violations from flask-restx's models, and from its request parser and Flask-RESTful's."""

import re
from collections.abc import Mapping
from typing import Any

from skill_errors._core.choices import one_of
from skill_errors._core.listing import Fixed, Listing
from skill_errors._validation.expected import ANYTHING, PHRASES, checked
from skill_errors._validation.field_errors import MISSING, Library, list_errors, type_phrase
from skill_errors._validation.locate import ABSENT, value_at

from .locations import LOCATIONS

_WRONG_TYPE = re.compile(r" is not of type '(string|integer|number|boolean|array|object)'\Z")
_EXPECTED = "Expected "
_TYPES = ("str", "int", "float", "bool", "list", "dict")


def list_model_errors(model: Any, data: Any, body: Any, errors: Mapping[str, str]) -> Listing:
    """List what `model` found in `data`, which is the body or one of its items."""
    nested: dict[Any, Any] = {}
    members = getattr(model, "resolved", ())
    for name, message in errors.items():
        place, value = nested, data
        for step in [name] if name in members else name.split("."):
            key = int(step) if isinstance(value, list) and step.isdecimal() else step
            place = place.setdefault(key, {})
            value = value.get(key, ABSENT) if type(value) is dict else value_at(value, (key,))
        if value is ABSENT and name:
            message = MISSING
        elif wrong_type := _WRONG_TYPE.search(message):
            message = Fixed(_EXPECTED + wrong_type[1])  # the same words, less the caller's value
        place[""] = message
    if data is not body:
        index = next(index for index, item in enumerate(body) if item is data)
        nested = {index: nested}
    return list_errors(_Models(), model, body, nested)


class _Models(Library):
    whole = ("",)

    def child(self, field: Any, key: Any) -> Any:
        if hasattr(field, "container"):
            return field.container
        if isinstance(key, int):
            return field  # the model, for each item of the body
        model = field.nested if hasattr(field, "nested") else getattr(field, "resolved", {})
        member = model.get(key) if isinstance(model, Mapping) else None
        return member() if isinstance(member, type) else member

    def is_password(self, field: Any) -> bool:
        return getattr(field, "__schema_format__", None) == "password"

    def words(self, field: Any, message: Any) -> tuple[str, str]:
        choices = getattr(field, "enum", None)
        expected = one_of(choices() if callable(choices) else choices) if choices else None
        if isinstance(message, Fixed) and message is not MISSING:
            return expected or message.removeprefix(_EXPECTED), message
        if message is MISSING or expected:
            return expected or type_phrase(field), message
        return checked(type_phrase(field)), message


def list_argument_errors(arguments: Any, errors: Mapping[str, str], request: Any) -> Listing:
    """List what a request parser found. Each of its arguments may come from another place."""
    found = {argument.name: _find(argument, request) for argument in arguments}
    listing = Listing(
        [{name: value} for name, (_, value) in found.items()],
        [value for location, value in found.values() if location in ("header", "cookie")],
    )
    for argument in arguments:
        if argument.name in errors:
            location, value = found[argument.name]
            name = getattr(argument.type, "__name__", None)
            expected = PHRASES[name] if name in _TYPES else checked(ANYTHING)
            expected = one_of(argument.choices) if argument.choices else expected
            message = MISSING if value is ABSENT else str(errors[argument.name])
            actual = None if value is ABSENT else value
            listing.add((argument.name,), Fixed(expected), actual, message, location=location)
    return listing


def _find(argument: Any, request: Any) -> tuple[str | None, Any]:
    """Give the location of an argument, and its value."""
    named = [argument.location] if isinstance(argument.location, str) else argument.location
    sources = [s for name in named for s in (("args", "form") if name == "values" else (name,))]
    for source in sources:
        in_json = source in ("json", "get_json")
        values: Any = request.get_json(silent=True) if in_json else getattr(request, source, None)
        if hasattr(values, "keys") and argument.name in values:
            sent = values.getlist(argument.name) if hasattr(values, "getlist") else ()
            return LOCATIONS.get(source), sent if len(sent) > 1 else values[argument.name]
    if "args" in sources and request.method in ("GET", "HEAD"):
        return "query", ABSENT
    return LOCATIONS.get(sources[0]), ABSENT
