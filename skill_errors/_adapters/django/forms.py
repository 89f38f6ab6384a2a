"""Violations from the errors of Django's forms and models."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.core.validators import RegexValidator

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.introspection import is_a
from skill_errors._core.texts import one_of
from skill_errors._validation.form_libraries.fields import limit_phrase, pattern_phrase, type_phrase
from skill_errors._validation.form_libraries.library import Library
from skill_errors._validation.form_libraries.report import list_errors
from skill_errors._validation.form_libraries.templates import stock_message
from skill_errors._validation.phrases import MISSING_MESSAGE, PHRASES, checked

# For these codes, the field has an attribute of the same name that holds the limit.
_LIMITS = {
    "min_value": "greater_than_equal",
    "max_value": "less_than_equal",
    "min_length": "too_short",
    "max_length": "too_long",
    "max_digits": "decimal_max_digits",
}
_TYPE_CODES = ("required", "null", "invalid_choice", "not_a_list", "not_a_dict")
_CHOICES = ("django.ChoiceField", "rest_framework.ChoiceField")
# Their choices are rows of the database or files on the server, which the caller may not list.
_PRIVATE = ("django.ModelChoiceField", "django.FilePathField", "rest_framework.FilePathField")


def validation_error(source: Any, data: Any = None) -> SkillValidationError:
    """Return the protocol's error for a bound form's errors, or for Django's `ValidationError`.

    A bare `ValidationError` in a view is a crash. If yours always blame the caller, map them with
    `SKILL_ERRORS = {"exceptions": {ValidationError: validation_error}}`. Choices that are rows of
    the database are never listed.

    Args:
        source: A form that is not valid, or a `ValidationError`.
        data: With a `ValidationError`, what the caller sent. It fills in `actual`.
    """
    if isinstance(source, ValidationError):
        return list_errors(_Form({}, {}), None, data, _messages(source.update_error_dict({})))
    names = {name: source.add_prefix(name) for name in source.fields}
    fields = {names[name]: field for name, field in source.fields.items()}
    document = {names[name]: source[name].data for name in names}
    errors = {names.get(name, name): listed for name, listed in source.errors.as_data().items()}
    return list_errors(_Form(fields, _model_fields(source)), source, document, _messages(errors))


class CodedMessages(Library):
    """Messages that have a `code`. DRF gives its fields and codes the names that Django does."""

    def __init__(self) -> None:
        # By field and code: what the field accepts, its own template for that code, and patterns.
        self._known: dict[tuple[int, str | None], tuple[str, str, list[RegexValidator]]] = {}

    def validators(self, field: Any) -> Iterable[Any]:
        """Return the validators that a field's value must pass."""
        return getattr(field, "validators", ())

    def texts(self, field: Any, message: Any) -> tuple[str, str]:
        code, text = getattr(message, "code", None), str(message)
        if (id(field), code) not in self._known:
            template = str(getattr(field, "error_messages", {}).get(code, ""))
            patterns = list(filter(_is_only_a_pattern, self.validators(field)))
            self._known[id(field), code] = _accepted(field, patterns), template, patterns
        accepted, template, patterns = self._known[id(field), code]
        if code == "required":
            return accepted, MISSING_MESSAGE
        own = stock_message(text, [template])
        # "invalid" is the code for a wrong type, and the default of a validator's own errors too.
        is_wrong_type = code in _TYPE_CODES or (code == "invalid" and own is not None)
        if code in _LIMITS and (limit := getattr(field, code, None)) is not None:
            expected = limit_phrase(_LIMITS[code], limit)
        elif code in ("blank", "empty"):
            expected = limit_phrase("too_short", 1)
        elif broken := [each for each in patterns if _may_have_said(each, code, text)]:
            expected = _matching(broken)
        elif is_wrong_type:
            expected = accepted
        else:
            expected = checked(accepted)
        return expected, own or stock_message(text, _other_templates(field)) or text


def _is_only_a_pattern(validator: Any) -> bool:
    """A subclass that checks more, as `URLValidator` does, is not described by its pattern."""
    is_pattern = isinstance(validator, RegexValidator)
    return is_pattern and type(validator).__call__ is RegexValidator.__call__


def _may_have_said(validator: RegexValidator, code: str | None, text: str) -> bool:
    return validator.code == code and stock_message(text, [str(validator.message)]) is not None


def _matching(patterns: list[Any]) -> str:
    phrases = (pattern_phrase(each.regex, is_inverse=each.inverse_match) for each in patterns)
    return " and ".join(dict.fromkeys(phrases))


def _other_templates(field: Any) -> Iterator[str]:
    """Yield the templates of the framework's own validators, and of the fields inside `field`."""
    templates = list(getattr(getattr(field, "child_relation", None), "error_messages", {}).values())
    for validator in getattr(field, "validators", ()):
        # The application's validator may have put the caller's value into its own `message`.
        if type(validator).__module__.startswith(("django.", "rest_framework.")):
            templates.append(getattr(validator, "message", ""))
            templates += getattr(validator, "messages", {}).values()
    for template in templates:
        # A template with a plural is empty until it is given its number.
        yield from [str(template)] if str(template) else _singular_and_plural(template)


def _singular_and_plural(template: Any) -> list[str]:
    return [template.format(limit_value=count, max=count) for count in (1, 2)]


class _Form(CodedMessages):
    whole = (NON_FIELD_ERRORS,)

    def __init__(self, fields: dict[str, Any], model_fields: dict[int, Any]) -> None:
        super().__init__()
        self._fields = fields
        self._model_fields = model_fields

    def validators(self, field: Any) -> Iterable[Any]:
        return [*super().validators(field), *super().validators(self._model_fields.get(id(field)))]

    def child(self, field: Any, key: Any) -> Any:
        return self._fields.get(key) if hasattr(field, "add_prefix") else None

    def is_password(self, field: Any) -> bool:
        return getattr(getattr(field, "widget", None), "input_type", None) == "password"


def _model_fields(form: Any) -> dict[int, Any]:
    """Return the fields of a `ModelForm`'s model, by the `id` of the form's field for each."""
    fields = form.instance._meta.fields if is_a(form, "django.BaseModelForm") else ()
    return {id(form.fields[field.name]): field for field in fields if field.name in form.fields}


class _Message(str):
    code: str | None


def _messages(errors: Mapping[str, list[ValidationError]]) -> dict[str, list[_Message]]:
    return {name: [_message(error) for error in listed] for name, listed in errors.items()}


def _message(error: ValidationError) -> _Message:
    message = _Message(error.messages[0])
    message.code = "required" if error.code == "blank" else error.code  # a model's code for it
    return message


def _accepted(field: Any, patterns: list[RegexValidator]) -> str:
    if is_a(field, *_CHOICES) and not is_a(field, *_PRIVATE):
        return one_of(choice for choice in _choices(field.choices) if choice not in ("", None))
    phrase = type_phrase(field)
    return _matching(patterns) if patterns and phrase == PHRASES["str"] else phrase


def _choices(choices: Any) -> Iterator[Any]:
    for value, label in choices.items() if isinstance(choices, Mapping) else choices:
        yield from _choices(label) if isinstance(label, list | tuple) else [value]
