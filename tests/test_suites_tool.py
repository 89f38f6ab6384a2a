"""The tool that runs the frameworks' own tests: its verdict, and its guard against other hosts."""

import subprocess
import sys
from pathlib import Path

import pytest

from suites import compare

FLASK = compare.SUITES["flask"]
SEEN = {"skill_errors._adapters.flask.translate": 1}
LISTED = next(iter(compare.EXCEPTIONS))


@pytest.mark.parametrize(
    ("bare", "line", "seen", "fault"),
    [
        pytest.param(["a"], ["a", "b"], SEEN, None, id="nothing breaks"),
        pytest.param(["a", LISTED], ["a"], SEEN, None, id="a listed test breaks"),
        pytest.param(["a", "b"], ["a"], SEEN, "passes only bare: b", id="another breaks"),
        pytest.param([], [], SEEN, "no test passes bare", id="no test runs"),
        pytest.param(["a"], ["a"], {}, "the line was not on", id="nothing is installed"),
    ],
)
def test_the_verdict(bare, line, seen, fault):
    found = compare.faults(FLASK, {"passed": bare}, {"passed": line, "failures_seen": seen})
    assert [each.partition(",")[0] for each in found] == ([fault] if fault else [])


def test_at_most_five_tests_may_break():
    assert len(compare.EXCEPTIONS) <= 5


def last_error_of(code):
    """Run `code` under the guard, which cannot be taken off again, in a process of its own."""
    start = "import offline, socket, sys; offline.install()"
    command = [sys.executable, "-c", f"{start}; {code}"]
    run = subprocess.run(command, cwd=Path(compare.__file__).parent, capture_output=True, text=True)
    return run.stderr.strip().rpartition("\n")[2]


# Neither of these would reach anything, even without the guard.
@pytest.mark.parametrize(
    "code",
    [
        "sys.audit('socket.getaddrinfo', 'elsewhere', 80, 0, 0, 0)",
        "offline.checked(print)(socket.socket(), ('elsewhere', 80))",
    ],
    ids=["look-up", "connection"],
)
def test_a_test_that_would_reach_another_host_is_skipped(code):
    assert last_error_of(code) == "unittest.case.SkipTest: it would reach elsewhere"


def test_a_test_may_reach_its_own_server():
    serve = "server = socket.create_server(('127.0.0.1', 0))"
    assert last_error_of(f"{serve}; socket.create_connection(server.getsockname())") == ""
