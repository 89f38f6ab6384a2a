"""Send mixed good and bad requests to each provider on real servers, and check every answer."""

import argparse
import http.client
import json
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil

from demo import INVOKE, KEY, READ_ONLY_KEY, settings
from servers import serve

DEPLOYMENTS = [
    ("uvicorn", "starlette_provider:app"),
    ("granian-asgi", "starlette_provider:app"),
    ("uvicorn", "fastapi_provider:app"),
    ("granian-asgi", "fastapi_provider:app"),
    ("gunicorn", "flask_provider:app"),
    ("gunicorn-gthread", "flask_provider:app"),
    ("granian-wsgi", "flask_provider:app"),
    ("gunicorn", "django_provider:app"),
    ("gunicorn-gthread", "django_provider:app"),
    ("granian-wsgi", "django_provider:app"),
    ("uvicorn", "django_provider:asgi"),
]
CONNECTIONS = 8
MAX_SECONDS = 300  # for each batch of requests
MAX_GROWTH_MB = 10
SECRET = "planted-s3cr3t"
NEVER_SENT = (SECRET, KEY, READ_ONLY_KEY, "dictionary.internal", "127.0.0.1", "Traceback")
WEIGHTS = {
    "success": 300,
    "upstream success": 20,
    "invalid": 120,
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
}


@dataclass
class Case:
    status: int
    code: str | None
    body: object
    echo: str = ""  # what only the answer to this very request holds
    path: str = INVOKE
    key: str = KEY
    method: str = "POST"


def make_case(kind, n, app):
    text = {"text": "hello", "password": SECRET}
    mark = str(n).translate(str.maketrans("0123456789", ".,;:!?+-*="))  # no word, so no upstream
    bad = (b'{"password": "%s"' % SECRET.encode(), b"", b"\x89PNG\xff", b"[" * 30_000)[n % 4]
    too_large = (400, "VALIDATION_ERROR") if "django" in app else (413, "CONTENT_TOO_LARGE")
    return {
        "success": Case(200, None, {"text": f"hello {mark}"}, f'"bonjour {mark}"'),
        "upstream success": Case(200, None, {"text": f"cat {mark}"}, f'"chat {mark}"'),
        "invalid": Case(
            400, "VALIDATION_ERROR", {"target": f"t{n}", "password": SECRET}, f'"t{n}"'
        ),
        "malformed": Case(400, "VALIDATION_ERROR", bad, "Invalid JSON"),
        "no key": Case(401, "AUTH_REQUIRED", text, "X-API-Key", key=SECRET),
        "read-only key": Case(403, "PERMISSION_DENIED", text, "skill:read", key=READ_ONLY_KEY),
        "unknown skill": Case(404, "SKILL_NOT_FOUND", text, f'"s{n}"', f"/skills/s{n}/invoke"),
        "wrong method": Case(405, "METHOD_NOT_ALLOWED", b"", method="GET"),
        "new version": Case(
            422,
            "VERSION_INCOMPATIBLE",
            text | {"protocol_version": f"2.{n % 9999}"},
            f'"2.{n % 9999}"',
        ),
        "dead upstream": Case(502, "ENDPOINT_UNREACHABLE", {"text": "down"}),
        "slow upstream": Case(504, "EXECUTION_TIMEOUT", {"text": "slow"}),
        "crash": Case(500, "INTERNAL_ERROR", {"text": "garbled"}, "error_id"),
        "oversized": Case(*too_large, b" " * 100_000),
    }[kind]


def encode(case):
    body = case.body if isinstance(case.body, bytes) else json.dumps(case.body).encode()
    head = f"{case.method} {case.path} HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {case.key}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def hang_up(port, early):
    """Leave in the middle of the request, or just before the answer."""
    with connect(port) as connection:
        connection.sendall(encode(Case(200, None, {"text": "cat"}))[: -5 if early else None])


def ask(connection, case):
    # In one write: granian closes a connection if it has answered before the body arrives.
    connection.sendall(encode(case))
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response, response.read().decode()


def judge(case, response, text):
    """Say what is wrong with an answer, if anything."""
    if response.status != case.status or case.echo not in text:
        return f"wrong answer: {response.status} {text[:200]}"
    if case.code and json.loads(text)["error"]["code"] != case.code:
        return f"wrong code: {text[:200]}"
    if any(secret in text + str(response.headers) for secret in NEVER_SENT):
        return "leak"
    return None


def work(server, app, port, numbers, faults):
    """Send requests down one keep-alive connection."""
    connection = None
    kinds = random.Random(numbers.start).choices(list(WEIGHTS), WEIGHTS.values(), k=len(numbers))
    kinds[: len(WEIGHTS)] = WEIGHTS  # even a short run has one of each
    give_up = time.monotonic() + MAX_SECONDS
    for n, kind in zip(numbers, kinds, strict=False):
        if time.monotonic() > give_up:
            faults.append("out of time")
            break
        if kind == "hang up":
            hang_up(port, early=n % 2)
            continue
        case, connection = make_case(kind, n, app), connection or connect(port)
        try:
            response, text = ask(connection, case)
            fault, kept = judge(case, response, text), not response.will_close
        except (OSError, http.client.HTTPException) as exc:
            # A server may reset the connection rather than read an oversized body.
            fault, kept = None if kind == "oversized" else f"no answer: {exc!r}", False
        may_close = kind in ("crash", "oversized") or server == "gunicorn"  # its sync worker does
        if may_close or not kept:
            connection.close()
            connection = None
        if fault or not (kept or may_close):
            faults.append(f"{kind}: {fault or 'connection lost'}")
    if connection:
        connection.close()


def batch(server, app, port, numbers, faults):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        shares = [numbers[index::CONNECTIONS] for index in range(CONNECTIONS)]
        list(pool.map(lambda share: work(server, app, port, share, faults), shares))


def megabytes(pid):
    master = psutil.Process(pid)
    return sum(p.memory_info().rss for p in (master, *master.children(recursive=True))) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000, help="for each deployment")
    count, failed = parser.parse_args().requests, False
    print("| Provider | Server | Requests | Faults | MB after warm-up | MB at the end |")
    print("|---|---|---|---|---|---|")
    patient = {"UVICORN_TIMEOUT_KEEP_ALIVE": "600"}  # or it may close just as a provider calls
    with serve("uvicorn", "dictionary:app", env=patient) as dictionary:
        for server, app in DEPLOYMENTS:
            faults = []
            with serve(server, app, env=settings(dictionary), workers=2) as provider:
                batch(server, app, provider.port, range(count // 3), faults)
                warm = megabytes(provider.pid)
                batch(server, app, provider.port, range(count // 3, count), faults)
                end = megabytes(provider.pid)
                if any(secret in provider.log() for secret in (SECRET, KEY)):
                    faults.append("a secret is in the log")
            if end - warm > MAX_GROWTH_MB and count >= 3000:  # a shorter run never warms up
                faults.append("memory grew")
            print(
                f"| {app} | {server} | {count} | {len(faults)} | {warm:.1f} | {end:.1f} |",
                flush=True,
            )
            for fault, times in Counter(faults).most_common(5):
                print(f"  {times} times {fault}")
            failed = failed or bool(faults)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
