"""Finding the Starlette applications that are mounted in another."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.routing import Host, Mount, Router


def mounted_apps(router: object) -> Iterator[Starlette]:
    """Give each application under `router`, whatever middleware is wrapped around it."""
    work, seen = [router], set()
    while work:
        node = work.pop()
        if id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, Starlette):
                yield node
            else:
                work += _beneath(node)


def _beneath(node: Any) -> Iterable[object]:
    if isinstance(node, Router):
        # FastAPI keeps an included router in a route of its own.
        included = [getattr(route, "original_router", None) for route in node.routes]
        mounts = [route.app for route in node.routes if isinstance(route, Mount | Host)]
        return [*mounts, *(router for router in included if router is not None)]
    if inspect.isfunction(node):
        try:
            names = inspect.getclosurevars(node)
        except ValueError:  # it closes over a name that is not bound yet
            return ()
        held = [*names.nonlocals.values(), *names.globals.values()]
    elif isinstance(node, partial):
        held = [*node.args, *node.keywords.values()]
    else:
        held = [getattr(node, "app", None), *getattr(node, "__dict__", {}).values()]
    return filter(_may_be_asgi, held)


def _may_be_asgi(value: object) -> bool:
    call = type(value).__call__ if callable(value) else None
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(value)
