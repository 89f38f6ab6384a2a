"""The adapter for FastAPI: `install(app)`."""

from typing import Any, Unpack

from ._hooks.extras import require

require("fastapi", "fastapi")

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from ._core.responder import Options
from ._hooks import starlette_stack
from ._hooks.fastapi_openapi import document_400

__all__ = ["install"]


def install(app: FastAPI, **options: Unpack[Options]) -> None:
    """Make every failure of `app` leave as the envelope, and say so in its OpenAPI document.

    Call it at any time before the application starts. Your own exception handlers come first.
    """
    responder = starlette_stack.install(app, options)
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        if starlette_stack.is_stock(app.exception_handlers.get(RequestValidationError)):
            document_400(document, lambda path: responder.covers({"path": path}))
        return document

    app.openapi = openapi  # type: ignore[method-assign]
