import shutil
from types import SimpleNamespace

import pytest

from tests.support.lab import until
from tests.support.receivers import receiver
from tests.whole.properties.week import simulate

pytestmark = [pytest.mark.real, pytest.mark.promise(3, 45), pytest.mark.timeout(400)]


async def test_a_working_week(tmp_path, redis_server, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))
    async with receiver() as inbox:
        week = await simulate(tmp_path, redis_server.url, seed=1, notify=inbox.url)
        await until(lambda: len(inbox.lines("no more attention")) >= week.faults)
    assert (week.gave_up, week.flows_left) == ([], 0)
    assert (week.waits["reserved"], len(week.waits["pair"])) == ([0] * 10, 20)
    assert len(inbox.lines("Its battery is at 2%")) == week.faults == 5
