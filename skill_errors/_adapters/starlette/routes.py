"""Finding the middleware and applications under a router, without making any of it do work."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from starlette.applications import Starlette
from starlette.routing import Host, Mount, Route, Router, WebSocketRoute

from skill_errors._adapters.checks import layers, static_attribute
from skill_errors._core.introspection import closure_of
from skill_errors._core.log import warn_of_changed_internals

# The names under which middleware keeps the application that it wraps.
_APP_NAMES = ("app", "_app", "application", "asgi_app", "inner")


def layers_under(router: Router) -> Iterator[tuple[object, str]]:
    """Yield each layer under `router` with its path prefix, down to the mounted applications."""
    work: list[tuple[object, str]] = [(router, "")]
    seen = set()
    while work:
        node, prefix = work.pop()
        yield node, prefix
        if id(node) in seen or isinstance(node, Starlette):
            continue
        seen.add(id(node))
        if not isinstance(node, Router):
            work += ((inner, prefix) for inner in _wrapped_by(node) if _may_be_asgi(inner))
            continue
        for route in filter(_may_have_layers, node.routes):
            if isinstance(route, Mount | Host):
                work.append((route.app, prefix + getattr(route, "path", "")))
            elif _is_included_router(route):
                added = getattr(vars(route).get("include_context"), "prefix", "")
                work.append((_router_of(route), prefix + added))
            else:  # a route may have middleware of its own
                yield from ((x, prefix) for x in layers(route) if not isinstance(x, Starlette))


def _may_have_layers(route: object) -> bool:
    """Return False for the usual route, which holds only the function around its endpoint."""
    return not (isinstance(route, Route) and type(vars(route).get("app")) is FunctionType)


def _is_included_router(route: object) -> bool:
    is_fastapis = type(route).__module__ == "fastapi.routing"
    return is_fastapis and not isinstance(route, Route | WebSocketRoute)


def _router_of(included: object) -> object:
    # FastAPI's public way to list these routes builds each one, which it would have put off.
    router = vars(included).get("original_router")
    if router is None:
        warn_of_changed_internals("FastAPI", "an included router's mounts need their own line")
    return router


def _wrapped_by(middleware: Any) -> Iterable[object]:
    """Return the values that may be the application inside `middleware`. ASGI has no way to ask."""
    if inspect.isfunction(middleware):
        return closure_of(middleware).values()
    if isinstance(middleware, partial):
        names = inspect.signature(middleware.func).parameters
        given = dict(zip(names, middleware.args, strict=False)) | middleware.keywords
        return map(given.get, _APP_NAMES)
    return (static_attribute(middleware, name) for name in _APP_NAMES)


def _may_be_asgi(value: object) -> bool:
    """Judge `value` by its type where possible, as looking at a lazy object would load it."""
    if type(value) in (FunctionType, MethodType, partial):
        return inspect.iscoroutinefunction(value)
    return callable(value) and inspect.iscoroutinefunction(type(value).__call__)
