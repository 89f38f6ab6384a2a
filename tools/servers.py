"""Starting and stopping real servers on loopback, for the demo, the tests and the load script."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).parent
INTEGRATIONS = HERE.parent / "integrations"
_GUNICORN = (
    "gunicorn --bind 127.0.0.1:{port} --workers {workers} --graceful-timeout 1 --no-control-socket"
)
_GRANIAN = "granian --host 127.0.0.1 --port {port} --workers {workers} --workers-kill-timeout 1"
COMMANDS = {
    "uvicorn": "uvicorn --host 127.0.0.1 --port {port} --workers {workers} --no-access-log"
    " --timeout-graceful-shutdown 1",
    "gunicorn": _GUNICORN,
    "gunicorn-gthread": _GUNICORN + " --threads 8 --keep-alive 5",
    "gunicorn-asgi": _GUNICORN + " --worker-class asgi",
    "granian-asgi": _GRANIAN + " --interface asgi",
    "granian-wsgi": _GRANIAN + " --interface wsgi --blocking-threads 8",
    "daphne": "daphne --bind 127.0.0.1 --port {port} --verbosity 1",
    "hypercorn": "hypercorn --bind 127.0.0.1:{port} --workers {workers} --graceful-timeout 1",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serve(server, app, *, env=None, workers=1, folder=HERE):
    """Run `app` ("module:name") on one of COMMANDS until the block ends."""
    port = free_port()
    command = COMMANDS[server].format(port=port, workers=workers).split()
    with run([sys.executable, "-m", *command, app], port, env=env, folder=folder) as running:
        yield running


@contextmanager
def run(command, port, *, env=None, folder=HERE):
    """Run a command that listens on `port`. Yield its `url`, `port`, `pid` and `log()`."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        modules = [str(HERE), str(INTEGRATIONS), os.environ.get("PYTHONPATH", "")]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, modules))} | (env or {})
        with log.open("wb") as output:
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        try:
            _wait_for(port, process, log)
            url = f"http://127.0.0.1:{port}"
            yield SimpleNamespace(url=url, port=port, pid=process.pid, log=log.read_text)
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _wait_for(port, process, log):
    give_up = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < give_up:
        try:
            with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
                # A master process listens before its workers can answer.
                connection.sendall(b"OPTIONS /ready HTTP/1.1\r\nHost: localhost\r\n\r\n")
                if connection.recv(1):
                    return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"{process.args} did not start:\n{log.read_text()}")
