"""Timing: contenders take turns in short rounds, and each one's best round counts."""

import asyncio
import io
import time
import tracemalloc
from dataclasses import dataclass

LOOP = asyncio.new_event_loop()
ROUND_SECONDS = 0.004
RACE_SECONDS = 10  # a slow race stops after this long, with fewer rounds


@dataclass
class Target:
    """A limit on `ours / against`, after taking `above` from both if it is given."""

    against: str | tuple[str, ...]  # the quickest of several counts
    at_most: float
    above: str | None = None

    def ratio(self, times):
        names = [self.against] if isinstance(self.against, str) else self.against
        floor = times[self.above] if self.above else 0
        return (times["ours"] - floor) / (min(times[name] for name in names) - floor)

    def __str__(self):
        against = self.against if isinstance(self.against, str) else "best peer"
        return f"{against}{f' above {self.above}' if self.above else ''}"


@dataclass
class Race:
    """Ways of doing one piece of work. Each contender is a function that does it `n` times."""

    name: str
    contenders: dict
    targets: tuple[Target, ...] = ()
    weigh: bool = False  # whether to compare memory too

    def run(self, rounds):
        """Return each contender's best time, in microseconds."""
        counts = {}
        for name, repeat in self.contenders.items():
            repeat(3)
            counts[name] = max(1, int(ROUND_SECONDS / _seconds_each(repeat, 3)))
        best = dict.fromkeys(self.contenders, float("inf"))
        stop = time.perf_counter() + RACE_SECONDS
        for _ in range(rounds):
            for name, repeat in self.contenders.items():
                best[name] = min(best[name], _seconds_each(repeat, counts[name]) * 1e6)
            if time.perf_counter() > stop:
                break
        return best

    def peaks(self):
        """Return the most memory that each contender holds at once, in bytes."""
        peaks = {}
        for name, repeat in self.contenders.items():
            tracemalloc.start()
            repeat(1)
            peaks[name] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return peaks


def _seconds_each(repeat, count):
    started = time.perf_counter()
    repeat(count)
    return (time.perf_counter() - started) / count


def request_race(drive, name, apps, names, request, *targets):
    """Send one request, through `asgi` or `wsgi`, to the `apps` in `names`, or to all."""
    return Race(name, {key: drive(apps[key], *request) for key in names or apps}, targets)


def calls(function):
    """Return a contender of a function."""

    def repeat(count):
        for _ in range(count):
            function()

    return repeat


def awaits(function):
    """Return a contender of an async function."""

    async def repeat(count):
        for _ in range(count):
            await function()

    return lambda count: LOOP.run_until_complete(repeat(count))


def asgi(app, path, status, body=None):
    """Return a contender of whole ASGI requests. Each must be answered with one of `status`."""
    statuses = status if isinstance(status, tuple) else (status,)
    headers = [(b"host", b"localhost"), (b"content-type", b"application/json")]
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": "GET" if body is None else "POST",
        "scheme": "http",
        "path": path,
        "root_path": "",
        "query_string": b"",
        "headers": headers,
        "server": ("localhost", 80),
    }

    async def request():
        incoming, sent = [{"type": "http.request", "body": body or b""}], []

        async def receive():
            return incoming.pop() if incoming else await LOOP.create_future()

        async def send(message):
            sent.append(message)

        try:
            await app(dict(scope), receive, send)
        except ZeroDivisionError:  # a crash is answered, then raised on
            if status != 500:
                raise
        assert sent[0]["status"] in statuses, sent

    return awaits(request)


def wsgi(app, path, status, body=None):
    """Return a contender of whole WSGI requests."""
    statuses = tuple(map(str, status if isinstance(status, tuple) else (status,)))
    environ = {
        "REQUEST_METHOD": "GET" if body is None else "POST",
        "PATH_INFO": path,
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "CONTENT_TYPE": "application/json",
        "CONTENT_LENGTH": str(len(body or b"")),
        "wsgi.url_scheme": "http",
    }

    def start_response(line, headers, exc_info=None):
        assert line.startswith(statuses), line

    def request():
        streams = {"wsgi.input": io.BytesIO(body or b""), "wsgi.errors": io.StringIO()}
        chunks = app(environ | streams, start_response)
        b"".join(chunks)
        if hasattr(chunks, "close"):
            chunks.close()

    return calls(request)
