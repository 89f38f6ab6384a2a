"""Run one suite once, in its own environment and folder, and write what passed as JSON."""

import json
import runpy
import sys
import unittest
from contextlib import suppress
from pathlib import Path

import line


class Plugin:
    """Starts the line once pytest has read the suite's settings, and notes each outcome."""

    def __init__(self, start):
        self.start = start
        self.ran, self.not_passed = set(), set()

    def pytest_sessionstart(self):
        self.start()

    def pytest_runtest_logreport(self, report):
        self.ran.add(report.nodeid)
        if not report.passed:
            self.not_passed.add(report.nodeid)


def run_pytest(start, tests):
    import pytest

    plugin = Plugin(start)
    sys.path.insert(0, str(Path.cwd()))
    pytest.main(["-q", "--continue-on-collection-errors", *tests], plugins=[plugin])
    return plugin.ran - plugin.not_passed


def run_django(start, labels):
    """Run Django's own runner, as its tests do not work under pytest."""
    passed = set()
    unittest.TestResult.addSuccess = lambda self, test: passed.add(test.id())
    start()
    sys.path.insert(0, str(Path("tests").resolve()))
    sys.argv = ["tests/runtests.py", "--parallel=1", "--noinput", *labels]
    with suppress(SystemExit):
        runpy.run_path(str(Path(sys.argv[0]).resolve()), run_name="__main__")
    return passed


def main(name, mode, report, *tests):
    line.count_failures()
    start = getattr(line, name) if mode == "line" else lambda: None
    passed = (run_django if name == "django" else run_pytest)(start, tests)
    result = {"passed": sorted(passed), "failures_seen": line.failures_seen}
    Path(report).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
