"""A run gives a phone up between flows, and loses no flow by it."""

import pytest

from tests.cli import shell
from tests.cli.run.verdicts import QUICK, REPORTS, agreed
from tests.flows.conftest import signed_in, write
from tests.support.lab import until

pytestmark = pytest.mark.slow
FLOWS = 16


async def running(lab, *flags):
    for number in range(FLOWS):
        write(f"w/{number}.yaml", QUICK)
    process = await shell.start("run", "w", *flags, *REPORTS, **signed_in(lab))
    await until(lambda: any(each.get("action") == "activate" for each in lab.audit))
    return process


async def test_to_a_caller_who_has_none_and_it_takes_the_phone_again(lab):
    process = await running(lab, "--platform=android", "--shards=2")
    await until(lambda: len(lab.appium.sessions) == 2)
    session_id = await lab.caller().create(waitSeconds=60)
    await until(lambda: [each.owner for each in lab.services.lab.queue.waiters] == ["key:bot"])
    await lab.caller().delete(session_id)
    ran = await shell.finish(process)
    assert (ran.status, list(agreed(ran).values())) == (0, ["passed"] * FLOWS)
    assert (ran.out + ran.err).count("up for now: somebody who has no phone") == 1


async def test_its_last_phone_only_to_a_reservation(lab):
    process = await running(lab, "--device=ios-0")
    wish = {"device": "ios-0", "from": "11m", "until": "1h"}
    made = await lab.caller().call("appium_devices", action="reserve", **wish)
    await lab.tick(61)
    await until(lambda: lab.services.lab.queue.waiters)
    cancel = {"action": "cancel_reservation", "reservationId": made.data["reservationId"]}
    await lab.caller().call("appium_devices", **cancel)
    ran = await shell.finish(process)
    assert (ran.status, list(agreed(ran).values())) == (0, ["passed"] * FLOWS)
