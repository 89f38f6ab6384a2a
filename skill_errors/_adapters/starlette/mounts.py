"""Finding the middleware and the applications that lie beneath a router."""

import dis
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import FunctionType
from typing import Any

from starlette.applications import Starlette
from starlette.routing import Host, Mount, Router

from skill_errors._adapters.framework_check import layers
from skill_errors._core.class_names import is_a

# The names under which middleware keeps the application that it wraps.
_NAMES = ("app", "_app", "application", "asgi_app", "inner")


def beneath(router: object) -> Iterator[object]:
    """Give each layer under `router`, down to and including the mounted applications."""
    work, seen = [router], set()
    while work:
        node = work.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, Router):
            for route in _routes(node):
                if isinstance(route, Mount | Host):
                    work.append(route.app)
                else:  # a route may have middleware of its own
                    yield from (x for x in layers(route) if not isinstance(x, Starlette))
        elif not isinstance(node, Starlette):
            work += filter(_may_be_asgi, _wrapped_by(node))


def _routes(router: Router) -> Iterable[object]:
    if is_a(router, "fastapi.APIRouter"):
        from fastapi import routing

        # An older FastAPI lacks this, as it copies an included router's routes into the list.
        if hasattr(routing, "iter_route_contexts"):
            return (each.original_route for each in routing.iter_route_contexts(router.routes))
    return router.routes


def _wrapped_by(middleware: Any) -> Iterable[object]:
    if isinstance(middleware, FunctionType):
        return _enclosed(middleware)
    if isinstance(middleware, partial):
        names = inspect.signature(middleware.func).parameters
        given = dict(zip(names, middleware.args, strict=False)) | middleware.keywords
        return map(given.get, _NAMES)
    return (getattr(middleware, name, None) for name in _NAMES)


def _enclosed(function: FunctionType) -> Iterator[object]:
    """Give the values that a closure uses whole, and not just to read an attribute."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for load, then in pairwise(dis.get_instructions(function)):
        if load.opname == "LOAD_DEREF" and then.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            with suppress(KeyError, ValueError):  # its own variable, or one not yet bound
                yield cells[load.argval].cell_contents


def _may_be_asgi(value: object) -> bool:
    call = type(value).__call__ if callable(value) else None
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(value)
