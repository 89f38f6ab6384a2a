"""Checks at start-up, with errors that say what to install or to call."""

from importlib.util import find_spec

from skill_errors._core.introspection import class_names, is_a

from .wrapping import layers

_DJANGO = 'put "skill_errors.django.SkillErrorMiddleware" first in MIDDLEWARE'
_LITESTAR = "copy the adapter for Litestar from docs/adapters.md in skill-errors"
_OWN_ADAPTER = "register an error handler that calls skill_errors.Responder (see docs/adapters.md)"
_RIGHT_CALLS = {
    "fastapi.FastAPI": "call skill_errors.fastapi.install(app)",
    "starlette.Starlette": "call skill_errors.starlette.install(app)",
    "flask.Flask": "call skill_errors.flask.SkillErrors(app)",
    "django.BaseHandler": _DJANGO,
    "quart.Quart": "copy the adapter for Quart from docs/adapters.md in skill-errors",
    "litestar.Litestar": _LITESTAR,
    "litestar.ExceptionHandlerMiddleware": _LITESTAR,  # what its `middleware=` would wrap
    "falcon.App": _OWN_ADAPTER,
    "bottle.Bottle": f"set catchall=False on it, or {_OWN_ADAPTER}",
}


def require(package: str, *, extra: str) -> None:
    """Raise an ImportError that names the extra, unless `package` can be imported."""
    if find_spec(package) is None:
        raise ImportError(
            f"skill_errors.{extra} needs {package}: install skill-errors[{extra}]", name=package
        )


def refuse_frameworks(app: object) -> None:
    """Raise TypeError for a framework that handles its own errors before middleware sees them."""
    for layer in layers(app):
        if is_a(layer, "bottle.Bottle") and not getattr(layer, "catchall", True):
            return  # it then lets its exceptions out
        for name in class_names(layer):
            if name in _RIGHT_CALLS:
                raise TypeError(
                    f"SkillErrorMiddleware would do nothing around {type(layer).__name__}, "
                    f"which answers its own errors. Instead, {_RIGHT_CALLS[name]}."
                )
