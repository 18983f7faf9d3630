import pytest

from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.support.lab import KEYS, running_lab

APPROVER = {
    "id": "approver",
    "secret": "approver-secret-of-ample-length",
    "subject": "approver",
    "scopes": ["appium:approve"],
}
RULES = {"api_keys": [*KEYS, APPROVER], "confirm": "destructive"}
APPS = "appium_app_lifecycle"
UNINSTALL = {"action": "uninstall", "id": NOTES_ID}


@pytest.fixture
async def lab(tmp_path):
    async with running_lab(tmp_path, auth=RULES) as lab:
        yield lab


async def held(caller, tool, **arguments):
    error = await caller.refused(tool, **arguments)
    assert error["code"] == "confirmation_required", error
    return error["confirmationId"]


async def waiting(lab):
    return (await lab.caller("approver").call("appium_approvals", action="list")).data["approvals"]


async def decide(lab, request_id, action="approve", **more):
    approver = lab.caller("approver")
    return await approver.attempt(
        "appium_approvals", action=action, confirmationId=request_id, **more
    )
