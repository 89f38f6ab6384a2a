"""Violations from a marshmallow schema's errors. We know its classes by name, and import none."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from skill_errors._core.choices import one_of
from skill_errors._core.listing import Fixed, Listing
from skill_errors._core.secrets import is_secret_name
from skill_errors._validation.expected import ARRAY, PHRASES, checked
from skill_errors._validation.field_errors import (
    MISSING,
    Key,
    Library,
    fits,
    limit_phrase,
    list_errors,
    type_phrase,
)

_FORMATS = {"Email": "string (email format)", "URL": PHRASES["url"]}
_TEMPLATES = ("error", "message_min", "message_max", "message_all", "message_equal")


def list_schema_errors(schema: Any, data: Any, errors: Any, location: str | None) -> Listing:
    """List what `schema` found in `data`."""
    library = _Marshmallow()
    if isinstance(data, Mapping) and type(data) is not dict:  # a view of the query or the headers
        # Of the headers, we take only those that the schema names, and in its letter case.
        names = library.fields(schema) if location in ("header", "cookie") else data
        data = {name: data[name] for name in names if name in data}
    root = _Many(schema) if schema.many else schema
    return list_errors(library, root, data, errors, location)


class _Many(NamedTuple):
    """Stands for the list that a schema with `many=True` takes."""

    inner: Any


class _Marshmallow(Library):
    whole = ("_schema",)

    def __init__(self) -> None:
        self._fields: dict[int, dict[str, Any]] = {}

    def fields(self, schema: Any) -> dict[str, Any]:
        """Give a schema's fields by the names under which they are sent."""
        if id(schema) not in self._fields:
            declared = getattr(schema, "load_fields", {}).items()
            self._fields[id(schema)] = {field.data_key or name: field for name, field in declared}
        return self._fields[id(schema)]

    def child(self, field: Any, key: Any) -> Any:
        if hasattr(field, "inner"):
            return field.inner
        if hasattr(field, "value_field"):
            return field.value_field
        if hasattr(field, "tuple_fields"):
            return dict(enumerate(field.tuple_fields)).get(key)
        schema = field.schema if hasattr(field, "nested") else field
        return schema if isinstance(key, int) else self.fields(schema).get(key)

    def members(self, field: Any, errors: Any) -> Iterable[tuple[Any, Any]]:
        return _entries(field, errors) if hasattr(field, "key_field") else errors.items()

    def is_password(self, field: Any) -> bool:
        marked = getattr(field, "metadata", {}).get("format") == "password"
        return marked or is_secret_name(getattr(field, "name", None))  # it may be sent as another

    def words(self, field: Any, message: Any) -> tuple[str, str]:
        text = str(message)
        if field is None and text == "Unknown field.":
            return PHRASES["extra_forbidden"], Fixed(text)
        templates = dict(getattr(field, "error_messages", {}))
        if type(field) is _Many or hasattr(field, "nested"):
            schema = field.inner if type(field) is _Many else field.schema
            templates["schema"] = schema.error_messages["type"]
        if text == templates.pop("required", None):
            return _accepted(field), MISSING
        templates.pop("validator_failed", None)
        if text in templates.values():
            return _accepted(field), Fixed(text)
        if any(fits(text, template) for template in templates.values()):
            return _accepted(field), text
        for validator in _validators(field):
            made_it = any(fits(text, getattr(validator, name, None)) for name in _TEMPLATES)
            if made_it and (phrase := _required_by(validator)):
                return phrase, text
        return checked(_accepted(field)), text


def _entries(field: Any, errors: Any) -> Iterator[tuple[Any, Any]]:
    """A `Dict` field keeps the errors of each member under "key" and "value"."""
    for key, inner in errors.items():
        if isinstance(inner, dict) and inner.keys() <= {"key", "value"}:
            for part, found in inner.items():
                yield key, Key(field.key_field, found) if part == "key" else found
        else:
            yield key, inner


def _validators(field: Any) -> Iterator[Any]:
    for validator in getattr(field, "validators", ()):
        yield from _validators(validator) if hasattr(validator, "validators") else [validator]


def _accepted(field: Any) -> str:
    if hasattr(field, "enum"):
        return one_of(field.enum if field.by_value else field.enum.__members__)
    if type(field) is _Many or (hasattr(field, "nested") and (field.many or field.schema.many)):
        return ARRAY
    choices = (_required_by(v) for v in _validators(field) if type(v).__name__ == "OneOf")
    return next(choices, "") or type_phrase(field)


def _required_by(validator: Any) -> str:
    """Say what one of marshmallow's own validators asks for. For any other, say nothing."""
    match type(validator).__name__:
        case "OneOf":
            return one_of(validator.choices)
        case "Regexp":
            limits = {"string_pattern_mismatch": validator.regex.pattern}
        case "Range":
            limits = {
                "greater_than_equal" if validator.min_inclusive else "greater_than": validator.min,
                "less_than_equal" if validator.max_inclusive else "less_than": validator.max,
            }
        case "Length" if validator.equal is not None:
            return f"length of {validator.equal}"
        case "Length":
            limits = {"too_short": validator.min, "too_long": validator.max}
        case name:
            return _FORMATS.get(name, "")
    return " and ".join(limit_phrase(kind, n) for kind, n in limits.items() if n is not None)
