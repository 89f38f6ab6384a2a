"""Replacing FastAPI's stock 422 in the OpenAPI document with the 400 that is really sent."""

import json
from collections.abc import Callable
from typing import Any

from skill_errors._adapters.openapi.responses import error_responses
from skill_errors._core.errors import SkillValidationError

_REF = "#/components/schemas/"


def document_400(document: dict[str, Any], covers: Callable[[str], bool]) -> None:
    """Change `document` in place. Doing so twice changes nothing more."""
    for path, operations in document.get("paths", {}).items():
        for operation in operations.values() if covers(path) else ():
            if isinstance(operation, dict) and "responses" in operation:
                _change(operation)
    schemas = document.get("components", {}).get("schemas", {})
    if "HTTPValidationError" in schemas:
        for name in ("HTTPValidationError", "ValidationError"):
            if f'"{_REF}{name}"' not in json.dumps(document, default=str):
                schemas.pop(name, None)


def _change(operation: dict[str, Any]) -> None:
    responses = operation["responses"]
    stock = f"{_REF}HTTPValidationError" in str(responses.get("422"))
    if stock:
        del responses["422"]
    # FastAPI leaves its 422 out where the route declares one, but it validates all the same.
    if not (stock or operation.get("parameters") or operation.get("requestBody")):
        return
    ours = error_responses(SkillValidationError)[400]
    content = responses.setdefault("400", ours).setdefault("content", {})
    media = content.setdefault("application/json", ours["content"]["application/json"])
    if "schema" in media and SkillValidationError.code not in str(media["schema"]):
        media["schema"] = {
            "anyOf": [media["schema"], ours["content"]["application/json"]["schema"]]
        }
    operation["responses"] = dict(sorted(responses.items(), key=lambda item: str(item[0])))
