"""Hooking into a Django Ninja API."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import NoReverseMatch, get_script_prefix
from ninja import NinjaAPI, errors

from skill_errors._adapters.django import responses
from skill_errors._adapters.django.responses import API_RESPONDER
from skill_errors._core.log import warn_of_changed_internals
from skill_errors._core.options import Options
from skill_errors._core.responder import Responder

from .translate import translate
from .violations import RequestError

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

    vars(api).update(
        {_INSTALLED: True},
        create_temporal_response=create_temporal_response,
        on_exception=on_exception,
        validation_error_from_error_contexts=_keeping_contexts(api),
    )


def _keeping_contexts(api: NinjaAPI) -> Callable[[Any], errors.ValidationError]:
    """Return the method that makes a validation error, changed to keep what our handler needs."""
    make_error = api.validation_error_from_error_contexts
    stock = NinjaAPI.validation_error_from_error_contexts
    is_overridden = getattr(make_error, "__func__", None) is not stock

    def make_request_error(contexts: Any) -> errors.ValidationError:
        if not _is_ours(_handlers_of(api).get(errors.ValidationError)):
            return make_error(contexts)
        if not is_overridden:
            return RequestError(make_error, contexts)
        error = make_error(contexts)
        if type(error) is not errors.ValidationError:
            return error  # the application may have a handler for its own class
        return RequestError(lambda _: error, contexts)

    return make_request_error


def _handlers_of(api: NinjaAPI) -> dict[Any, Any]:
    return getattr(api, "_exception_handlers", {})


def _is_ours(handler: object) -> bool:
    return isinstance(handler, partial) and handler.func.__module__ == __name__


def _add_handlers(api: NinjaAPI, responder: Responder) -> None:
    """Take the place of Ninja's own handlers, and of none that the application wrote."""
    handlers = dict(_handlers_of(api))
    if Exception not in handlers:
        warn_of_changed_internals("Django Ninja", "its own errors keep their format")
        return

    def handle(cls: type[Exception], request: HttpRequest, exc: Any) -> HttpResponse:
        if cls is Exception and responses.meaning(exc) and responder.covers(request):
            raise exc  # Django's own, which it must log, and Ninja calls a crash under DEBUG
        if rendered := responder.respond(exc, request):
            return responses.to_response(request, rendered)
        response: HttpResponse = (handlers.get(cls) or catch_all())(request, exc)
        return response

    def catch_all() -> Any:
        latest = _handlers_of(api)[Exception]  # the application may have added one since
        return handlers[Exception] if _is_ours(latest) else latest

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
