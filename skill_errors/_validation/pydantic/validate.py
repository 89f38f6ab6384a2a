"""Validating a caller's document against a type, and a descriptor against the protocol."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, overload

from pydantic_core import ValidationError

from skill_errors._core.encoding import encode
from skill_errors._core.errors import SkillValidationError
from skill_errors._core.version import VERSION, check_version
from skill_errors._validation.refusals import refused_whole, too_many

from .cost import is_too_costly
from .errors import from_pydantic, without_values
from .json_text import TEXT, as_json, decode, parse
from .schema import shape_of
from .shape import Shape

if TYPE_CHECKING:
    from skill_errors._core.descriptor import Descriptor

T = TypeVar("T")

_SIMPLE = {"str", "int", "float", "bool", "none", "nullable", "default", "list", "dict"}
_SIMPLE |= {"model", "model-fields", "model-field", "definitions", "definition-ref"}
_MAX_DESCRIPTOR = 1024 * 1024
_BAD_DESCRIPTOR = "Skill descriptor validation failed"
_TOO_COSTLY = (
    "Checking this document would take too long, because each level of it is tried against "
    "several branches of a union. Nest it less deeply, or ask the provider to give that union "
    "a discriminator"
)


class _Checker:
    def __init__(self, model: Any) -> None:
        from pydantic import TypeAdapter  # pydantic_core alone loads much sooner

        self.adapter: Any = model if isinstance(model, TypeAdapter) else TypeAdapter(model)
        self._schema = schema = dict(self.adapter.core_schema)  # this ends a `defer_build`
        # A recursive schema always has definitions, so the others need no shape until they fail.
        self.may_explode = schema["type"] == "definitions" and self.shape.may_explode
        # If parsed JSON is sure to give what its text would, we need not write it.
        self.reads_both_alike = _is_simple(schema)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self._schema)

    def refuse(
        self, failure: ValidationError, data: Any, text: str | None, message: str | None = None
    ) -> NoReturn:
        """Raise the error for `failure`, which pydantic found in `text`, or else in `data`."""
        try:
            document = data if text is None else parse(text)
            raise too_many(failure.error_count(), message) or from_pydantic(
                failure.errors(include_url=False), self.shape, document, message
            )
        except SkillValidationError as error:
            # pydantic's error quotes the input, and `from None` would keep it as the context.
            error.__context__ = None
            raise


@lru_cache(maxsize=1024)
def _cached_checker(model: Any, spelling: str) -> _Checker:
    return _Checker(model)


def _checker(model: Any) -> _Checker:
    try:
        # `int | float` equals `float | int`, but does not validate alike.
        return _cached_checker(model, "" if isinstance(model, type) else repr(model))
    except TypeError:
        return _Checker(model)  # unhashable


@overload
def validate(model: type[T], data: object) -> T: ...
@overload
def validate(model: object, data: object) -> Any: ...
def validate(model: object, data: object) -> Any:
    """Check a caller's document against a type, and return it as that type.

    Args:
        model: Any type that pydantic knows, or a `TypeAdapter`.
        data: JSON, as bytes or text, or data that is parsed already. Parsed JSON gives the same
            result as its bytes.

    Raises:
        SkillValidationError: The document is not valid. The error lists every violation that
            pydantic found. A model validator runs only once all fields pass, and a value's
            constraints stop at the first that fails, so a repaired request may bring new ones.

    A bad key points at its member, and its `expected` starts with "key:". A fault inside a
    `Json[...]` string points at the string. Text that is not JSON is one violation at "".

    Bytes may be UTF-8, UTF-16 or UTF-32. Unlike FastAPI and Ninja, this accepts a strict model's
    dates, UUIDs and enums as JSON writes them. pydantic copies a dict's key into every error
    beneath it, so limit the size of a body that holds free-form keys.

    Only in text are `NaN` and half a surrogate pair refused. The items of an `Iterable[...]` are
    not checked until they are read, so use `list[...]`. If a before-validator reshapes the data,
    a pointer stops at the nearest place that the caller's document has; if it reorders a list,
    the index is that of the reordered list. Validators in a recursive union without a
    discriminator may run more than once, as pydantic is first timed on parts of a deep document.
    """
    checker = _checker(model)
    if isinstance(data, TEXT):
        text: str | None = decode(data)
    else:
        text = None if checker.reads_both_alike else as_json(data)
    if checker.may_explode:
        document = data if text is None else parse(text)
        size = len(encode(data) if text is None else text)
        if is_too_costly(checker.shape, document, size, is_json=text is not None):
            raise refused_whole("less deeply nested value", document, _TOO_COSTLY)
    try:
        if text is None:
            return checker.adapter.validator.validate_python(data)
        value = checker.adapter.validator.validate_json(text)
    except ValidationError as failure:
        checker.refuse(failure, data, text)
    if "NaN" in text or "Infinity" in text:  # pydantic reads these, but they are not JSON
        parse(text, allow_nan=False)
    return value


def validation_error(
    exc: ValidationError | Sequence[Mapping[str, Any]], model: object = None, data: object = None
) -> SkillValidationError:
    """Return the protocol's error for a pydantic error that other code has caught.

    With `model` and `data`, it is the error that `validate` would raise. Without either, secret
    types cannot be seen, so every `actual` is "[redacted]". Pass `data` whenever you have it:
    otherwise a pointer may hold the class name of a union's branch, and a validator's message
    may quote a value from another field.

    Args:
        exc: A `pydantic.ValidationError`, or what its `errors()` returned.
        model: The type that the data was checked against, or its `TypeAdapter`.
        data: What was checked: JSON as bytes or text, or parsed data.
    """
    if error := too_many(exc.error_count() if isinstance(exc, ValidationError) else len(exc)):
        return error
    errors = exc.errors(include_url=False) if isinstance(exc, ValidationError) else exc
    try:
        document = parse(decode(data)) if isinstance(data, TEXT) else data
    except SkillValidationError as not_json:
        not_json.__context__ = None
        return not_json.with_traceback(None)
    if model is None or data is None:
        return without_values(errors, document)
    return from_pydantic(errors, _checker(model).shape, document)


def validate_descriptor(document: object, *, upgrade_url: str | None = None) -> "Descriptor":
    """Check a skill's descriptor, and return it as a typed model.

    Args:
        document: JSON, as bytes or text, or parsed JSON, of up to 1 MiB.
        upgrade_url: Where to read about upgrading, for the error about another major version.

    Raises:
        VersionIncompatibleError: It follows another major version of the protocol.
        SkillValidationError: It has any other fault. The error lists every violation.
    """
    from skill_errors._core.descriptor import Descriptor  # building the models is slow

    written = document.encode(errors="replace") if isinstance(document, str) else document
    if len(written if isinstance(written, TEXT) else encode(written)) > _MAX_DESCRIPTOR:
        why = "The descriptor is too large"
        raise refused_whole("document of at most 1 MiB", None, why, _BAD_DESCRIPTOR)
    if isinstance(document, TEXT):
        document = parse(decode(document, _BAD_DESCRIPTOR), _BAD_DESCRIPTOR, allow_nan=False)
    later_minor = False
    match document:
        case {"protocol": {"version": str(version)}} if numbers := VERSION.fullmatch(version):
            check_version(version, upgrade_url=upgrade_url)
            later_minor = int(numbers[2]) > 0
    try:
        return Descriptor.model_validate(document, extra="allow" if later_minor else "forbid")
    except ValidationError as failure:
        _checker(Descriptor).refuse(failure, document, None, _BAD_DESCRIPTOR)


def _is_simple(part: Any) -> bool:
    """Return whether a core schema has only JSON's own types, no validator, and nothing strict."""
    if not isinstance(part, dict):
        return not isinstance(part, list) or all(map(_is_simple, part))
    kind = part.get("type")
    is_known = not isinstance(kind, str) or kind in _SIMPLE
    return is_known and part.get("strict") is not True and all(map(_is_simple, part.values()))
