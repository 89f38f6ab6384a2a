"""User code for the type checkers. A line marked `wrong` must fail them, and no other may."""

from typing import assert_type

import httpx
from fastapi import FastAPI
from flask import Flask
from pydantic import BaseModel
from starlette.applications import Starlette

import skill_errors.asgi
import skill_errors.fastapi
import skill_errors.starlette
from skill_errors import (
    AuthRequiredError,
    ExecutionTimeoutError,
    Retry,
    SkillError,
    SkillNotFoundError,
    deadline,
    remaining_ms,
    render,
    upstream,
    validate,
    validate_descriptor,
)
from skill_errors.client import RetryPolicy
from skill_errors.flask import SkillErrors
from skill_errors.openapi import error_responses


class QuotaExceededError(SkillError):
    code = "QUOTA_EXCEEDED"
    status = 429
    retry = Retry(suggested_delay_ms=1000, max_attempts=2)


class Phrase(BaseModel):
    text: str


app = FastAPI()
skill_errors.fastapi.install(
    app, paths=["/skills"], exceptions={KeyError: lambda _: SkillNotFoundError()}
)
skill_errors.starlette.install(Starlette(), edition="ssp-1.0")
app.add_middleware(skill_errors.asgi.SkillErrorMiddleware, auth={"type": "api_key"})
SkillErrors(Flask(__name__))


@app.post("/invoke", responses=error_responses(AuthRequiredError, QuotaExceededError))
@deadline(ms=1000, idempotent=True)
async def invoke(phrase: Phrase) -> str:
    with upstream():
        return httpx.post("http://localhost", timeout=remaining_ms() / 1000).text


async def use(client: httpx.AsyncClient) -> None:
    assert_type(await invoke(Phrase(text="a")), str)
    assert_type(validate(Phrase, b"{}"), Phrase)
    assert_type(validate(list[int], b"[]"), list[int])
    assert_type(validate_descriptor(b"{}").endpoint.timeout_ms, float | None)
    assert_type(RetryPolicy().call(lambda: httpx.get("/")), httpx.Response)
    assert_type(await RetryPolicy().acall(lambda: client.get("/")), httpx.Response)
    assert_type(render(AuthRequiredError(scopes=["a"], headers={"A": "b"})).body, bytes)

    AuthRequiredError(scope=["a"])  # wrong
    ExecutionTimeoutError(timeout_ms="1")  # wrong
    skill_errors.fastapi.install(app, path=["/skills"])  # wrong
    await invoke("a")  # wrong
