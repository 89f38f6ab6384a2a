"""The adapter for Starlette: `install(app)`."""

from typing import Unpack

from ._adapters.extras import require

require("starlette", "starlette")

from starlette.applications import Starlette

from ._adapters.starlette import stack
from ._core.options import Options

__all__ = ["install"]


def install(app: Starlette, **options: Unpack[Options]) -> None:
    """Make every failure of `app`, its middleware and its mounts leave as the envelope.

    Call it at any time before the application starts. Your own exception handlers come first.
    """
    stack.install(app, options)
