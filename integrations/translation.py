"""The translation skill that every provider serves. Nothing here knows about a framework."""

import os
import re
import secrets
from typing import Literal

import httpx
from pydantic import BaseModel, Field

from skill_errors import (
    AuthRequiredError,
    PermissionDeniedError,
    SkillNotFoundError,
    check_version,
    deadline,
    remaining_ms,
    upstream,
    validate,
    validate_descriptor,
)

SKILL_ID = "com.example.translate"
AUTH = {"type": "api_key", "header": "X-API-Key"}

API_KEY = os.environ["TRANSLATE_API_KEY"]
READ_ONLY_KEY = os.environ.get("TRANSLATE_READ_ONLY_KEY")
DICTIONARY_URL = os.environ.get(
    "TRANSLATE_DICTIONARY_URL"
)  # without it, new words stay as they are
TIME_LIMIT_MS = int(os.environ.get("TRANSLATE_TIME_LIMIT_MS", "5000"))

PHRASEBOOK = {
    "fr": {"hello": "bonjour", "world": "monde", "thanks": "merci", "goodbye": "au revoir"},
    "es": {"hello": "hola", "world": "mundo", "thanks": "gracias", "goodbye": "adiós"},
}
WORD = re.compile(r"\w+")

http = httpx.Client()
async_http = httpx.AsyncClient()


class TranslateRequest(BaseModel):
    text: str = Field(min_length=1, max_length=500)
    target: Literal["fr", "es"] = "fr"
    protocol_version: str = Field(default="1.0.0", pattern=r"^[0-9]{1,4}(\.[0-9]{1,4}){1,2}$")


class Translation(BaseModel):
    text: str


def describe(skill_id: str, base_url: str) -> dict[str, object]:
    """Give the skill's descriptor. `base_url` ends in a slash."""
    find(skill_id)
    text = {"name": "text", "type": "string", "description": "The phrase.", "required": True}
    target = {"name": "target", "type": "string", "description": "fr or es.", "required": False}
    return {
        "protocol": {"version": "1.0.0"},
        "id": SKILL_ID,
        "name": "Translate",
        "version": "1.0.0",
        "capability_type": "api",
        "description": "Translates short English phrases, word by word.",
        "provider": {"name": "Example"},
        "endpoint": {
            "url": f"{base_url}skills/{SKILL_ID}/invoke",
            "method": "POST",
            "timeout_ms": TIME_LIMIT_MS,
        },
        "inputs": [text, target | {"default": "fr"}],
        "output": {"content_type": "application/json"},
        "auth": AUTH,
        "access": "restricted",
    }


def find(skill_id: str) -> None:
    if skill_id != SKILL_ID:
        raise SkillNotFoundError(skill_id=skill_id)


def authorize(skill_id: str, key: str | None) -> None:
    """Let the call through only with a key that may invoke this skill."""
    find(skill_id)
    if _matches(key, READ_ONLY_KEY):
        raise PermissionDeniedError(required_scopes=["skill:invoke"], current_scopes=["skill:read"])
    if not _matches(key, API_KEY):
        raise AuthRequiredError()  # the `auth` option fills in how to authenticate


# Translating twice does no harm, so both limits may invite a retry.
@deadline(ms=TIME_LIMIT_MS, idempotent=True)
def translate(request: TranslateRequest) -> Translation:
    check_version(request.protocol_version)
    found: dict[str, str] = {}
    if DICTIONARY_URL and (query := _query(request)):
        with upstream(idempotent=True):
            reply = http.get(DICTIONARY_URL, params=query, timeout=remaining_ms() / 1000)
            found = validate(dict[str, str], reply.raise_for_status().content)
    return _assemble(request, found)


@deadline(ms=TIME_LIMIT_MS, idempotent=True)
async def translate_async(request: TranslateRequest) -> Translation:
    check_version(request.protocol_version)
    found: dict[str, str] = {}
    if DICTIONARY_URL and (query := _query(request)):
        with upstream(idempotent=True):
            reply = await async_http.get(DICTIONARY_URL, params=query, timeout=None)
            found = validate(dict[str, str], reply.raise_for_status().content)
    return _assemble(request, found)


def _matches(key: str | None, known: str | None) -> bool:
    if not (key and known):
        return False
    return secrets.compare_digest(key.encode(errors="replace"), known.encode())


def _query(request: TranslateRequest) -> dict[str, str] | None:
    """Ask the dictionary service for the words that the phrasebook lacks."""
    words = sorted(set(WORD.findall(request.text.lower())) - set(PHRASEBOOK[request.target]))
    return {"target": request.target, "words": " ".join(words)} if words else None


def _assemble(request: TranslateRequest, found: dict[str, str]) -> Translation:
    words = found | PHRASEBOOK[request.target]
    return Translation(
        text=WORD.sub(lambda word: words.get(word[0].lower(), word[0]), request.text)
    )


validate_descriptor(describe(SKILL_ID, "https://example.com/"))  # a mistake in it stops the start
