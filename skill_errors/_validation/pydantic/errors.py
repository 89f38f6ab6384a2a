"""The validation error for a list of pydantic's errors, with or without their schema."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skill_errors._core.errors import SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._validation.paths import ABSENT
from skill_errors._validation.refusals import PARAMETER_LOCATIONS, invalid

from .error_types import MISSING, Error
from .place import guess_path
from .report import list_errors
from .shape import Shape

_LABEL = re.compile(r"int|str|bool|float|constrained-\w+|[\w-]*\[.+\]")  # of a union's branch


def from_pydantic(
    errors: Sequence[Error], shape: Shape, document: Any, message: str | None = None
) -> SkillValidationError:
    """Return the error for what pydantic found in `document`."""
    listing = Listing()
    list_errors(listing, errors, shape, document)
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
            list_errors(listing, [error], Shape(), _rebuilt(error), location)
        else:
            in_body.append(error)
    list_errors(listing, in_body, Shape(), body)
    return invalid(listing)


def without_values(errors: Sequence[Error], document: Any) -> SkillValidationError:
    """Return the error for what pydantic found, where no schema says which values are secret."""
    listing = Listing(secrets=[e.get("input") for e in errors])
    listing.hide(document)
    for given in errors:
        # The document tells keys from union labels, unless the error is about other data.
        keys = (step for step in given["loc"] if not _LABEL.fullmatch(str(step)))
        path = guess_path(document, tuple(given["loc"]), given)
        error = {**given, "loc": tuple(keys) if path is None else path}
        list_errors(listing, [error], Shape(), _rebuilt(error), secret=True)
    return invalid(listing)


def _rebuilt(error: Error) -> Any:
    """Return as much of the document as one error shows."""
    document = ABSENT if error["type"] in MISSING else error.get("input")
    for step in reversed(error["loc"]):
        document = {} if document is ABSENT else {step: document}
    return document
