"""The translation skill that every provider serves. Nothing here knows about a framework."""

import os
import re
import secrets
import uuid
from datetime import UTC, datetime
from typing import Any, Literal

import httpx
from pydantic import BaseModel

from skill_errors import (
    AuthRequiredError,
    Options,
    PermissionDeniedError,
    SkillNotFoundError,
    check_version,
    remaining_ms,
    upstream,
    validate,
    validate_descriptor,
    validate_inputs,
)

API_KEY = os.environ.get("TRANSLATE_API_KEY")
if not API_KEY:
    raise SystemExit("Set TRANSLATE_API_KEY to the key that callers must send in X-API-Key.")
READ_ONLY_KEY = os.environ.get("TRANSLATE_READ_ONLY_KEY")
# Without a dictionary service, words that the phrasebook lacks stay as they are.
DICTIONARY_URL = os.environ.get("TRANSLATE_DICTIONARY_URL")
TIME_LIMIT_MS = int(os.environ.get("TRANSLATE_TIME_LIMIT_MS", "5000"))

SKILL_ID = "com.example.translate"
OPTIONS: Options = {"auth": {"type": "api_key", "header": "X-API-Key"}, "edition": "ssp-1.0"}
PHRASEBOOK = {
    "fr": {"hello": "bonjour", "world": "monde", "thanks": "merci", "goodbye": "au revoir"},
    "es": {"hello": "hola", "world": "mundo", "thanks": "gracias", "goodbye": "adiós"},
}
WORD = re.compile(r"\w+")

http = httpx.Client()
async_http = httpx.AsyncClient()


class Caller(BaseModel):
    """Who calls. The protocol leaves room for other members here, so they are ignored."""

    id: str
    type: str
    credentials: dict[str, Any] = {}


class Context(BaseModel, extra="forbid"):
    trace_id: str | None = None
    priority: Literal["low", "normal", "high"] = "normal"
    timeout_ms: float | None = None


class Invocation(BaseModel, extra="forbid"):
    """The protocol's request. The descriptor says what `inputs` may hold.

    By default pydantic ignores a misspelt member, and the caller would never learn of it.
    """

    caller: Caller
    skill_id: str
    inputs: dict[str, Any]
    context: Context | None = None
    mandate_ref: Any = None


def describe(skill_id: str, base_url: str) -> dict[str, object]:
    """Give the skill's descriptor. `base_url` ends in a slash."""
    find(skill_id)
    return {
        "protocol": {"version": "1.0"},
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
        "inputs": [
            {
                "name": "text",
                "type": "string",
                "description": "The phrase.",
                "required": True,
                "schema": {"minLength": 1, "maxLength": 500},
            },
            {
                "name": "target",
                "type": "string",
                "description": "The language to translate into.",
                "required": False,
                "default": "fr",
                "schema": {"enum": list(PHRASEBOOK)},
            },
        ],
        "output": {"content_type": "application/json"},
        "auth": OPTIONS["auth"],
        "access": "restricted",
    }


def find(skill_id: str) -> None:
    if skill_id != SKILL_ID:
        raise SkillNotFoundError(skill_id=skill_id)


DESCRIPTOR = validate_descriptor(describe(SKILL_ID, "https://example.com/"))


def admit(skill_id: str, headers: Any) -> None:
    """Let a call through only with a key that may invoke this skill."""
    find(skill_id)
    key = headers.get("X-API-Key")
    if _matches(key, READ_ONLY_KEY):
        raise PermissionDeniedError(required_scopes=["skill:invoke"], current_scopes=["skill:read"])
    if not _matches(key, API_KEY):
        raise AuthRequiredError()  # the `auth` option fills in how to authenticate
    # The protocol's request has no version, so this provider reads a header of its own.
    check_version(headers.get("X-Protocol-Version", "1.0"))


def translate(call: Invocation) -> dict[str, object]:
    """Run the skill. The view that calls this must have a deadline."""
    started, inputs, found = _now(), _inputs(call), {}
    if DICTIONARY_URL and (query := _query(inputs)):
        with upstream():
            reply = http.get(DICTIONARY_URL, params=query, timeout=remaining_ms() / 1000)
            found = validate(dict[str, str], reply.raise_for_status().content)
    return _completed(started, inputs, found)


async def translate_async(call: Invocation) -> dict[str, object]:
    started, inputs, found = _now(), _inputs(call), {}
    if DICTIONARY_URL and (query := _query(inputs)):
        with upstream():
            reply = await async_http.get(DICTIONARY_URL, params=query, timeout=None)
            found = validate(dict[str, str], reply.raise_for_status().content)
    return _completed(started, inputs, found)


def _matches(key: str | None, known: str | None) -> bool:
    if not (key and known):
        return False
    return secrets.compare_digest(key.encode(errors="replace"), known.encode())


def _inputs(call: Invocation) -> dict[str, Any]:
    find(call.skill_id)
    return validate_inputs(DESCRIPTOR, call.inputs)


def _query(inputs: dict[str, Any]) -> dict[str, str] | None:
    """Ask the dictionary service for the words that the phrasebook lacks."""
    words = sorted(set(WORD.findall(inputs["text"].lower())) - set(PHRASEBOOK[inputs["target"]]))
    return {"target": inputs["target"], "words": " ".join(words)} if words else None


def _completed(started: str, inputs: dict[str, Any], found: dict[str, str]) -> dict[str, object]:
    """Make the protocol's response."""
    words, now = found | PHRASEBOOK[inputs["target"]], _now()
    text = WORD.sub(lambda word: words.get(word[0].lower(), word[0]), inputs["text"])
    return {
        "execution_id": str(uuid.uuid4()),
        "status": "completed",
        "skill_id": SKILL_ID,
        "output": {"text": text},
        "timestamps": {"created_at": started, "updated_at": now, "completed_at": now},
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
