"""Violations from a marshmallow schema's errors. We know its classes by name, and import none."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from skill_errors._core.errors import SkillError
from skill_errors._core.redaction.names import SECRET_LOCATIONS, is_secret_name
from skill_errors._core.texts import Fixed, one_of
from skill_errors._validation.form_libraries.fields import limit_phrase, pattern_phrase, type_phrase
from skill_errors._validation.form_libraries.library import Key, Library
from skill_errors._validation.form_libraries.report import list_errors
from skill_errors._validation.form_libraries.templates import stock_message
from skill_errors._validation.phrases import ARRAY, MISSING_MESSAGE, PHRASES, checked

from .locations import LOCATIONS

_FORMATS = {"Email": "string (email format)", "URL": PHRASES["url"]}
_TEMPLATES = ("error", "message_min", "message_max", "message_all", "message_equal")


def from_webargs(schema: Any, failure: Any) -> SkillError:
    ((source, errors),) = failure.messages.items()
    library, data, location = _Marshmallow(), failure.data, LOCATIONS.get(source)
    if isinstance(data, Mapping) and type(data) is not dict:  # a view of the query or the headers
        # Of the headers, we take only those that the schema names, and in its letter case.
        names = library.fields(schema) if location in SECRET_LOCATIONS else data
        data = {name: data[name] for name in names if name in data}
    return list_errors(library, _Many(schema) if schema.many else schema, data, errors, location)


class _Many(NamedTuple):
    """Stands for the list that a schema with `many=True` takes."""

    inner: Any


class _Marshmallow(Library):
    whole = ("_schema",)

    def __init__(self) -> None:
        self._fields: dict[int, dict[str, Any]] = {}

    def fields(self, schema: Any) -> dict[str, Any]:
        """Return a schema's fields by the names under which they are sent."""
        if id(schema) not in self._fields:
            declared = getattr(schema, "load_fields", {}).items()
            self._fields[id(schema)] = {field.data_key or name: field for name, field in declared}
        return self._fields[id(schema)]

    def child(self, field: Any, key: Any) -> Any:
        if hasattr(field, "inner") or hasattr(field, "value_field"):
            return field.inner if hasattr(field, "inner") else field.value_field
        if hasattr(field, "tuple_fields"):
            return dict(enumerate(field.tuple_fields)).get(key)
        schema = field.schema if hasattr(field, "nested") else field
        return schema if isinstance(key, int) else self.fields(schema).get(key)

    def members(self, field: Any, errors: Any) -> Iterable[tuple[Any, Any]]:
        # A message may be a dict too, such as {"message": "City required", "code": 400}.
        is_message = isinstance(errors.get("message"), str) and not self.child(field, "message")
        if is_message or errors in getattr(field, "error_messages", {}).values():
            return [("_schema", _text(errors))]
        return _entries(field, errors) if hasattr(field, "key_field") else errors.items()

    def is_password(self, field: Any) -> bool:
        marked = getattr(field, "metadata", {}).get("format") == "password"
        return marked or is_secret_name(getattr(field, "name", None))  # it may be sent as another

    def texts(self, field: Any, message: Any) -> tuple[str, str]:
        text = str(message)
        if field is None and text == "Unknown field.":
            return PHRASES["extra_forbidden"], Fixed(text)
        templates = {key: _text(t) for key, t in getattr(field, "error_messages", {}).items()}
        if type(field) is _Many or hasattr(field, "nested"):
            schema = field.inner if type(field) is _Many else field.schema
            templates["schema"] = schema.error_messages["type"]
        if text == templates.pop("required", None):
            return _accepted(field), MISSING_MESSAGE
        templates.pop("validator_failed", None)
        if stock := stock_message(text, map(str, templates.values())):
            return _accepted(field), stock
        # A `Tuple` keeps the validator of its length apart from the others.
        for validator in (*_validators(field), getattr(field, "validate_length", None)):
            if stock := stock_message(text, _templates(validator)):
                return _required_by(validator) or checked(_accepted(field)), stock
        return checked(_accepted(field)), text


def _templates(validator: Any) -> list[str]:
    # The application's validator may have put the caller's value into its own `error`.
    is_stock = type(validator).__module__ == "marshmallow.validate"
    owner = validator if is_stock else type(validator)
    return [str(getattr(owner, name, None) or "") for name in _TEMPLATES]


def _text(message: Any) -> Any:
    if isinstance(message, dict):
        return str(message.get("message") or " ".join(map(str, message.values())))
    return message


def _entries(field: Any, errors: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the errors of a `Dict` field's members, which it keeps under "key" and "value"."""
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
    named = {type(validator).__name__: validator for validator in _validators(field)}
    return _required_by(named.get("OneOf") or named.get("Regexp")) or type_phrase(field)


def _required_by(validator: Any) -> str:
    """Return what one of marshmallow's own validators asks for, or "" for any other."""
    match type(validator).__name__:
        case "OneOf":
            return one_of(validator.choices)
        case "Regexp":
            return pattern_phrase(validator.regex)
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
    return " and ".join(limit_phrase(k, n) for k, n in limits.items() if n is not None)
