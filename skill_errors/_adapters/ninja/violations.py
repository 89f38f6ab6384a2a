"""Violations from Ninja's request validation."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ninja import NinjaAPI, errors

from skill_errors._core.errors import SkillError
from skill_errors._core.secrets import SECRET_LOCATIONS
from skill_errors._core.violation import MAX_LISTED, escape
from skill_errors._validation.document_errors import (
    EMPTY,
    PARAMETER_LOCATIONS,
    invalid,
    listed_by_hand,
    too_many,
    unreadable,
)
from skill_errors._validation.expected import ANYTHING
from skill_errors._validation.report import Report, Wire
from skill_errors._validation.shape import Shape, shape_of


class RequestError(errors.ValidationError):
    """Keeps pydantic's errors whole. Ninja's list of them is made only if a handler asks."""

    def __init__(self, list_errors: Callable[[Any], errors.ValidationError], contexts: Any) -> None:
        self._list_errors = list_errors
        self.contexts = contexts

    @cached_property
    def errors(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return self._list_errors(self.contexts).errors


def validation_error(exc: errors.ValidationError, api: NinjaAPI, request: Any) -> SkillError:
    """Make the error for Ninja's ValidationError."""
    if isinstance(exc, RequestError):
        count = sum(context.pydantic_validation_error.error_count() for context in exc.contexts)
        listed = (v for context in exc.contexts for v in _violations(context, api, request))
        return invalid(too_many(count) or list(listed))
    return invalid(listed_by_hand(exc.errors if isinstance(exc.errors, list) else [exc.errors]))


def _violations(context: Any, api: NinjaAPI, request: Any) -> list[Wire]:
    """Read the request again as Ninja did, and undo the nesting that it adds for the view."""
    model, listed = context.model, context.pydantic_validation_error.errors(include_url=False)
    source = model.__ninja_param_source__
    if "_skill_errors_shape" not in vars(model):
        model._skill_errors_shape = shape_of(model.__pydantic_core_schema__)
    shape: Shape = model._skill_errors_shape
    match = request.resolver_match
    data = model.get_request_data(request, api, match.kwargs if match else {})
    if argument := getattr(model, "__read_from_single_attr__", None):
        if data is None:
            return list(unreadable(EMPTY).details["violations"])
        return Report(shape.members[argument][0].shape, data[argument]).violations(listed, 1)

    flattened = getattr(model, "__ninja_flatten_map__", {})
    names = {"".join(map(escape, path)): escape(name) for name, path in flattened.items()}
    report = Report(shape, model._map_data_paths(data or {}), secret=source in SECRET_LOCATIONS)
    violations = report.violations(listed)
    for violation in violations[:MAX_LISTED]:
        if source == "file" and violation["expected"] == ANYTHING:
            violation["expected"] = "file"
        if not names:
            continue
        pointer = violation["field"]
        nested = next((path for path in names if f"{pointer}/".startswith(f"{path}/")), None)
        violation["field"] = names[nested] if nested else ""
        if source in PARAMETER_LOCATIONS:
            violation["in"] = source
        elif nested:
            violation["field"] += pointer.removeprefix(nested)
    return violations
