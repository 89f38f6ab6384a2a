"""Running a function once an application's set-up is complete. Flask has no hook for that."""

from collections.abc import Callable
from functools import partialmethod
from threading import Lock
from typing import Any

from flask import Flask

# A server that was given `app.wsgi_app` goes through the second alone.
_ENTRANCES = ("__call__", "preprocess_request")


def before_first_request(app: Flask, function: Callable[[], None]) -> None:
    """Call `function` just before `app` serves its first request. Later requests pay nothing.

    Python looks `__call__` up on the class, so the application gets a subclass of its own. The
    subclass is left empty once `function` has run.
    """
    base = app.__class__
    subclass = type(base.__name__, (base,), {"__module__": base.__module__})
    lock = Lock()

    def enter(self: Flask, name: str, *args: Any, **kwargs: Any) -> Any:
        with lock:
            if name in vars(subclass):  # or else another thread came first
                function()
                for entrance in _ENTRANCES:
                    delattr(subclass, entrance)
        return getattr(base, name)(self, *args, **kwargs)

    for entrance in _ENTRANCES:
        setattr(subclass, entrance, partialmethod(enter, entrance))
    app.__class__ = subclass
