"""The adapter for FastAPI: `install(app)`."""

from typing import Unpack

from ._hooks.extras import require

require("fastapi", "fastapi")

from fastapi import FastAPI

from ._core.responder import Options
from ._hooks import starlette_stack

__all__ = ["install"]


def install(app: FastAPI, **options: Unpack[Options]) -> None:
    """Make every failure of `app` leave as the envelope, and say so in its OpenAPI document.

    Call it at any time before the application starts. Your own exception handlers come first.
    """
    starlette_stack.install(app, options)
