import re
import subprocess
import sys

import pytest

from common import ROOT, SUPPORT

SAMPLE = SUPPORT / "user_code.py"


@pytest.mark.parametrize(
    "command",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=["mypy", "pyright"],
)
def test_user_code_passes_and_its_mistakes_fail(command):
    pytest.importorskip(command[0])
    run = subprocess.run(
        [sys.executable, "-m", *command, SAMPLE], cwd=ROOT, capture_output=True, text=True
    )
    reported = set(map(int, re.findall(r"user_code\.py:(\d+)\b.*error", run.stdout)))
    lines = enumerate(SAMPLE.read_text().splitlines(), 1)
    assert reported == {number for number, line in lines if line.endswith("# wrong")}, (
        run.stdout + run.stderr
    )
