import subprocess
import sys
from pathlib import Path


def test_a_crash_is_reported_once_and_a_protocol_error_is_not():
    tests = Path(__file__).with_name("monitored.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", tests], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
