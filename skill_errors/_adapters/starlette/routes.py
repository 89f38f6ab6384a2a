"""Finding the middleware and applications under a router, without making any of it do work."""

import inspect
from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType

from starlette.applications import Starlette
from starlette.routing import Host, Mount, Route, Router, WebSocketRoute

from skill_errors._adapters.wrapping import layers, wrapped_by
from skill_errors._core.log import warn_of_changed_internals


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
            wrapped = filter(_may_be_asgi, wrapped_by(node, guess=True))
            work += ((inner, prefix) for inner in wrapped)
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


def _may_be_asgi(value: object) -> bool:
    """Judge `value` by its type where possible, as looking at a lazy object would load it."""
    if type(value) in (FunctionType, MethodType, partial):
        return inspect.iscoroutinefunction(value)
    return callable(value) and inspect.iscoroutinefunction(type(value).__call__)
