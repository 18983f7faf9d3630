import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.adb.desk import ISOLATED
from tests.support.programs import ROOT, program

pytestmark = [pytest.mark.real, pytest.mark.promise(44), pytest.mark.timeout(400)]


def test_the_scenarios_pass_in_a_network_of_their_own():
    for name in ("adb", "ip", "unshare"):
        program(name)
    scenarios = Path(__file__).with_name("scenarios.py")
    command = [*ISOLATED, sys.executable, "-m", "pytest", "-p", "no:cacheprovider", scenarios]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout[-8000:] + ran.stderr[-2000:]
