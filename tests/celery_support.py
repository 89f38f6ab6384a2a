"""A real Celery worker, whose broker and results are files."""

import importlib
import subprocess
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def celery_worker(app, source, scratch):
    """Run a worker for `app` ("module:name", in the folder `source`), and yield that module."""
    for name in ("queue", "results"):
        (scratch / name).mkdir()
    options = {
        "data_folder_in": str(scratch / "queue"),
        "data_folder_out": str(scratch / "queue"),
        "control_folder": str(scratch / "control"),
        "polling_interval": 0.01,
    }
    config = {
        "broker_url": "filesystem://",
        "broker_transport_options": options,
        "result_backend": f"file://{scratch}/results",
    }
    module, _, name = app.partition(":")
    program = (
        f"import {module}; app = {module}.{name}; app.conf.update({config!r}); "
        "app.worker_main(['worker', '-c', '1', '--without-mingle', '--without-gossip'])"
    )
    with pytest.MonkeyPatch.context() as patch, (scratch / "log").open("w") as log:
        patch.syspath_prepend(source)
        tasks = importlib.import_module(module)
        getattr(tasks, name).conf.update(config)
        command = [sys.executable, "-c", program]
        worker = subprocess.Popen(command, cwd=source, stdout=log, stderr=log)
        try:
            yield tasks
        finally:
            worker.terminate()
            worker.wait(60)
