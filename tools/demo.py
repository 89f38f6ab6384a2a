"""Start each provider on a real server, provoke all seven codes, and retry as a consumer."""

import secrets

import httpx

from servers import serve
from skill_errors.client import RetryPolicy, parse_error

PROVIDERS = [
    ("uvicorn", "starlette_provider:app"),
    ("uvicorn", "fastapi_provider:app"),
    ("gunicorn", "flask_provider:app"),
    ("gunicorn", "django_provider:app"),
]
INVOKE = "/skills/com.example.translate/invoke"
KEY, READ_ONLY_KEY = secrets.token_hex(16), secrets.token_hex(16)

GOOD = {"X-API-Key": KEY}

# What is tried, the path, the headers, the inputs, and the code that should come back.
CALLS = [
    ("a good call", INVOKE, GOOD, {"text": "hello cat"}, None),
    ("bad inputs", INVOKE, GOOD, {"text": 5, "targt": "es"}, "VALIDATION_ERROR"),
    ("a wrong key", INVOKE, {"X-API-Key": "wrong"}, {}, "AUTH_REQUIRED"),
    ("a read-only key", INVOKE, {"X-API-Key": READ_ONLY_KEY}, {}, "PERMISSION_DENIED"),
    ("an unknown skill", "/skills/nope/invoke", GOOD, {}, "SKILL_NOT_FOUND"),
    ("a slow upstream", INVOKE, GOOD, {"text": "slow"}, "EXECUTION_TIMEOUT"),
    ("a dead upstream", INVOKE, GOOD, {"text": "down"}, "ENDPOINT_UNREACHABLE"),
    ("version 2", INVOKE, GOOD | {"X-Protocol-Version": "2.0"}, {}, "VERSION_INCOMPATIBLE"),
    ("an upstream's garbage", INVOKE, GOOD, {"text": "garbled"}, "INTERNAL_ERROR"),
]


def invocation(inputs):
    caller = {"id": "ifay_demo", "type": "ifay"}
    return {"caller": caller, "skill_id": "com.example.translate", "inputs": inputs}


def settings(dictionary, time_limit_ms=1000):
    return {
        "TRANSLATE_API_KEY": KEY,
        "TRANSLATE_READ_ONLY_KEY": READ_ONLY_KEY,
        "TRANSLATE_DICTIONARY_URL": dictionary.url,
        "TRANSLATE_TIME_LIMIT_MS": str(time_limit_ms),
    }


def provoke(client):
    for title, path, headers, inputs, code in CALLS:
        response = client.post(path, json=invocation(inputs), headers=headers)
        print(f"{title}\n  {response.status_code} {response.text.strip()}")
        error = parse_error(response.status_code, response.content, response.headers)
        if (error and error.code) != code:
            raise SystemExit(f"expected {code or 'success'}")


def consume(client):
    def say(error, n, delay_ms):
        print(f"  {error.status} {error.code}: retry {n} in {delay_ms:.0f} ms")

    print("a consumer calls while the upstream is busy")
    response = RetryPolicy(on_retry=say).call(
        lambda: client.post(INVOKE, json=invocation({"text": "hello busy world"}), headers=GOOD)
    )
    print(f"  {response.status_code} {response.text.strip()}")


def main():
    with serve("uvicorn", "dictionary:app") as dictionary:
        for server, app in PROVIDERS:
            print(f"\n=== {app} on {server}")
            with serve(server, app, env=settings(dictionary)) as provider:
                for step in (provoke, consume):
                    with httpx.Client(base_url=provider.url, trust_env=False) as client:
                        step(client)


if __name__ == "__main__":
    main()
