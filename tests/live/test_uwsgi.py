"""uWSGI's `wsgi.file_wrapper` is a function, and it sends a file only if it gets it back."""

import shutil
import sysconfig

import httpx
import pytest

from servers import free_port, run

UWSGI = shutil.which("uwsgi", path=sysconfig.get_path("scripts"))
APP = """
import io

import flask
from werkzeug.middleware.proxy_fix import ProxyFix

from skill_errors.flask import SkillErrors


class Unreadable(io.FileIO):
    read = readline = __iter__ = None  # so only the server's sendfile can send it


application = flask.Flask(__name__)
application.get("/")(lambda: flask.send_file(Unreadable("file"), "application/octet-stream"))
application.wsgi_app = ProxyFix(application.wsgi_app)
SkillErrors(application)
"""


@pytest.mark.skipif(UWSGI is None, reason="uWSGI is not installed")
def test_a_file_is_left_for_the_server_to_send(tmp_path):
    port, content = free_port(), b"line\n" * 1000
    (tmp_path / "file").write_bytes(content)
    (tmp_path / "app.py").write_text(APP)
    command = [
        UWSGI,
        "--http-socket",
        f"127.0.0.1:{port}",
        "--wsgi-file",
        "app.py",
        "--die-on-term",
    ]
    with run(command, port, folder=tmp_path) as server:
        assert httpx.get(server.url, trust_env=False).content == content
