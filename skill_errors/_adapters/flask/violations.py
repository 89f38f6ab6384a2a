"""Violations from the request errors of Flask's extensions. We import none of them."""

from collections.abc import Callable
from typing import Any

from pydantic_core import ValidationError

from skill_errors._core.errors import SkillError, SkillValidationError, http_error
from skill_errors._core.headers import pairs
from skill_errors._core.introspection import frames_of, is_a
from skill_errors._core.listing import Listing
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._validation.pydantic.report import list_errors
from skill_errors._validation.pydantic.schema import shape_of
from skill_errors._validation.refusals import invalid, json_fault, parser_error, unreadable

from .locations import LOCATIONS
from .marshmallow_errors import from_webargs
from .restx_errors import from_arguments, from_model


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
            return _error("webargs", lambda: from_webargs(schema, cause), exc.code, headers)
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
        return from_webargs(_variables(exc, "handle_error")["schema"], failure)
    variables = _variables(exc, "validate_input")
    shape = shape_of(variables["self"].model_class.__pydantic_core_schema__)
    listing, location = Listing(), LOCATIONS.get(variables["location"])
    list_errors(listing, failure.errors(include_url=False), shape, variables["data"], location)
    return invalid(listing)


def _from_restx(exc: Any, request: Any) -> SkillError:
    errors = exc.data.get("errors") or exc.data["message"]  # Flask-RESTful has only the latter
    if variables := _variables(exc, "parse_args"):
        return from_arguments(variables["self"].args, errors, request)
    variables = _variables(exc, "validate")
    return from_model(variables["self"], variables["data"], request.get_json(), errors)


def _variables(exc: Exception, function: str) -> Any:
    """Return the variables of the innermost call of `function` that `exc` came out of.

    These extensions put no schema in their exceptions, and only the schema knows the secrets.
    """
    frames = [f for f in frames_of(exc) if f.f_code.co_name == function]
    return frames[-1].f_locals if frames else {}
