"""The adapter for Django Ninja: `install(api)`, beside Django's middleware."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Unpack

from ._hooks.extras import require

require("ninja", "ninja")

from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, errors

from ._core.errors import SkillError
from ._core.mapping import http_error
from ._core.responder import Options
from ._core.secrets import SECRET_LOCATIONS
from ._core.violation import MAX_LISTED, escape
from ._hooks import django_shared
from ._validation.expected import ANYTHING
from ._validation.refusals import (
    EMPTY,
    PARAMETER_LOCATIONS,
    invalid,
    json_fault,
    listed_by_hand,
    too_many,
    unreadable,
)
from ._validation.report import Report, Wire
from ._validation.shape import Shape, shape_of

__all__ = ["install"]

_STOCK_TEXTS = ("Unauthorized", "Forbidden", "Too many requests.")


def install(api: NinjaAPI, **options: Unpack[Options]) -> None:
    """Make the errors of `api` leave as the envelope. Your own exception handlers come first.

    The options are those of the SKILL_ERRORS setting, unless they are given here.
    """
    translate = partial(_translate, api)
    responder = django_shared.make_responder(translate, options)
    handlers, on_exception = api._exception_handlers, api.on_exception
    stock_handlers = dict(handlers)
    list_errors = api.validation_error_from_error_contexts

    def handle(cls: type[Exception], request: HttpRequest, exc: Any) -> HttpResponse:
        if rendered := responder.respond(exc, request):
            return django_shared.to_response(request, rendered)
        if cls is Exception and django_shared.translate(exc, request):
            raise exc  # Django's own, which Ninja would take for a crash under DEBUG
        response: HttpResponse = stock_handlers.get(cls, stock_handlers[Exception])(request, exc)
        return response

    def roll_back_failures(request: HttpRequest, exc: Any) -> HttpResponse:
        response = on_exception(request, exc)
        if response.status_code >= 400:
            django_shared.roll_back()
        return response

    for cls in (
        Exception,
        Http404,
        errors.HttpError,
        errors.ValidationError,
        *responder.known_exceptions,
    ):
        present = getattr(handlers.get(cls), "func", handlers.get(cls))
        if present is None or present.__module__ == errors.__name__:
            api.add_exception_handler(cls, partial(handle, cls))
    # Ninja offers both methods for overriding.
    vars(api).update(
        on_exception=roll_back_failures,
        validation_error_from_error_contexts=partial(_RequestError, list_errors),
    )


class _RequestError(errors.ValidationError):
    """Keeps pydantic's errors whole. Ninja's list of them is made only if a handler asks."""

    def __init__(self, list_errors: Callable[[Any], errors.ValidationError], contexts: Any) -> None:
        self._list_errors = list_errors
        self.contexts = contexts

    @cached_property
    def errors(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return self._list_errors(self.contexts).errors


def _translate(api: NinjaAPI, exc: Exception, request: Any) -> SkillError | None:
    if isinstance(exc, _RequestError):
        count = sum(context.pydantic_validation_error.error_count() for context in exc.contexts)
        listed = (v for context in exc.contexts for v in _violations(context, api, request))
        return invalid(too_many(count) or list(listed))
    if isinstance(exc, errors.ValidationError):
        return invalid(listed_by_hand(exc.errors if isinstance(exc.errors, list) else [exc.errors]))
    if not isinstance(exc, errors.HttpError):
        return django_shared.translate(exc, request) if isinstance(exc, Http404) else None
    if str(exc.message).startswith("Cannot parse request body"):
        # Under DEBUG the message holds the exception's text.
        return unreadable(json_fault(exc.__cause__) or "the body cannot be parsed")
    wait = getattr(exc, "wait", None)
    headers = None if wait is None else {"Retry-After": str(math.ceil(wait))}
    return http_error(
        exc.status_code, None if exc.message in _STOCK_TEXTS else exc.message, headers
    )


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
