"""The dictionary service that the providers call. Some words make it misbehave, for the demo."""

import asyncio
from collections import Counter

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

WORDS = {
    "fr": {"cat": "chat", "dog": "chien", "busy": "occupé"},
    "es": {"cat": "gato", "dog": "perro", "busy": "ocupado"},
}
asked: Counter[str] = Counter()


async def look_up(request: Request) -> Response:
    words = request.query_params["words"].split()
    asked["busy"] += "busy" in words
    if "slow" in words:
        await asyncio.sleep(6)
    if "down" in words:
        return PlainTextResponse("no healthy backend at dictionary.internal", 503)
    if "busy" in words and asked["busy"] % 2:
        return PlainTextResponse("try again", 429, {"Retry-After": "1"})
    if "garbled" in words:
        return PlainTextResponse("<html>dictionary.internal</html>")
    known = WORDS[request.query_params["target"]]
    return JSONResponse({word: known[word] for word in words if word in known})


async def models(request: Request) -> Response:
    """Answer an SDK as a busy service does, quoting its key."""
    text = f"dictionary.internal is too busy for {request.headers['Authorization']}"
    return JSONResponse({"error": {"message": text}}, 429, {"Retry-After": "0"})


app = Starlette(routes=[Route("/", look_up), Route("/models", models)])
