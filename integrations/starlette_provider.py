"""The translation skill on Starlette: uvicorn starlette_provider:app"""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

import skill_errors.starlette
from skill_errors import deadline, validate
from translation import OPTIONS, TIME_LIMIT_MS, Invocation, admit, describe, translate_async


async def descriptor(request: Request) -> JSONResponse:
    return JSONResponse(describe(request.path_params["skill_id"], str(request.base_url)))


@deadline(ms=TIME_LIMIT_MS, idempotent=True)  # translating twice does no harm
async def invoke(request: Request) -> JSONResponse:
    admit(request.path_params["skill_id"], request.headers)
    call = validate(Invocation, await request.body())
    return JSONResponse(await translate_async(call))


app = Starlette(
    routes=[
        Route("/skills/{skill_id}", descriptor),
        Route("/skills/{skill_id}/invoke", invoke, methods=["POST"]),
    ],
    max_body_size=64 * 1024,
)
skill_errors.starlette.install(app, **OPTIONS)
