"""A real Celery worker, whose broker and results are files."""

import importlib
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from celery.backends.filesystem import FilesystemBackend
from celery.signals import after_task_publish


class WholeFiles(FilesystemBackend):
    """Celery's own backend lets a reader see a result that is half written."""

    def set(self, key, value):
        super().set(b"part-" + key, value)
        os.rename(self._filename(b"part-" + key), self._filename(key))


@contextmanager
def celery_worker(app, source, scratch):
    """Run a worker for `app` ("module:name", in the folder `source`), and yield that module."""
    for name in ("outbox", "queue", "results"):
        (scratch / name).mkdir()
    options = {
        "data_folder_in": str(scratch / "queue"),
        "data_folder_out": str(scratch / "outbox"),
        "control_folder": str(scratch / "control"),
        "polling_interval": 0.01,
    }
    config = {
        "broker_url": "filesystem://",
        "broker_transport_options": options,
        "result_backend": f"celery_support:WholeFiles+file://{scratch}/results",
    }
    module, _, name = app.partition(":")
    program = (
        f"import sys; sys.path.append({os.path.dirname(__file__)!r}); "
        f"import {module}; app = {module}.{name}; app.conf.update({config!r}); "
        "app.worker_main(['worker', '-c', '1', '--without-mingle', '--without-gossip'])"
    )

    def deliver(**_):
        """Queue only whole messages: the worker would read a file that is still being written."""
        for message in (scratch / "outbox").iterdir():
            message.rename(scratch / "queue" / message.name)

    after_task_publish.connect(deliver)
    with pytest.MonkeyPatch.context() as patch, (scratch / "log").open("w") as log:
        patch.syspath_prepend(source)
        tasks = importlib.import_module(module)
        getattr(tasks, name).conf.update(config)
        command = [sys.executable, "-c", program]
        worker = subprocess.Popen(command, cwd=source, stdout=log, stderr=log)
        try:
            yield tasks
        finally:
            after_task_publish.disconnect(deliver)
            worker.terminate()
            worker.wait(60)
