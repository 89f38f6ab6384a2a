"""Violations from Ninja's request validation."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ninja import NinjaAPI, errors

from skill_errors._core.errors import SkillError, SkillValidationError
from skill_errors._core.listing import Listing
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._validation import refusals
from skill_errors._validation.paths import Path
from skill_errors._validation.phrases import ANYTHING
from skill_errors._validation.pydantic.errors import listed_by_hand
from skill_errors._validation.pydantic.report import list_errors
from skill_errors._validation.pydantic.schema import shape_of
from skill_errors._validation.pydantic.shape import Shape


class RequestError(errors.ValidationError):
    """Keeps pydantic's errors whole. Ninja's list of them is made only if a handler asks."""

    def __init__(self, list_errors: Callable[[Any], errors.ValidationError], contexts: Any) -> None:
        self._list_errors = list_errors
        self.contexts = contexts

    @cached_property
    def errors(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return self._list_errors(self.contexts).errors


def validation_error(exc: errors.ValidationError, api: NinjaAPI, request: Any) -> SkillError:
    """Return the error for Ninja's ValidationError."""
    if not isinstance(exc, RequestError):
        given = exc.errors if isinstance(exc.errors, list) else [exc.errors]
        return listed_by_hand(given)
    listing = Listing()
    try:
        failures = [(c.model, c.pydantic_validation_error) for c in exc.contexts]
        if error := refusals.too_many(sum(failure.error_count() for _, failure in failures)):
            return error
        for model, failure in failures:
            _add(listing, model, failure.errors(include_url=False), api, request)
    except (AttributeError, KeyError, TypeError):
        warn_of_changed_internals("Django Ninja", "its request errors list no violations")
        return SkillValidationError()
    return refusals.invalid(listing)


def _add(listing: Listing, model: Any, listed: list[Any], api: NinjaAPI, request: Any) -> None:
    """Read the request again as Ninja did, and undo the nesting that it adds for the view."""
    source, shape, match = model.__ninja_param_source__, _shape(model), request.resolver_match
    data = model.get_request_data(request, api, match.kwargs if match else {})
    if argument := getattr(model, "__read_from_single_attr__", None):
        if data is None:
            refusals.add_unreadable(listing)
        else:
            list_errors(listing, listed, shape.members[argument][0].shape, data[argument], skip=1)
        return
    names = {path: name for name, path in getattr(model, "__ninja_flatten_map__", {}).items()}

    def as_sent(path: Path) -> Path:
        end = next((end for end in range(len(path), 0, -1) if path[:end] in names), 0)
        return (names[path[:end]], *path[end:]) if end else ()

    location = source if source in refusals.PARAMETER_LOCATIONS else None
    document = model._map_data_paths(data or {})
    list_errors(listing, listed, shape, document, location, rename=as_sent if names else None)


def _shape(model: Any) -> Shape:
    if "_skill_errors_shape" not in vars(model):
        model._skill_errors_shape = shape_of(model.__pydantic_core_schema__)
        if model.__ninja_param_source__ == "file":
            for member, *_ in model._skill_errors_shape.members.values():
                if member.shape.expected == ANYTHING:
                    member.shape.phrase = "file"
    return model._skill_errors_shape  # type: ignore[no-any-return]
