"""The validation errors for a document: its listed faults, or one fault of the whole."""

from collections.abc import Iterable, Mapping
from json import JSONDecodeError
from typing import Any

from skill_errors._core.errors import SkillValidationError, from_document
from skill_errors._core.introspection import frames_of
from skill_errors._core.violation import Fixed, Listing

from .expected import MISSING
from .locate import ABSENT
from .report import Report
from .shape import Path, Shape

MAX_FETCHED = 50_000
PARAMETER_LOCATIONS = ("query", "path", "header", "cookie")
EMPTY = "the document is empty"


def invalid(listing: Listing, message: str | None = None) -> SkillValidationError:
    """Make the error for the violations in `listing`."""
    error = from_document(SkillValidationError(message))
    error.details = listing.details()
    return error


def refused_whole(
    expected: str, actual: Any, why: str, message: str | None = None, root: Path = ()
) -> SkillValidationError:
    """Make the error with one violation, which is about the whole document at `root`."""
    listing = Listing()
    listing.add(root, Fixed(expected), actual, Fixed(why))
    return invalid(listing, message)


def too_many(count: int, message: str | None = None) -> SkillValidationError | None:
    """Make the error that stands for `count` errors, if they are more than is worth listing."""
    if count <= MAX_FETCHED:
        return None
    why = f"The document has too many errors to list: {count}"
    return refused_whole("valid document", {}, why, message)


def unreadable(cause: str, message: str | None = None) -> SkillValidationError:
    """Make the error for a body that is not JSON."""
    listing = Listing()
    add_unreadable(listing, cause)
    return invalid(listing, message)


def add_unreadable(listing: Listing, cause: str) -> None:
    """List the violation for a body that is not JSON."""
    listing.add((), Fixed("JSON document"), None, Fixed(f"Invalid JSON: {cause}"))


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
    frames = ((f.f_globals.get("__name__"), f.f_code.co_name) for f in frames_of(exc))
    if (module, function) not in frames:
        return None
    context = exc.__context__
    for cause in (exc, context, context and context.__context__):
        if fault := json_fault(cause):
            return unreadable(fault)
    return None


def listed_by_hand(errors: Iterable[Any], body: Any = None) -> SkillValidationError:
    """Make the error for a list in pydantic's style, with no schema and perhaps no body."""
    listing, in_body, reports = Listing(), [], []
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
        reports.append((Report(listing, Shape(), document, location), [error]))
    # Every document is in the listing before any message is, since one may quote another's value.
    for report, own in [*reports, (Report(listing, Shape(), body), in_body)]:
        report.add(own)
    return invalid(listing)
