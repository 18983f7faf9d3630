"""Rules that hold for every tool, those added later included."""

import pytest

from appium_mcp.tools import TOOLS
from appium_mcp_auth import Access
from tests.support.lab import running_lab
from tests.tools.catalogue.calls import OPERATIONS, label, schema_of, smallest_call

WITH_SESSION = [each for each in OPERATIONS if "sessionId" in schema_of(*each)["properties"]]


@pytest.mark.promise(1, 5)
@pytest.mark.parametrize("intruder", ["second", "admin"])
async def test_nobody_else_reaches_a_session(driving, intruder):
    lab, other = driving.lab, driving.lab.caller(intruder)
    assert len(WITH_SESSION) > 50
    for tool, action in WITH_SESSION:
        arguments = smallest_call(tool, action)
        foreign = await other.refused(tool.name, **arguments | {"sessionId": driving.session_id})
        assert foreign["code"] == "not_session_owner", (label(tool, action), foreign)
        assert lab.commands() == [], label(tool, action)
        unknown = await other.refused(tool.name, **arguments | {"sessionId": "no-such-session"})
        assert unknown == foreign, label(tool, action)
        lab.appium.requests.clear()  # Attach asks Appium about an id that is not known here.
    assert (await driving.caller.call("appium_get_window_size")).text.startswith("Width")


@pytest.mark.promise(1)
async def test_only_its_owner_learns_that_a_session_has_ended(driving):
    await driving.caller.delete(driving.session_id)
    for caller, code in (("first", "session_ended"), ("second", "not_session_owner")):
        asking = driving.lab.caller(caller).refused("appium_snapshot", sessionId=driving.session_id)
        assert (await asking)["code"] == code


@pytest.mark.promise(1)
async def test_no_batch_step_reaches_another_session(driving):
    lab, other = driving.lab, driving.lab.caller("second")
    await other.create("android")
    lab.appium.requests.clear()
    for tool, action in WITH_SESSION:
        arguments = smallest_call(tool, action) | {"sessionId": driving.session_id}
        error = await other.refused(
            "appium_batch", steps=[{"tool": tool.name, "arguments": arguments}]
        )
        assert error["code"] in ("not_session_owner", "not_allowed", "invalid_arguments")
    assert lab.commands() == []


@pytest.mark.promise(2)
async def test_a_call_without_an_id_never_means_another_callers_session(driving):
    selecting = {"action": "select", "sessionId": driving.session_id}
    await driving.caller.call("appium_session_management", **selecting)
    other = driving.lab.caller("second")
    for tool, action in OPERATIONS:
        if tool.operations[action].on_session:
            error = await other.refused(tool.name, **smallest_call(tool, action))
            assert error["code"] in ("session_required", "invalid_arguments"), label(tool, action)
            assert driving.session_id not in error["message"]
    assert driving.lab.commands() == []


@pytest.mark.parametrize(
    ("credential", "code"), [(None, "missing_credential"), ("ak_first_no", "invalid_credential")]
)
@pytest.mark.parametrize("half", [0, 1])  # More wrong guesses than that lock an address out.
async def test_every_tool_but_login_needs_a_credential(lab, credential, code, half):
    for tool, action in OPERATIONS[half::2]:
        if tool.name != "auth_login":
            error = await lab.caller_with(credential).refused(
                tool.name, **smallest_call(tool, action)
            )
            assert error["code"] == code, label(tool, action)
    assert lab.commands() == []


@pytest.mark.promise(15)
async def test_what_a_listing_hides_is_refused_too(lab):
    reader = lab.caller("reader")
    listed = {
        (each["name"], action)
        for each in await reader.tools()
        for action in each["inputSchema"]["properties"].get("action", {}).get("enum", [None])
    }
    for tool, action in OPERATIONS:
        may = tool.operations[action].access in (Access.READ, Access.ANY_CALLER)
        of_use = tool.listed_to is None or tool.name in dict(listed)
        assert ((tool.name, action) in listed) == (may and of_use), label(tool, action)
        if not may:
            error = await reader.refused(tool.name, **smallest_call(tool, action))
            assert error["code"] == "insufficient_scope", label(tool, action)


async def test_a_read_only_server_changes_nothing_even_for_an_admin(tmp_path):
    async with running_lab(tmp_path, read_only=True) as lab:
        admin = lab.caller("admin")
        listed = {each["name"] for each in await admin.tools()}
        assert "appium_get_text" in listed
        assert "appium_gesture" not in listed
        for tool, action in OPERATIONS:
            if tool.operations[action].access in (Access.USE, Access.ADMIN):
                error = await admin.refused(tool.name, **smallest_call(tool, action))
                assert error["code"] == "not_allowed", label(tool, action)
        assert (await admin.call("appium_devices", action="list")).data["devices"]


async def test_a_read_call_changes_nothing_on_the_phone(driving):
    for tool, action in OPERATIONS:
        operation = tool.operations[action]
        if operation.on_session and operation.access is Access.READ:
            quick = {"timeoutMs": 0} if "timeoutMs" in schema_of(tool, action)["properties"] else {}
            await driving.caller.attempt(tool.name, **smallest_call(tool, action), **quick)
            assert not driving.phone.events, label(tool, action)


async def test_toolsets_narrow_what_is_listed_and_what_is_served(tmp_path):
    async with running_lab(tmp_path, toolsets="Core") as lab:
        caller = lab.caller()
        core = {tool.name for tool in TOOLS if "core" in tool.toolsets}
        assert {each["name"] for each in await caller.tools()} == core - {"appium_approvals"}
        assert (await caller.refused("appium_get_page_source"))["code"] == "not_allowed"
        await caller.call("auth_whoami")
