"""Making an event stream on Django, and reading it as a server does."""

import sites

# isort: split
import asyncio
import io
import json
import zlib
from dataclasses import dataclass, field

from django.http import StreamingHttpResponse
from django.test import override_settings
from django.urls import path

FIRST = "data: 1\n\n"


@dataclass
class Reading:
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    finished: bool = False
    raised: BaseException | None = None

    @property
    def text(self):
        """The body, decompressed as far as it goes. Django 5 may send many gzip members."""
        if "content-encoding" not in self.headers:
            return self.body.decode()
        text, rest = b"", self.body
        while rest:
            member = zlib.decompressobj(wbits=31)
            text, rest = text + member.decompress(rest), member.unused_data
        return text.decode()

    @property
    def error(self):
        return json.loads(self.text.rpartition("event: error\ndata: ")[2])["error"]


def read(site, on_chunk=lambda chunk: None):
    reading = Reading()

    def start(_, headers):
        reading.headers = {name.lower(): value for name, value in headers}

    def take(chunk):
        reading.body += chunk
        on_chunk(chunk)

    async def send(message):
        if "headers" in message:
            start(None, [(name.decode(), value) for name, value in message["headers"]])
        else:
            take(message.get("body", b""))
            reading.finished = not message.get("more_body")

    async def through_asgi():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request"})
        headers = [(b"host", b"localhost"), (b"accept-encoding", b"gzip")]
        scope = {"type": "http", "method": "GET", "path": "/", "headers": headers}
        await site.app(scope, incoming.get, send)

    def through_wsgi():
        environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/", "wsgi.input": io.BytesIO()}
        body = site.app(environ | {"HTTP_HOST": "localhost", "HTTP_ACCEPT_ENCODING": "gzip"}, start)
        try:
            for chunk in body:
                take(chunk)
            reading.finished = True
        finally:
            body.close()

    with override_settings(**site.settings):
        try:
            asyncio.run(through_asgi()) if site.is_asgi else through_wsgi()
        except Exception as exc:
            reading.raised = exc
    return reading


def sync_source(*steps):
    for step in steps:
        if isinstance(step, Exception):
            raise step
        yield step() if callable(step) else step


async def async_source(*steps):
    for chunk in sync_source(*steps):
        yield chunk


def site_of(
    source, handler, middleware=(sites.MIDDLEWARE,), content_type="text/event-stream", **settings
):
    def view(request):
        return StreamingHttpResponse(source, content_type=content_type)

    return sites.django_site([path("", view)], handler, middleware, **settings)
