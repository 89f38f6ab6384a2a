"""The middleware, which joins the other parts to Django."""

from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from . import chain, streams
from .evidence import failure_behind, listen
from .pages import answer_early, replace_page
from .responses import responder


class SkillErrorMiddleware:
    """Makes every failure below it leave as the protocol's envelope, under WSGI and ASGI.

    It takes its options from the `SKILL_ERRORS` setting.

    Args:
        get_response: The rest of the chain, as Django gives it to any middleware.

    Raises:
        ImproperlyConfigured: An option is unknown or wrong.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        responder(None)  # refuses bad settings now, not at the first error
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        self._sees_pages = chain.watch(self)
        listen()

    def __call__(self, request: HttpRequest) -> HttpResponseBase | Awaitable[HttpResponseBase]:
        if self._is_async:
            return self.__acall__(request)
        response: HttpResponseBase = self.get_response(request)
        if failure := failure_behind(request, response, self._sees_pages):
            response = replace_page(request, response, failure)
        return streams.guard(request, response) if response.streaming else response

    async def __acall__(self, request: HttpRequest) -> HttpResponseBase:
        response: HttpResponseBase = await self.get_response(request)
        if failure := failure_behind(request, response, self._sees_pages):
            # In a thread, as Django's own handlers are, since `on_error` may use the database.
            response = await sync_to_async(replace_page)(request, response, failure)
        return streams.guard(request, response) if response.streaming else response

    def process_exception(self, request: HttpRequest, exc: Exception) -> HttpResponse | None:
        """Answer a view's protocol error. Any other exception is left to Django for now."""
        return answer_early(request, exc, sees_pages=self._sees_pages)
