"""Our handler for every failure of a Ninja API, which calls the API's own where it should."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, errors

from skill_errors._adapters.django import responses
from skill_errors._adapters.django.responses import API_RESPONDER
from skill_errors._core.handlers import respond_despite
from skill_errors._core.responder import Responder

from .violations import RequestError

Handler = Callable[[HttpRequest, Any], HttpResponse]

# The attribute of a ValidationError that carries pydantic's errors as far as our handler.
CONTEXTS = "_skill_errors_contexts"


def handle(api: NinjaAPI, responder: Responder, request: HttpRequest, exc: Any) -> HttpResponse:
    """Answer a failure. Handlers are looked up each time, as they may be added at any time."""
    setattr(request, API_RESPONDER, responder)  # for the middleware, which answers crashes
    vars(request).setdefault("resolver_match", None)  # an older TestClient's request has none
    contexts = vars(exc).pop(CONTEXTS, None)
    failure = exc if contexts is None else RequestError(lambda _: exc, contexts)
    handlers: dict[type[Exception], Handler] = api._exception_handlers
    handled = next(filter(handlers.__contains__, type(exc).__mro__), Exception)
    handler = handlers.get(handled)
    if handler is None or is_stock(handler):
        # Django must log its own exceptions, which Ninja would call crashes under DEBUG.
        is_unknown = handled is Exception and not isinstance(exc, responder.known_exceptions)
        if is_unknown and responses.meaning(exc) and responder.covers(request):
            raise exc
        return _envelope(responder, request, failure) or _by_ninja(responder, handler, request, exc)

    responder.warn_of_handlers(_broad_handlers(handlers))
    precedence = responder.precedence(exc, request, handled, is_frameworks=_is_frameworks(handled))
    if precedence.envelope_first and (envelope := _envelope(responder, request, failure)):
        return envelope
    if precedence.replace_response:
        return _after_own_handler(responder, request, failure, partial(handler, request, exc))
    return handler(request, exc)


def is_stock(handler: object) -> bool:
    """Return whether a handler is Ninja's default, and not the application's own."""
    return isinstance(handler, partial) and handler.func.__module__ == errors.__name__


def _by_ninja(
    responder: Responder, stock: Handler | None, request: HttpRequest, exc: Exception
) -> HttpResponse:
    if stock is None:  # the application has removed it
        raise exc
    response = stock(request, exc)
    if response.status_code >= 400 and responder.covers(request):  # the page of its debugger
        responses.roll_back()
    return response


def _after_own_handler(
    responder: Responder,
    request: HttpRequest,
    exc: Exception,
    call_handler: Callable[[], HttpResponse],
) -> HttpResponse:
    try:
        response = call_handler()
    except Exception as raised:
        if raised is exc and responses.meaning(exc):
            raise  # the handler leaves it to Django, whose page the middleware replaces
        if envelope := respond_despite(raised, exc, partial(_envelope, responder, request)):
            return envelope
        raise
    if envelope := _envelope(responder, request, exc):
        return envelope
    if isinstance(exc, errors.HttpError) and exc.status_code < 400:
        return response
    # The handler has kept this crash from Django, which still logs a 500 and emails ADMINS.
    responses.roll_back()
    return responses.convert(responder.crash(exc, request, traceback=True))


def _envelope(responder: Responder, request: HttpRequest, exc: Exception) -> HttpResponse | None:
    if (rendered := responder.respond(exc, request)) is None:
        return None
    responses.roll_back()
    return responses.to_response(request, rendered)


def _broad_handlers(handlers: dict[type[Exception], Any]) -> Iterator[object]:
    broad = (handlers.get(cls) for cls in (Exception, errors.HttpError, errors.ValidationError))
    return (handler for handler in broad if handler and not is_stock(handler))


def _is_frameworks(cls: type[Exception]) -> bool:
    """Of Django's classes only the HTTP errors count, and not ObjectDoesNotExist, for one."""
    return cls.__module__ == errors.__name__ or responses.is_http_error(cls)
