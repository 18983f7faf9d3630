"""A quick share of the simulation. benchmarks/README.md has the figures for all of it."""

import pytest

from tests.devices.interaction.simulation import simulate
from tests.support.virtual_time import run_in_virtual_time

FLOWS = 60


@pytest.mark.slow
@pytest.mark.promise(40)
def test_no_false_pass_and_no_tap_on_a_wrong_control(tmp_path, platform):
    told = []
    counts = run_in_virtual_time(simulate(tmp_path, platform, range(FLOWS), told.append))
    assert not told
    assert counts["bug found"] > FLOWS / 6
    assert counts["good flow passed"] > FLOWS / 2
