"""Finding the application inside a middleware. Neither ASGI nor WSGI has a way to ask for it."""

import inspect
from collections.abc import Iterable, Iterator
from functools import partial

from skill_errors._core.introspection import closure_of

# The names under which middleware keeps the application that it wraps.
_USUAL_NAMES = ("app", "application")
_ALL_NAMES = (*_USUAL_NAMES, "_app", "asgi_app", "inner")
_MAX_LAYERS = 100


def layers(app: object) -> Iterator[object]:
    """Yield `app`, then each application that it surely wraps."""
    for _ in range(_MAX_LAYERS):
        yield app
        if (app := next(filter(callable, wrapped_by(app)), None)) is None:
            return


def wrapped_by(layer: object, *, guess: bool = False) -> Iterable[object]:
    """Return the values that may be the application inside `layer`, the likeliest first.

    Set `guess` to search closures, partials and rarer names. Leave it off where a wrong find
    would do harm, such as refusing to start.
    """
    if guess and inspect.isfunction(layer):
        return closure_of(layer).values()
    if guess and isinstance(layer, partial):
        parameters = inspect.signature(layer.func).parameters
        given = dict(zip(parameters, layer.args, strict=False)) | layer.keywords
        return map(given.get, _ALL_NAMES)
    names = _ALL_NAMES if guess else ("__self__", *_USUAL_NAMES)  # a method stands for its object
    return (static_attribute(layer, name) for name in names)


def static_attribute(holder: object, name: str) -> object:
    """Return what `holder` keeps under `name`, or None. It runs no property, which may do work."""
    value = inspect.getattr_static(holder, name, None)
    return getattr(holder, name, None) if inspect.ismemberdescriptor(value) else value  # a slot
