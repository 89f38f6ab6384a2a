"""Finding the view that serves a request, on Django, DRF and Ninja."""

from inspect import unwrap
from typing import Any

from skill_errors._core.introspection import closure_of, methods_of
from skill_errors._core.log import warn_of_changed_internals

_ACTIONS = {"post": "create", "put": "update", "patch": "partial_update", "delete": "destroy"}


def views_of(request: Any) -> list[object]:
    """Return the view that the URL resolved to, and the method or operation that it calls."""
    if (match := getattr(request, "resolver_match", None)) is None:
        return []
    if match.app_names[-1:] == ["ninja"]:
        return [operation.view_func for operation in ninja_operations(request)]
    view_class = getattr(match.func, "view_class", None) or getattr(match.func, "cls", None)
    actions = getattr(match.func, "actions", {})  # of a DRF viewset
    *others, method = methods_of(view_class, actions.get(request.method.lower(), request.method))
    if getattr(method, "__module__", None) == "rest_framework.decorators":
        method = closure_of(method).get("func")  # @api_view keeps the function nowhere else
    elif getattr(method, "__module__", None) == "rest_framework.generics":
        others.append(getattr(view_class, _action_of(method), None))
    return [match.func, *others, method]


def _action_of(method: Any) -> str:
    """Return the name of the method to which one of DRF's generic views hands a request."""
    if method.__name__ == "get":
        return "list" if method.__qualname__.startswith("List") else "retrieve"
    return _ACTIONS.get(method.__name__, "")


def ninja_operations(request: Any) -> list[Any]:
    """Return the Ninja operation that serves a request, in a list that may be empty."""
    if request.resolver_match is None:  # a test has called the view itself
        return []
    try:
        # Ninja puts no operation on the request. Only the closure of its view leads to one.
        operations = closure_of(unwrap(request.resolver_match.func))["self"].operations
        return [operation for operation in operations if request.method in operation.methods][:1]
    except (AttributeError, KeyError, TypeError):
        warn_of_changed_internals("Django Ninja", "an operation's auth and deadline are not seen")
        return []
