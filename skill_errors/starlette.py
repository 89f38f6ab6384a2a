"""The adapter for Starlette: `install(app)`."""

from typing import Unpack

from ._adapters.checks import require

require("starlette", extra="starlette")

from starlette.applications import Starlette

from ._adapters.starlette import stack
from ._core.options import Options

__all__ = ["install"]


def install(app: Starlette, **options: Unpack[Options]) -> None:
    """Make every failure of `app`, its middleware and its mounts leave as the envelope.

    Call it at any time before the application starts. If you give `paths`, the envelope replaces
    the responses of your site-wide exception handlers under those prefixes. Otherwise the handlers
    that you write answer as they did before.

    Call it for a mounted application too if that is mounted after start-up, is of another
    framework, or is kept by a wrapper in a global, in a property, or in an attribute that is not
    named `app`, `_app`, `application`, `asgi_app` or `inner`.

    Args:
        app: The application itself, not middleware around it.
        options: See `skill_errors.Options`. `on_error` gets a `Request`, or an `HTTPConnection`
            for a websocket.

    Raises:
        RuntimeError: The application has started, or this was called for it before.
        TypeError, ValueError: `app` is not an application, or an option is unknown or wrong.
    """
    stack.install(app, options)
