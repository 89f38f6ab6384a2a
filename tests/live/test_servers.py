"""Our consumer against our providers, on every framework, on real servers."""

import time

import httpx
import pytest

import faulty
from common import SUPPORT
from servers import serve
from skill_errors import ExecutionTimeoutError, SkillError
from skill_errors.client import RetryPolicy

PROVIDERS = [
    ("uvicorn", "starlette"),
    ("uvicorn", "fastapi"),
    ("gunicorn-asgi", "fastapi"),
    ("gunicorn-asgi", "django_asgi_async"),
    ("gunicorn", "flask"),
    ("gunicorn-gthread", "django_wsgi_sync"),
    ("uvicorn", "django_asgi_async"),
    ("gunicorn", "drf"),
    ("gunicorn", "ninja"),
    ("granian-asgi", "asgi"),
    ("granian-wsgi", "wsgi"),
    ("gunicorn", "wsgi"),
]


@pytest.fixture(scope="module", params=PROVIDERS, ids="-".join)
def provider(request):
    server, name = request.param
    with serve(server, f"live_apps:{name}", folder=SUPPORT) as running:
        yield running


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def call(provider, journal):
    def call(do, policy=None, **order):
        order |= {"do": do, "journal": str(journal)}
        return (policy or RetryPolicy()).call(lambda: client.post("/run", json=order))

    with httpx.Client(base_url=provider.url, trust_env=False) as client:
        yield call


def test_no_code_runs_after_the_504(call, journal):
    with pytest.raises(ExecutionTimeoutError) as caught:
        call("work")
    written = journal.read_text()
    time.sleep(0.1)
    assert (journal.read_text(), written.count("run"), "tick" in written) == (written, 1, True)
    assert caught.value.details["elapsed_ms"] >= caught.value.details["timeout_ms"] == 500


def test_a_hint_under_a_second_backs_off_by_the_formula(call):
    delays = []
    response = call(
        "busy", RetryPolicy(jitter=0, on_retry=lambda _, n, delay: delays.append(delay))
    )
    assert (response.status_code, delays) == (200, [20, 40, 80])


def test_a_slow_upstream_runs_exactly_once(call):
    with faulty.server() as upstream, pytest.raises(ExecutionTimeoutError) as caught:
        call("call", url=upstream.url + "/slow")
    assert (upstream.runs, caught.value.details["timeout_ms"]) == ({"/slow": 1}, 500)


def test_only_a_crash_prints_a_traceback_and_it_prints_one(call, provider):
    before = len(provider.log())
    with pytest.raises(SkillError, match="Insufficient"):
        call("deny")
    with pytest.raises(SkillError) as caught:
        call("crash")
    give_up = time.monotonic() + 10
    while "raise ZeroDivisionError" not in provider.log()[before:] and time.monotonic() < give_up:
        time.sleep(0.02)
    log = provider.log()[before:]
    assert (caught.value.status, caught.value.details["error_id"] in log) == (500, True)
    assert (log.count("raise ZeroDivisionError"), "PermissionDenied" in log) == (1, False)


def test_the_call_after_a_crash_gets_its_response(call):
    for _ in range(30):
        with pytest.raises(SkillError, match="Internal server error"):
            call("crash")
        assert call("succeed").status_code == 200
