"""The adapter for FastAPI: `install(app)`."""

from typing import Unpack

from ._adapters.extras import require

require("fastapi", "fastapi")

from fastapi import FastAPI

from ._adapters.starlette import stack
from ._core.options import Options

__all__ = ["install"]


def install(app: FastAPI, **options: Unpack[Options]) -> None:
    """Make every failure of `app` leave as the envelope, and say so in its OpenAPI document.

    Call it at any time before the application starts. Your own exception handlers come first.
    """
    stack.install(app, options)
