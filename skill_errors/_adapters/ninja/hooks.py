"""Hooking into a Django Ninja API."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import NoReverseMatch, get_script_prefix
from ninja import NinjaAPI, errors

from skill_errors._adapters.django import responses
from skill_errors._adapters.django.responses import API_RESPONDER
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options

from .handlers import CONTEXTS, handle, is_stock
from .translate import translate
from .violations import RequestError

_INSTALLED = "_skill_errors_installed"


def hook(api: NinjaAPI, options: Options) -> None:
    """Override, on this instance, the methods by which Ninja handles a failure."""
    if hasattr(api, _INSTALLED):
        raise RuntimeError("skill_errors is already installed on this API")
    responder = responses.make_responder(
        partial(translate, api), options, partial(_path_of, api, options)
    )
    ninjas_temporal_response = api.create_temporal_response

    def create_temporal_response(request: HttpRequest) -> HttpResponse:
        setattr(request, API_RESPONDER, responder)  # for the middleware, if a stream fails
        return ninjas_temporal_response(request)

    vars(api).update({_INSTALLED: True}, create_temporal_response=create_temporal_response)
    if not (hasattr(api, "_exception_handlers") and hasattr(api, "_lookup_exception_handler")):
        warn_of_changed_internals("Django Ninja", "its own errors keep their format")
        return
    # Every failure comes to us, and the API's table of handlers stays as the application made it.
    handler = partial(handle, api, responder)
    vars(api).update(
        _lookup_exception_handler=lambda exc: handler,
        validation_error_from_error_contexts=_keeping_contexts(api),
    )


def _keeping_contexts(api: NinjaAPI) -> Callable[[Any], errors.ValidationError]:
    """Return the method that makes a validation error, changed to keep what our handler needs."""
    make_error = api.validation_error_from_error_contexts
    stock = NinjaAPI.validation_error_from_error_contexts
    is_overridden = getattr(make_error, "__func__", None) is not stock

    def make_request_error(contexts: Any) -> errors.ValidationError:
        if not is_overridden and is_stock(api._exception_handlers.get(errors.ValidationError)):
            return RequestError(make_error, contexts)
        error = make_error(contexts)  # the application's code gets just what it would without us
        if type(error) is errors.ValidationError:
            vars(error)[CONTEXTS] = contexts
        return error

    return make_request_error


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
