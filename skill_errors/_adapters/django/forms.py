"""Violations from the errors of Django's forms and models, and of DRF's serializers."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.secrets import REDACTED, Scrubber
from skill_errors._core.violation import MAX_TEXT, escape, wire_form
from skill_errors._validation import expected as phrases
from skill_errors._validation.document_errors import invalid
from skill_errors._validation.expected import PHRASES
from skill_errors._validation.locate import ABSENT, secrets_in, value_at
from skill_errors._validation.shape import Shape

# The two libraries name their fields and their error codes alike. The nearest class decides.
_FIELDS = {
    "BooleanField": PHRASES["bool"],
    "IntegerField": PHRASES["int"],
    "FloatField": PHRASES["float"],
    "DecimalField": PHRASES["decimal"],
    "CharField": PHRASES["str"],
    "EmailField": "string (email format)",
    "RegexField": phrases.checked(PHRASES["str"]),
    "SlugField": phrases.checked(PHRASES["str"]),
    "URLField": PHRASES["url"],
    "UUIDField": PHRASES["uuid"],
    "DateField": PHRASES["date"],
    "TimeField": PHRASES["time"],
    "DateTimeField": PHRASES["datetime"],
    "DurationField": PHRASES["timedelta"],
    "FileField": "file",
    "ListField": phrases.ARRAY,
    "ListSerializer": phrases.ARRAY,
    "DictField": phrases.OBJECT,
    "Serializer": phrases.OBJECT,
    "BaseForm": phrases.OBJECT,
}
_LIMITS = {
    "min_value": "at least {}",
    "max_value": "at most {}",
    "min_length": "length of at least {}",
    "max_length": "length of at most {}",
    "max_digits": "number of at most {} digits",
}
_TYPE_CODES = ("required", "null", "invalid_choice", "not_a_list", "not_a_dict")


class Fault(NamedTuple):
    """One complaint, with the form or serializer field that made it, if that is known."""

    path: tuple[Any, ...]
    code: str | None
    message: str
    field: Any


def validation_error(source: Any, data: Any = None) -> SkillValidationError:
    """Turn a bound form's errors, or Django's `ValidationError`, into a `SkillValidationError`.

    With a `ValidationError`, pass the caller's `data` to have `actual` filled in.
    """
    if isinstance(source, ValidationError):
        return from_faults(list(_error_faults(source)), data, [])
    document = {source.add_prefix(name): source[name].data for name in source.fields}
    passwords = [source[name].data for name in source.fields if is_password(source.fields[name])]
    return from_faults(list(_form_faults(source)), document, passwords)


def from_faults(
    faults: list[Fault], document: Any, passwords: list[Any], location: str | None = None
) -> SkillValidationError:
    """Make the error. `passwords` are values that are secret whatever their names."""
    secrets = Scrubber([*secrets_in(Shape(), document, False), *passwords])
    hidden = Scrubber(passwords)

    @cache
    def words(code: str | None, message: str, field: Any) -> tuple[str, str]:
        text = phrases.MISSING_MESSAGE if code == "required" else secrets.scrub(message, MAX_TEXT)
        return _expected(code, message, field), text

    violations = []
    for path, code, message, field in faults:
        actual = value_at(document, path)
        if actual is ABSENT or code == "required":
            actual = None
        elif passwords and actual in hidden:
            actual = REDACTED
        pointer = "".join(map(escape, path[:1] if location else path))
        expected, message = words(code, message, field)
        violations.append(wire_form(pointer, expected, actual, message, location))
    return invalid(violations)


def is_password(field: Any) -> bool:
    """Tell whether a form's or a serializer's field is shown as a password box."""
    input_type = getattr(getattr(field, "widget", None), "input_type", None)
    return "password" in (input_type, getattr(field, "style", {}).get("input_type"))


def _error_faults(error: ValidationError) -> Iterator[Fault]:
    by_name = error.error_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: [error]}
    for name, errors in by_name.items():
        for single in ValidationError(errors).error_list:
            path = () if name == NON_FIELD_ERRORS else (name,)
            yield Fault(
                path,
                "required" if single.code == "blank" else single.code,
                single.messages[0],
                None,
            )


def _form_faults(form: Any) -> Iterator[Fault]:
    for fault in _error_faults(ValidationError(form.errors.as_data())):
        if fault.path:
            name = fault.path[0]
            yield fault._replace(path=(form.add_prefix(name),), field=form.fields.get(name))
        else:
            yield fault._replace(field=form)


def _expected(code: str | None, message: str, field: Any) -> str:
    limit = getattr(field, code, None) if code in _LIMITS else None
    if code and limit is not None:
        return _LIMITS[code].format(limit)
    if code in ("blank", "empty"):
        return _LIMITS["min_length"].format(1)
    names = [cls.__name__ for cls in type(field).__mro__]
    phrase = next((_FIELDS[name] for name in names if name in _FIELDS), phrases.ANYTHING)
    # A model's choices are rows of the database, which the caller may not be allowed to list.
    if "ChoiceField" in names and "ModelChoiceField" not in names:
        phrase = phrases.one_of(_choices(field.choices))
    # "invalid" is the code for a wrong type, and the default of a validator's own errors too.
    stock = getattr(field, "error_messages", {}).get("invalid", "\0")
    wrong_type = message.startswith(str(stock).partition("{")[0])
    return phrase if wrong_type or code in _TYPE_CODES else phrases.checked(phrase)


def _choices(choices: Any) -> Iterator[Any]:
    for value, label in choices.items() if isinstance(choices, Mapping) else choices:
        yield from _choices(label) if isinstance(label, list | tuple) else [value]
