"""The requests that the load script sends, and the response that each must get."""

import json
from dataclasses import dataclass, field

from demo import INVOKE, KEY, READ_ONLY_KEY, invocation

SECRET = "planted-s3cr3t"
NEVER_SENT = (SECRET, KEY, READ_ONLY_KEY, "dictionary.internal", "127.0.0.1", "Traceback")
WEIGHTS = {
    "success": 300,
    "upstream success": 20,
    "invalid": 80,
    "secret by name": 30,
    "secret by form": 30,
    "malformed": 80,
    "no key": 100,
    "read-only key": 100,
    "unknown skill": 100,
    "wrong method": 40,
    "new version": 80,
    "dead upstream": 20,
    "slow upstream": 1,
    "crash": 15,
    "oversized": 12,
    "hang up": 12,
    "stream": 60,
    "failed stream": 15,
    "crashed stream": 15,
    "charge": 20,
}
# By status: the hint, and the headers that help a consumer to recover.
ADVICE = {
    401: (None, {"WWW-Authenticate": 'APIKey realm="skills"'}),
    502: ({"suggested_delay_ms": 2000, "max_attempts": 5}, {"Retry-After": "2"}),
    504: ({"suggested_delay_ms": 5000, "max_attempts": 3}, {"Retry-After": "5"}),
}


@dataclass
class Case:
    status: int
    code: str | None
    inputs: dict | bytes  # bytes are the whole body
    echo: str = ""  # what only the response to this very request holds
    path: str = INVOKE
    headers: dict = field(default_factory=lambda: {"X-API-Key": KEY})
    method: str = "POST"

    def encode(self):
        body = self.inputs
        if not isinstance(body, bytes):
            body = json.dumps(invocation(body)).encode()
        headers = {"Host": "localhost", "Content-Type": "application/json", **self.headers}
        lines = [f"{self.method} {self.path} HTTP/1.1", f"Content-Length: {len(body)}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode() + body


def make_case(kind, n, app):
    text, invalid = {"text": "hello", "password": SECRET}, (400, "VALIDATION_ERROR")
    mark = str(n).translate(str.maketrans("0123456789", ".,;:!?+-*="))  # no word, so no upstream
    bad = (b'{"password": "%s"' % SECRET.encode(), b"", b"\x89PNG\xff", b"[" * 30_000)[n % 4]
    caller = {"id": "a", "type": "ifay", "credentials": SECRET}
    version = {"X-API-Key": KEY, "X-Protocol-Version": f"2.{n}"}
    too_large = invalid if "django" in app else (413, "CONTENT_TOO_LARGE")
    return {
        "success": Case(200, None, {"text": f"hello {mark}"}, f'"bonjour {mark}"'),
        "upstream success": Case(200, None, {"text": f"cat {mark}"}, f'"chat {mark}"'),
        "invalid": Case(*invalid, text | {"target": f"t{n}"}, f'"t{n}"'),
        "secret by name": Case(*invalid, json.dumps({"caller": caller}).encode(), "/credentials"),
        "secret by form": Case(*invalid, text | {"target": f"db://a:{SECRET}@b"}, "/target"),
        "malformed": Case(*invalid, bad, "Invalid JSON"),
        "no key": Case(401, "AUTH_REQUIRED", text, "X-API-Key", headers={"X-API-Key": SECRET}),
        "read-only key": Case(
            403, "PERMISSION_DENIED", text, "skill:read", headers={"X-API-Key": READ_ONLY_KEY}
        ),
        "unknown skill": Case(404, "SKILL_NOT_FOUND", text, f'"s{n}"', f"/skills/s{n}/invoke"),
        "wrong method": Case(405, "METHOD_NOT_ALLOWED", b"", method="GET"),
        "new version": Case(422, "VERSION_INCOMPATIBLE", text, f'"2.{n}"', headers=version),
        "dead upstream": Case(502, "ENDPOINT_UNREACHABLE", {"text": "down"}, "error_id"),
        "slow upstream": Case(504, "INVOCATION_TIMEOUT", {"text": "slow"}),
        "crash": Case(500, "INTERNAL_ERROR", {"text": "garbled"}, "error_id"),
        "oversized": Case(*too_large, b" " * 100_000),
        "stream": Case(200, None, b"", "data: 1\n\ndata: 2\n\n", "/stream/succeed"),
        "failed stream": Case(200, "ENDPOINT_UNREACHABLE", b"", "data: 1\n", "/stream/fail"),
        "crashed stream": Case(200, "INTERNAL_ERROR", b"", "data: 1\n", "/stream/crash"),
    }[kind]


def judge(case, response, text, whole):
    """Return what is wrong with a response, or None."""
    is_failed_stream = case.path.startswith("/stream") and case.code is not None
    if any(secret in text + str(response.headers) for secret in NEVER_SENT):
        return "leak"
    if response.status != case.status or case.echo not in text:
        return f"wrong response: {response.status} {text[:200]}"
    if whole == is_failed_stream:
        return "a failed stream looks whole" if whole else "the response is cut short"
    if case.code is None:
        return "an error event in a success" if "event: error" in text else None
    if is_failed_stream and text.count("event: error\ndata: ") != 1:
        return f"not one error event: {text[:200]}"
    error = json.loads(text.rpartition("event: error\ndata: ")[2])["error"]
    if error["code"] != case.code:
        return f"wrong code: {text[:200]}"
    headers = {name: response.headers[name] for name in ("Retry-After", "WWW-Authenticate")}
    advice = error.get("retry"), {name: value for name, value in headers.items() if value}
    if not is_failed_stream and advice != ADVICE.get(case.status, (None, {})):
        return f"wrong advice: {advice}"
    return None
