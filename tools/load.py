"""Send mixed good and bad requests to each provider on real servers, and check every response."""

import argparse
import http.client
import json
import random
import re
import socket
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from demo import KEY, settings
from load_cases import NEVER_SENT, SECRET, WEIGHTS, Case, judge, make_case
from servers import serve
from skill_errors import SkillError
from skill_errors.client import RetryPolicy

DEPLOYMENTS = [
    ("uvicorn", "starlette"),
    ("granian-asgi", "starlette"),
    ("uvicorn", "fastapi"),
    ("granian-asgi", "fastapi"),
    ("gunicorn", "flask"),
    ("gunicorn-gthread", "flask"),
    ("granian-wsgi", "flask"),
    ("gunicorn", "django"),
    ("gunicorn-gthread", "django"),
    ("granian-wsgi", "django"),
    ("uvicorn", "django_asgi"),
    ("granian-asgi", "django_asgi"),
]
CONNECTIONS = 8
MAX_SECONDS = 300  # for each batch of requests
MAX_HELD_MB = 2.5  # by Python's count; Django under ASGI leaves about 1 of garbage of its own
MAX_GROWTH_MB = 25  # resident, for what Python does not count
# A server may close the connection after these.
MAY_CLOSE = ("crash", "oversized", "failed stream", "crashed stream")


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def hang_up(port, early):
    """Leave in the middle of the request, or just before the response."""
    with connect(port) as connection:
        connection.sendall(Case(200, None, {"text": "cat"}).encode()[: -5 if early else None])


def ask(connection, case):
    """Return the response, its text, and whether that was whole."""
    # In one write: granian closes a connection if it has answered before the body arrives.
    connection.sendall(case.encode())
    response = http.client.HTTPResponse(connection)
    response.begin()
    try:
        return response, response.read().decode(), True
    except http.client.IncompleteRead as broken:
        return response, broken.partial.decode(), False


def charge(client, order):
    """Call as our own consumer does. The journal counts how often the charge was made."""
    try:
        RetryPolicy(max_retries=1).call(lambda: client.post(f"/charge/{order}"))
    except SkillError as error:
        told = json.dumps(error.to_dict())
        if (error.status, error.details.get("retry_if_idempotent")) == (502, True):
            return "leak" if any(secret in told for secret in NEVER_SENT) else None
        return f"wrong response: {told[:200]}"
    return "it succeeded"


def work(server, app, client, numbers):
    """Send requests down one keep-alive connection. Return the faults, and the orders charged."""
    faults, orders, connection, port = [], [], None, client.base_url.port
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
        if kind == "charge":
            orders.append(str(n))
            faults += [f"charge: {fault}"] if (fault := charge(client, n)) else []
            continue
        case, connection = make_case(kind, n, app), connection or connect(port)
        try:
            response, text, whole = ask(connection, case)
            fault, kept = judge(case, response, text, whole), not response.will_close
        except (OSError, http.client.HTTPException) as exc:
            # A server may reset the connection rather than read an oversized body.
            fault, kept = None if kind == "oversized" else f"no response: {exc!r}", False
        may_close = kind in MAY_CLOSE or server == "gunicorn"  # its sync worker always does
        if may_close or not kept:
            connection.close()
            connection = None
        if fault or not (kept or may_close):
            faults.append(f"{kind}: {fault or 'connection lost'}")
    if connection:
        connection.close()
    return faults, orders


def batch(server, app, client, numbers):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        shares = [numbers[index::CONNECTIONS] for index in range(CONNECTIONS)]
        return list(pool.map(lambda share: work(server, app, client, share), shares))


def megabytes(client, pid):
    """Return what the server's Python holds that it took after the first call, and its size."""
    held, master = int(client.get("/memory").text), psutil.Process(pid)
    resident = sum(p.memory_info().rss for p in (master, *master.children(recursive=True)))
    return held / 2**20, resident / 2**20


def run(server, app, count, env):
    """Load one deployment, print its row, and return its faults."""
    journal = Path(env["LOAD_JOURNAL"])
    journal.write_text("")
    once = {"timeout": 30, "trust_env": False, "headers": {"Connection": "close"}}
    with (
        serve(server, f"load_apps:{app}", env=env) as provider,
        httpx.Client(base_url=provider.url, **once) as client,
    ):
        results = batch(server, app, client, range(count // 3))
        _, warm = megabytes(client, provider.pid)
        results += batch(server, app, client, range(count // 3, count))
        held, end = megabytes(client, provider.pid)
        log = provider.log()
    faults = [fault for found, _ in results for fault in found]
    orders = [order for _, sent in results for order in sent]
    checks = {
        "a secret is in the log": SECRET in log or KEY in log,
        "a charge did not run exactly once": sorted(journal.read_text().split()) != sorted(orders),
        "memory grew": held > MAX_HELD_MB or end - warm > MAX_GROWTH_MB,
    }
    faults += [fault for fault, found in checks.items() if found]
    row = (app, server, count, len(orders), len(faults), f"{held:.1f}", f"{end - warm:.1f}")
    print("|", " | ".join(map(str, row)), "|", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern, such as 'flask gunicorn'")
    parser.add_argument("--requests", type=int, default=10_000, help="for each deployment")
    arguments, failed = parser.parse_args(), False
    print("| Provider | Server | Requests | Charges | Faults | MB held | MB grown |")
    print("|---|---|---|---|---|---|---|")
    patient = {"UVICORN_TIMEOUT_KEEP_ALIVE": "600"}  # or it may close just as a provider calls
    with (
        serve("uvicorn", "dictionary:app", env=patient) as dictionary,
        tempfile.TemporaryDirectory() as scratch,
    ):
        env = settings(dictionary) | patient
        env |= {"LOAD_SECRET": SECRET, "LOAD_JOURNAL": f"{scratch}/journal"}
        for server, app in DEPLOYMENTS:
            if re.search(arguments.only, f"{app} {server}"):
                faults = run(server, app, arguments.requests, env)
                for fault, times in Counter(faults).most_common(5):
                    print(f"  {times} times {fault}")
                failed = failed or bool(faults)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
