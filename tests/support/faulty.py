"""A loopback server that misbehaves as its path says, and one way to call it with each client."""

import asyncio
import json
import socket
import ssl
import threading
import urllib.request
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import httpx
import httpx2
import requests
import trustme

from common import SECRET
from skill_errors import upstream

TIMEOUT = 0.25
_TLS = ssl.create_default_context()  # slow to make


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        while "Transfer-Encoding" in self.headers and self.rfile.readline() != b"0\r\n":
            pass
        fault = self.path.split("/")[1]
        self.server.runs[self.path] += 1
        if fault == "slow":
            self.server.stopping.wait(TIMEOUT * 40)
        elif fault in ("drop-during", "slow-body"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart")
            self.server.stopping.wait(TIMEOUT * 40 * (fault == "slow-body"))
        elif fault == "drop-chunked":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\npart")
        elif fault == "garbage":
            self.wfile.write(b"not HTTP\r\n\r\n")
        elif fault == "redirect":
            self.answer(303, "", {"Location": self.server.refused})
        elif fault == "see-other":
            self.answer(303, "", {"Location": "/result"})
        elif fault == "endless":
            self.wfile.write(b"HTTP/1.0 500 Oops\r\n\r\n")
            with suppress(OSError):
                for _ in range(1000):
                    self.wfile.write(b" " * 2**20)
                self.server.runs["read to the end"] += 1
        elif fault != "drop-before" and (fault, self.server.runs[self.path]) != ("drop-once", 1):
            replies = self.server.replies[self.path]
            self.answer(*replies[min(self.server.runs[self.path], len(replies)) - 1])

    def do_GET(self):
        self.answer(429, "", {"Retry-After": "0"})

    def answer(self, status, body, headers=None):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def server(*, untrusted=False):
    """Gives the server, with `url`, `refused` (a URL), `replies` to fill in, and `runs` by path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if untrusted:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
            httpd.socket = context.wrap_socket(httpd.socket, server_side=True)
        httpd.url = f"{'https' if untrusted else 'http'}://127.0.0.1:{httpd.server_port}"
        httpd.refused = f"http://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}"
        httpd.runs, httpd.replies, httpd.stopping = Counter(), {}, threading.Event()
        httpd.bodies = []
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        try:
            yield httpd
        finally:
            httpd.stopping.set()
            httpd.shutdown()


@contextmanager
def stalled():
    """Gives a URL at which a connect stalls, as the listener's backlog is full."""
    with ExitStack() as stack:
        full = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(3):
            waiting = stack.enter_context(socket.socket())
            waiting.setblocking(False)
            waiting.connect_ex(full.getsockname())
        yield f"http://127.0.0.1:{full.getsockname()[1]}/slow"


def timeout_for(url):
    return TIMEOUT if "/slow" in url else 30  # a busy machine must not cause one


HTTPX = {"follow_redirects": True, "verify": _TLS, "trust_env": False}


def _urllib(url):
    response = urllib.request.urlopen(url, b"{}", timeout_for(url), context=_TLS)
    response.read()
    return response


def _async_httpx(module):
    async def post(url):
        async with module.AsyncClient(**HTTPX) as client:
            return await client.post(url, timeout=timeout_for(url))

    return post


async def _aiohttp(url):
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(sock_read=timeout_for(url))
    ) as session:
        response = await session.post(url)
        await response.read()
        return response


CLIENTS = {
    "httpx": lambda url: httpx.post(url, timeout=timeout_for(url), **HTTPX),
    "httpx2": lambda url: httpx2.post(url, timeout=timeout_for(url), **HTTPX),
    "requests": lambda url: requests.post(url, timeout=timeout_for(url)),
    "urllib": _urllib,
    "async httpx": _async_httpx(httpx),
    "async httpx2": _async_httpx(httpx2),
    "async aiohttp": _aiohttp,
}


def with_policy(client, policy, url):
    post = CLIENTS[client]
    if client.startswith("async"):
        return asyncio.run(policy.acall(lambda: post(url)))
    return policy.call(lambda: post(url))


def call_and_raise(client, url):
    response = CLIENTS[client](url)
    if client.startswith("async"):
        response = asyncio.run(response)
    if client != "urllib":
        response.raise_for_status()


def as_upstream(client, url, **options):
    with upstream(**options):
        call_and_raise(client, url)
