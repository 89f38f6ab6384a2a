"""Violations from the request errors of Flask's extensions. We import none of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from skill_errors._core.errors import SkillError, SkillValidationError, http_error
from skill_errors._core.headers import pairs
from skill_errors._core.introspection import frames_of, is_a
from skill_errors._core.listing import Listing
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.redaction.names import SECRET_LOCATIONS, is_secret_name
from skill_errors._core.texts import Fixed, one_of, quoting
from skill_errors._validation.form_libraries.fields import limit_phrase, pattern_phrase, type_phrase
from skill_errors._validation.form_libraries.library import Key, Library
from skill_errors._validation.form_libraries.report import list_errors
from skill_errors._validation.form_libraries.templates import stock_message
from skill_errors._validation.paths import ABSENT, value_at
from skill_errors._validation.phrases import ANYTHING, ARRAY, MISSING_MESSAGE, PHRASES, checked
from skill_errors._validation.pydantic.report import Report
from skill_errors._validation.pydantic.schema import shape_of
from skill_errors._validation.refusals import invalid, json_fault, parser_error, unreadable


def validation_error(exc: Any, request: Any) -> SkillError | None:
    """Return the error for bad input that an extension found, or None for any other `exc`.

    It knows webargs, flask-smorest, APIFlask, flask-restx and Flask-RESTful.
    """
    if isinstance(exc, RecursionError | ValueError):  # webargs catches only some of its parser's
        return parser_error(exc, "webargs.core", "parse_json")
    data = getattr(exc, "data", None)
    if is_a(exc, "apiflask._ValidationError"):
        return _error("APIFlask", lambda: _from_apiflask(exc), exc.status_code, exc.headers)
    if not (isinstance(data, dict) and isinstance(getattr(exc, "code", None), int)):
        return None
    headers = data.get("headers")
    if "messages" in data and (cause := getattr(exc, "exc", None)):
        if schema := data.get("schema"):
            return _error("webargs", lambda: _from_webargs(schema, cause), exc.code, headers)
        return unreadable(fault) if (fault := json_fault(cause)) else None
    for frame in frames_of(exc):
        module = frame.f_globals.get("__name__")
        if module in ("flask_restx.model", "flask_restx.reqparse", "flask_restful.reqparse"):
            return _error(module, lambda: _from_restx(exc, request), exc.code, None)
    return None


def _error(library: str, read: Callable[[], SkillError], status: int, headers: Any) -> SkillError:
    try:
        error = read()
    except (AttributeError, LookupError, TypeError, ValueError):
        warn_of_changed_internals(library, "its request errors list no violations")
        error = SkillValidationError()
    # The application may have chosen a status with another meaning, such as 401 for a header.
    if status not in (400, 422) and (chosen := http_error(status, error.details, headers)):
        return chosen
    error.headers = pairs(headers or ())
    return error


def _from_apiflask(exc: Any) -> SkillError:
    failure = exc.__context__
    if not isinstance(failure, ValidationError):
        return _from_webargs(_variables(exc, "handle_error")["schema"], failure)
    variables = _variables(exc, "validate_input")
    shape = shape_of(variables["self"].model_class.__pydantic_core_schema__)
    listing, location = Listing(), _LOCATIONS.get(variables["location"])
    Report(listing, shape, variables["data"], location).add(failure.errors(include_url=False))
    return invalid(listing)


def _from_restx(exc: Any, request: Any) -> SkillError:
    errors = exc.data.get("errors") or exc.data["message"]  # Flask-RESTful has only the latter
    if variables := _variables(exc, "parse_args"):
        return _from_arguments(variables["self"].args, errors, request)
    variables = _variables(exc, "validate")
    return _from_model(variables["self"], variables["data"], request.get_json(), errors)


def _variables(exc: Exception, function: str) -> Any:
    """Return the variables of the innermost call of `function` that `exc` came out of.

    These extensions put no schema in their exceptions, and only the schema knows the secrets.
    """
    frames = [f for f in frames_of(exc) if f.f_code.co_name == function]
    return frames[-1].f_locals if frames else {}


# The `in` of a violation, by the names that Flask and its extensions give to a request's parts.


_LOCATIONS = {
    **dict.fromkeys(("args", "query", "querystring"), "query"),
    **dict.fromkeys(("path", "view_args"), "path"),
    "headers": "header",
    "cookies": "cookie",
}


# Violations from a marshmallow schema's errors. We know its classes by name, and import none.


_FORMATS = {"Email": "string (email format)", "URL": PHRASES["url"]}
_TEMPLATES = ("error", "message_min", "message_max", "message_all", "message_equal")


def _from_webargs(schema: Any, failure: Any) -> SkillError:
    ((source, errors),) = failure.messages.items()
    library, data, location = _Marshmallow(), failure.data, _LOCATIONS.get(source)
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


# Violations from flask-restx's models, and from its request parser and Flask-RESTful's.


_WRONG_TYPE = re.compile(r" is not of type '(string|integer|number|boolean|array|object)'\Z")
_EXPECTED = "Expected "
_TYPES = ("str", "int", "float", "bool", "list", "dict")


def _from_model(model: Any, data: Any, body: Any, errors: Mapping[str, str]) -> SkillError:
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


def _from_arguments(arguments: Any, errors: Mapping[str, str], request: Any) -> SkillError:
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
            return _LOCATIONS.get(source), sent if len(sent) > 1 else values[argument.name]
    if "args" in sources and request.method in ("GET", "HEAD"):
        return "query", ABSENT
    return _LOCATIONS.get(sources[0]), ABSENT
