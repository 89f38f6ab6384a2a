"""The validation errors for a document: its listed faults, or one fault of the whole."""

from json import JSONDecodeError
from typing import Any

from skill_errors._core.errors import SkillValidationError, from_document
from skill_errors._core.introspection import frames_of
from skill_errors._core.listing import Listing
from skill_errors._core.texts import Fixed

from .paths import Path

MAX_FETCHED = 50_000
PARAMETER_LOCATIONS = ("query", "path", "header", "cookie")
_EMPTY = "the document is empty"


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
    listing.add((), Fixed("JSON document"), None, Fixed(message))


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
