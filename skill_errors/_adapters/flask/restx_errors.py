"""Violations from flask-restx's models, and from its request parser and Flask-RESTful's."""

import re
from collections.abc import Mapping
from typing import Any

from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import is_a
from skill_errors._core.listing import Listing
from skill_errors._core.redaction.names import SECRET_LOCATIONS
from skill_errors._core.texts import Fixed, one_of, quoting
from skill_errors._validation.form_libraries.fields import limit_phrase, pattern_phrase, type_phrase
from skill_errors._validation.form_libraries.library import Library
from skill_errors._validation.form_libraries.report import list_errors
from skill_errors._validation.paths import ABSENT, value_at
from skill_errors._validation.phrases import ANYTHING, MISSING_MESSAGE, PHRASES, checked
from skill_errors._validation.refusals import invalid

from .locations import LOCATIONS

_WRONG_TYPE = re.compile(r" is not of type '(string|integer|number|boolean|array|object)'\Z")
_EXPECTED = "Expected "
_TYPES = ("str", "int", "float", "bool", "list", "dict")


def from_model(model: Any, data: Any, body: Any, errors: Mapping[str, str]) -> SkillError:
    """Return the error for what `model` found in `data`, which is the body or one of its items."""
    nested: dict[Any, Any] = {}
    members = getattr(model, "resolved", ())
    for name, message in errors.items():
        place, value = nested, data
        for step in [name] if name in members else name.split("."):
            key = int(step) if isinstance(value, list) and step.isdecimal() else step
            place = place.setdefault(key, {})
            value = value.get(key, ABSENT) if type(value) is dict else value_at(value, (key,))
        if value is ABSENT and name:
            message = MISSING_MESSAGE
        elif wrong_type := _WRONG_TYPE.search(message):
            message = Fixed(_EXPECTED + wrong_type[1])  # the same text, less the caller's value
        elif message.startswith(quote := repr(value)):  # as most of jsonschema's messages do
            message = quoting(message, 0, len(quote))
        place[""] = message
    if data is not body:
        nested = {next(index for index, item in enumerate(body) if item is data): nested}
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

    def texts(self, field: Any, message: Any) -> tuple[str, str]:
        choices = getattr(field, "enum", None)
        expected = one_of(choices() if callable(choices) else choices) if choices else None
        if isinstance(message, Fixed) and message is not MISSING_MESSAGE:
            return expected or message.removeprefix(_EXPECTED), message
        if message is MISSING_MESSAGE or expected:
            return expected or type_phrase(field), message
        pattern = getattr(field, "pattern", None)
        if pattern and message.endswith(f" does not match {pattern!r}"):
            return limit_phrase("string_pattern_mismatch", pattern), message
        return checked(type_phrase(field)), message


def from_arguments(arguments: Any, errors: Mapping[str, str], request: Any) -> SkillError:
    """Return the error for what a request parser found. Each argument has its own location."""
    found = {argument.name: _find(argument, request) for argument in arguments}
    secrets = [value for location, value in found.values() if location in SECRET_LOCATIONS]
    listing = Listing({name: value for name, (_, value) in found.items()}, secrets)
    for argument in arguments:
        if argument.name in errors:
            location, value = found[argument.name]
            expected = _taken_by(argument)
            message = MISSING_MESSAGE if value is ABSENT else str(errors[argument.name])
            actual = None if value is ABSENT else value
            listing.add((argument.name,), Fixed(expected), actual, message, location=location)
    return invalid(listing)


def _taken_by(argument: Any) -> str:
    if argument.choices:
        return one_of(argument.choices)
    if is_a(argument.type, "flask_restx.regex", "flask_restful.regex"):
        return pattern_phrase(argument.type.re)
    name = getattr(argument.type, "__name__", None)
    return PHRASES[name] if name in _TYPES else checked(ANYTHING)


def _find(argument: Any, request: Any) -> tuple[str | None, Any]:
    """Return the location of an argument, and its value."""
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
