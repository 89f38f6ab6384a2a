"""The validation errors for a document: its listed faults, or one fault of the whole."""

import re
from collections.abc import Iterable, Mapping, Sequence
from json import JSONDecodeError
from typing import Any

from skill_errors._core.errors import SkillValidationError, from_document
from skill_errors._core.introspection import frames_of
from skill_errors._core.violation import Fixed, Listing

from .expected import MISSING
from .report import Error, Report
from .shape import ABSENT, Path, Shape, guess_path

MAX_FETCHED = 50_000
PARAMETER_LOCATIONS = ("query", "path", "header", "cookie")
_EMPTY = "the document is empty"

_LABEL = re.compile(r"int|str|bool|float|constrained-\w+|[\w-]*\[.+\]")  # of a union's branch


def invalid(listing: Listing, message: str | None = None) -> SkillValidationError:
    """Return the error for the violations in `listing`."""
    error = from_document(SkillValidationError(message))
    error.details = listing.details()
    return error


def refused_whole(
    expected: str, actual: Any, why: str, message: str | None = None, root: Path = ()
) -> SkillValidationError:
    """Return the error with one violation, which is about the whole document at `root`."""
    listing = Listing()
    listing.add(root, Fixed(expected), actual, Fixed(why))
    return invalid(listing, message)


def too_many(count: int, message: str | None = None) -> SkillValidationError | None:
    """Return the error that stands for `count` errors, if they are more than is worth listing."""
    why = f"The document has too many errors to list: {count}"
    return refused_whole("valid document", {}, why, message) if count > MAX_FETCHED else None


def unreadable(cause: str, message: str | None = None) -> SkillValidationError:
    """Return the error for a body that is not JSON."""
    return refused_whole("JSON document", None, f"Invalid JSON: {cause}", message)


def unparsed(cause: Exception | None, message: str | None) -> SkillValidationError:
    """Return the error for text that we could not decode or parse. Empty text has no `cause`."""
    return unreadable(json_fault(cause) or str(cause or _EMPTY), message)


def add_unreadable(listing: Listing, message: str = f"Invalid JSON: {_EMPTY}") -> None:
    """List the violation for a body that is not JSON, beside those of the parameters."""
    listing.append("", "JSON document", None, message)


def json_fault(exc: BaseException | None) -> str | None:
    """Return why a JSON parser gave up, or None if `exc` is not a parser's exception."""
    if isinstance(exc, UnicodeError):
        return "the document is binary data, or text that is not valid UTF-8"
    if isinstance(exc, JSONDecodeError):
        return str(exc) if exc.doc.strip() else _EMPTY
    if isinstance(exc, RecursionError) or str(exc).startswith("recursion limit"):
        return "the document is nested too deeply"
    if str(exc).startswith(("Exceeds the limit", "Out of range float")):
        return "a number is NaN, infinite or too long"
    return None


def parser_error(exc: BaseException, module: str, function: str) -> SkillValidationError | None:
    """Return the error for `exc` if it came out of the framework's function that parses JSON."""
    frames = ((f.f_globals.get("__name__"), f.f_code.co_name) for f in frames_of(exc))
    context = exc.__context__
    causes = (exc, context, context and context.__context__) if (module, function) in frames else ()
    return next((unreadable(fault) for fault in map(json_fault, causes) if fault), None)


def from_pydantic(
    errors: Sequence[Error], shape: Shape, document: Any, message: str | None = None
) -> SkillValidationError:
    """Return the error for what pydantic found in `document`."""
    listing = Listing()
    Report(listing, shape, document).add(errors)
    return invalid(listing, message)


def listed_by_hand(errors: Iterable[Any], body: Any = None) -> SkillValidationError:
    """Return the error for the application's own list in the style of FastAPI or Ninja.

    There is no schema, so only names and forms show which values are secret.
    """
    listing, in_body = Listing(), []
    for given in errors:
        error: Any = {"type": "value_error", "loc": (), "msg": "Invalid value"}
        error |= given if isinstance(given, Mapping) else {"msg": given}
        loc = tuple(error["loc"])
        location = loc[0] if loc and loc[0] in PARAMETER_LOCATIONS else None
        error["loc"] = loc[1:] if location or loc[:1] == ("body",) else loc
        if body is None or location:
            Report(listing, Shape(), _rebuilt(error), location).add([error])
        else:
            in_body.append(error)
    Report(listing, Shape(), body).add(in_body)
    return invalid(listing)


def without_values(errors: Sequence[Error], document: Any) -> SkillValidationError:
    """Return the error for what pydantic found, where no schema says which values are secret."""
    listing = Listing(secrets=[e.get("input") for e in errors])
    listing.hidden.append(document)
    for given in errors:
        # The document tells keys from union labels, unless the error is about other data.
        keys = (step for step in given["loc"] if not _LABEL.fullmatch(str(step)))
        path = guess_path(document, tuple(given["loc"]), given)
        error = {**given, "loc": tuple(keys) if path is None else path}
        Report(listing, Shape(), _rebuilt(error), secret=True).add([error])
    return invalid(listing)


def _rebuilt(error: Error) -> Any:
    """Return as much of the document as one error shows."""
    document = ABSENT if error["type"] in MISSING else error.get("input")
    for step in reversed(error["loc"]):
        document = {} if document is ABSENT else {step: document}
    return document
