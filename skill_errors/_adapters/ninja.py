"""Hooking into a Django Ninja API, and what its exceptions mean."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import NoReverseMatch, get_script_prefix
from ninja import NinjaAPI, errors

from skill_errors._adapters.django.responses import API_RESPONDER
from skill_errors._core.errors import SkillError, SkillValidationError, http_error
from skill_errors._core.headers import challenge
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder
from skill_errors._core.violation import Listing
from skill_errors._validation import document_errors
from skill_errors._validation.expected import ANYTHING
from skill_errors._validation.report import Report
from skill_errors._validation.shape import Path, Shape, shape_of

from .django import responses

_INSTALLED = "_skill_errors_installed"


def hook(api: NinjaAPI, options: Options) -> None:
    """Add our exception handlers, and override the methods that Ninja offers for overriding."""
    if hasattr(api, _INSTALLED):
        raise RuntimeError("skill_errors is already installed on this API")
    responder = responses.make_responder(
        partial(translate, api), options, partial(_path_of, api, options)
    )
    _add_handlers(api, responder)
    ninjas_on_exception, ninjas_temporal_response = api.on_exception, api.create_temporal_response

    # The middleware answers crashes and failed streams. These two pass our options to it.
    def create_temporal_response(request: HttpRequest) -> HttpResponse:
        setattr(request, API_RESPONDER, responder)
        return ninjas_temporal_response(request)

    def on_exception(request: HttpRequest, exc: Any) -> HttpResponse:
        setattr(request, API_RESPONDER, responder)
        vars(request).setdefault("resolver_match", None)  # an older TestClient's request has none
        response = ninjas_on_exception(request, exc)
        if response.status_code >= 400:
            responses.roll_back()
        return response

    list_errors = api.validation_error_from_error_contexts
    vars(api).update(
        {_INSTALLED: True},
        create_temporal_response=create_temporal_response,
        on_exception=on_exception,
        validation_error_from_error_contexts=partial(RequestError, list_errors),
    )


def _add_handlers(api: NinjaAPI, responder: Responder) -> None:
    """Take the place of Ninja's own handlers, and of none that the application wrote."""
    handlers = dict(getattr(api, "_exception_handlers", ()))
    if Exception not in handlers:
        warn_of_changed_internals("Django Ninja", "its own errors keep their format")
        return

    def handle(cls: type[Exception], request: HttpRequest, exc: Any) -> HttpResponse:
        if cls is Exception and responses.meaning(exc):
            raise exc  # Django's own, which it must log, and Ninja calls a crash under DEBUG
        if rendered := responder.respond(exc, request):
            return responses.to_response(request, rendered)
        response: HttpResponse = handlers.get(cls, handlers[Exception])(request, exc)
        return response

    ninjas = (Exception, Http404, errors.HttpError, errors.ValidationError)
    for cls in (*ninjas, *responder.known_exceptions):
        present = getattr(handlers.get(cls), "func", handlers.get(cls))
        if present is None or present.__module__ == errors.__name__:
            api.add_exception_handler(cls, partial(handle, cls))


def _path_of(api: NinjaAPI, options: Options, request: HttpRequest) -> str:
    """Return the path from the site's root. Ninja's TestClient gives only the API's part of it."""
    if getattr(request, "path_info", ""):
        return request.path_info
    if getattr(settings, "ROOT_URLCONF", None):
        with suppress(NoReverseMatch):
            root = api.get_root_path({}).removeprefix(get_script_prefix())
            return f"/{root}{request.path.partition('?')[0].lstrip('/')}"
    # A test has made this API without mounting it, so we take it to be under `paths`.
    return str(next(iter(responses.merged(options).get("paths") or ()), "/"))


# What Ninja's exceptions mean.


_STOCK = (errors.AuthenticationError(), errors.AuthorizationError(), errors.Throttled(None))
_UNPARSED = "Cannot parse request body"


def translate(api: NinjaAPI, exc: Exception, request: Any) -> SkillError | None:
    """Return the error for one of Ninja's exceptions, or of Django's."""
    if isinstance(exc, errors.ValidationError):
        return validation_error(exc, api, request)
    if not isinstance(exc, errors.HttpError):
        return responses.translate(exc, request)
    if exc.__cause__ and str(exc.message).startswith(_UNPARSED):
        # Under DEBUG the message holds the exception's text.
        fault = document_errors.json_fault(exc.__cause__)
        return document_errors.unreadable(fault or "the body cannot be parsed")
    return from_http_error(exc, challenges(request) if exc.status_code == 401 else [])


def from_http_error(exc: errors.HttpError, ways_to_authenticate: list[str]) -> SkillError | None:
    """Return the error for Ninja's exception, or None below 400."""
    headers = [("WWW-Authenticate", way) for way in ways_to_authenticate]
    if (wait := getattr(exc, "wait", None)) is not None:
        headers.append(("Retry-After", str(math.ceil(wait))))
    message = None if exc.message in (stock.message for stock in _STOCK) else exc.message
    return http_error(exc.status_code, message, headers)


# The WWW-Authenticate challenges of an operation's auth classes. Ninja itself sends none.


_BEARER = challenge(None, None)


def challenges(request: HttpRequest) -> list[str]:
    """Return one challenge for each way to authenticate, or none if the core's own will do."""
    operations = responses.ninja_operations(request)
    callbacks = [auth for each in operations for auth in getattr(each, "auth_callbacks", ())]
    found = list(dict.fromkeys(map(_challenge, callbacks)))
    return [] if found == [_BEARER] else found  # the core's also names the scopes


def _challenge(auth: object) -> str:
    if getattr(auth, "openapi_type", None) == "apiKey":
        return challenge("api_key", None)
    return _BEARER.replace("Bearer", getattr(auth, "openapi_scheme", "bearer").capitalize())


# Violations from Ninja's request validation.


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
        return document_errors.listed_by_hand(given)
    listing = Listing()
    try:
        failures = [(c.model, c.pydantic_validation_error) for c in exc.contexts]
        if error := document_errors.too_many(sum(failure.error_count() for _, failure in failures)):
            return error
        for model, failure in failures:
            _add(listing, model, failure.errors(include_url=False), api, request)
    except (AttributeError, KeyError, TypeError):
        warn_of_changed_internals("Django Ninja", "its request errors list no violations")
        return SkillValidationError()
    return document_errors.invalid(listing)


def _add(listing: Listing, model: Any, listed: list[Any], api: NinjaAPI, request: Any) -> None:
    """Read the request again as Ninja did, and undo the nesting that it adds for the view."""
    source, shape, match = model.__ninja_param_source__, _shape(model), request.resolver_match
    data = model.get_request_data(request, api, match.kwargs if match else {})
    if argument := getattr(model, "__read_from_single_attr__", None):
        if data is None:
            document_errors.add_unreadable(listing)
        else:
            Report(listing, shape.members[argument][0].shape, data[argument]).add(listed, 1)
        return
    names = {path: name for name, path in getattr(model, "__ninja_flatten_map__", {}).items()}

    def as_sent(path: Path) -> Path:
        end = next((end for end in range(len(path), 0, -1) if path[:end] in names), 0)
        return (names[path[:end]], *path[end:]) if end else ()

    location = source if source in document_errors.PARAMETER_LOCATIONS else None
    document = model._map_data_paths(data or {})
    Report(listing, shape, document, location, rename=as_sent if names else None).add(listed)


def _shape(model: Any) -> Shape:
    if "_skill_errors_shape" not in vars(model):
        model._skill_errors_shape = shape_of(model.__pydantic_core_schema__)
        if model.__ninja_param_source__ == "file":
            for member, *_ in model._skill_errors_shape.members.values():
                if member.shape.expected == ANYTHING:
                    member.shape.phrase = "file"
    return model._skill_errors_shape  # type: ignore[no-any-return]
