"""Making Django middleware inside a test."""

import sys
import types

from django.utils.deprecation import MiddlewareMixin

_made = sys.modules["made_middleware"] = types.ModuleType("made_middleware")


def named(middleware):
    """Return a dotted name for a middleware, for the MIDDLEWARE setting."""
    setattr(_made, f"m{id(middleware)}", middleware)
    return f"made_middleware.m{id(middleware)}"


def hook(name, function):
    return named(type("Hook", (MiddlewareMixin,), {name: staticmethod(function)}))
