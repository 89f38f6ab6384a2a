"""The ways in which a document is refused."""

from collections.abc import Iterable, Mapping
from json import JSONDecodeError
from traceback import walk_tb
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.violation import Violation, violation_details

from .expected import MISSING
from .locate import ABSENT
from .report import Report, Wire
from .shape import Shape

MAX_FETCHED = 50_000
PARAMETER_LOCATIONS = ("query", "path", "header", "cookie")
EMPTY = "the document is empty"


def invalid(violations: list[Wire], message: str | None = None) -> SkillValidationError:
    """Make the error for violations that are already in their wire form."""
    error = SkillValidationError(message)
    error.details = violation_details(violations)
    return error


def too_many(count: int) -> list[Wire] | None:
    """Give the one violation that stands for more errors than are worth listing."""
    if count <= MAX_FETCHED:
        return None
    message = f"The document has too many errors to list: {count}"
    return [Violation("", "valid document", "object", message).to_dict()]


def unreadable(cause: str, message: str | None = None) -> SkillValidationError:
    """Make the error for a body that is not JSON."""
    violation = Violation("", "JSON document", None, f"Invalid JSON: {cause}")
    return SkillValidationError(message, violations=[violation])


def json_fault(exc: BaseException | None) -> str | None:
    """Say why a JSON parser gave up, or give None if `exc` is not a parser's exception."""
    if isinstance(exc, UnicodeError):
        return "the document is binary data, or text that is not valid UTF-8"
    if isinstance(exc, JSONDecodeError):
        return str(exc) if exc.doc.strip() else EMPTY
    if isinstance(exc, RecursionError) or str(exc).startswith("recursion limit"):
        return "the document is nested too deeply"
    if str(exc).startswith(("Exceeds the limit", "Out of range float")):
        return "a number is NaN, infinite or too long"
    return None


def parser_error(exc: BaseException, module: str, function: str) -> SkillValidationError | None:
    """Make the error for `exc` if it came out of the framework's function that parses JSON."""
    frames = (
        (f.f_globals.get("__name__"), f.f_code.co_name) for f, _ in walk_tb(exc.__traceback__)
    )
    if (module, function) not in frames:
        return None
    context = exc.__context__
    for cause in (exc, context, context and context.__context__):
        if fault := json_fault(cause):
            return unreadable(fault)
    return None


def listed_by_hand(errors: Iterable[Any], body: Any = None) -> list[Wire]:
    """Convert errors in pydantic's style that come with no schema, and perhaps with no body."""
    violations, in_body = [], []
    for given in errors:
        error: Any = {"type": "value_error", "loc": (), "msg": "Invalid value"}
        error |= given if isinstance(given, Mapping) else {"msg": given}
        loc = tuple(error["loc"])
        source = loc[0] if loc and loc[0] in ("body", *PARAMETER_LOCATIONS) else None
        error["loc"] = loc = loc[1:] if source else loc
        location = None if source == "body" else source
        if body is not None and not location:
            in_body.append(error)
            continue
        # Rebuild as much of the document as the error tells.
        document = ABSENT if error["type"] in MISSING else error.get("input")
        for step in reversed(loc):
            document = {} if document is ABSENT else {step: document}
        violations += Report(Shape(), document, location).violations([error])
    return violations + Report(Shape(), body).violations(in_body)
