"""The translation skill on FastAPI: uvicorn fastapi_provider:app"""

from fastapi import Depends, FastAPI, Request
from fastapi.security import APIKeyHeader

import skill_errors.fastapi
from skill_errors import (
    AuthRequiredError,
    EndpointUnreachableError,
    ExecutionTimeoutError,
    PermissionDeniedError,
    SkillError,
    SkillNotFoundError,
    VersionIncompatibleError,
    deadline,
)
from skill_errors.openapi import error_responses
from translation import OPTIONS, TIME_LIMIT_MS, Invocation, admit, describe, translate_async

app = FastAPI(title="Translate", max_body_size=64 * 1024)
skill_errors.fastapi.install(app, **OPTIONS)

api_key = APIKeyHeader(name="X-API-Key", auto_error=False)  # for the OpenAPI document


class ContentTooLargeError(SkillError):
    """What max_body_size sends, named here for the OpenAPI document."""

    code = "CONTENT_TOO_LARGE"
    status = 413


async def admitted(skill_id: str, request: Request) -> None:
    admit(skill_id, request.headers)


@app.get("/skills/{skill_id}", responses=error_responses(SkillNotFoundError))
async def descriptor(skill_id: str, request: Request) -> dict[str, object]:
    return describe(skill_id, str(request.base_url))


@app.post(
    "/skills/{skill_id}/invoke",
    dependencies=[Depends(api_key), Depends(admitted)],
    responses=error_responses(
        AuthRequiredError,
        PermissionDeniedError,
        SkillNotFoundError,
        VersionIncompatibleError,
        EndpointUnreachableError,
        ExecutionTimeoutError,
        ContentTooLargeError,
        edition=OPTIONS["edition"],
    ),
)
@deadline(ms=TIME_LIMIT_MS, idempotent=True)  # translating twice does no harm
async def invoke(call: Invocation) -> dict[str, object]:
    return await translate_async(call)
