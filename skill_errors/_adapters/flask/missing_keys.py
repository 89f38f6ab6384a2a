"""The violation for a key that is missing from `request.form`, `request.args` and the like."""

from flask import Request
from werkzeug.exceptions import BadRequestKeyError

from skill_errors._core.errors import SkillError
from skill_errors._core.introspection import frames_of
from skill_errors._core.listing import Listing
from skill_errors._core.texts import Fixed
from skill_errors._validation.phrases import MISSING_MESSAGE
from skill_errors._validation.refusals import invalid

from .locations import LOCATIONS

_PARTS = ("form", "files", "args", "headers", "cookies", "values")  # attributes of a request


def missing_key_error(exc: BadRequestKeyError, request: Request) -> SkillError | None:
    """Return the error, or None if the key was sought in a mapping that is not the request's."""
    if (part := _part_that_raised(exc, request)) is None:
        return None
    if part == "values":  # it joins the query and the form
        part = "args" if request.method in ("GET", "HEAD") else "form"
    expected = Fixed("file" if part == "files" else "string")
    listing = Listing()
    listing.add(exc.args[:1], expected, None, MISSING_MESSAGE, LOCATIONS.get(part))
    return invalid(listing)


def _part_that_raised(exc: BadRequestKeyError, request: Request) -> str | None:
    # The exception has only the key, so its traceback must show which mapping was asked. A part
    # that the view has read is in the request's `__dict__`, and no other is parsed now.
    parts = {id(vars(request)[name]): name for name in _PARTS if name in vars(request)}
    frames = frames_of(exc)
    return parts.get(id(frames[-1].f_locals.get("self"))) if frames else None
