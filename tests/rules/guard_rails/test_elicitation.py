"""The official client asks its user, through the gateway, in each era of the protocol."""

import pytest
from mcp import Client
from mcp_types import ElicitResult

from appium_mcp_devices.simulated.phone_state import NOTES_ID
from tests.gateway.front import running_front
from tests.rules.guard_rails.conftest import APPS, RULES, UNINSTALL, held
from tests.support.callers import Reply
from tests.support.lab import token

pytestmark = pytest.mark.promise(34)
YES = ElicitResult(action="accept", content={"approve": True})


@pytest.fixture
async def front(tmp_path):
    trusted = {"confirm_in_client": "key:first", "allow_argument_auth": True}
    async with running_front(tmp_path, **RULES, **trusted) as front:
        yield front


async def uninstall(front, name, mode, answer):
    """The reply's error code, and the questions that the user was asked."""
    questions = []

    async def ask_user(_, question):
        questions.append(question.message)
        return answer

    await front.lab.caller(name).create(device="android-0")
    async with Client(front.url, mode=mode, elicitation_callback=ask_user) as client:
        result = await client.call_tool(APPS, {"authToken": token(name), **UNINSTALL})
    return Reply(result.model_dump(by_alias=True)).code, questions


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (YES, None),
        (ElicitResult(action="accept", content={"approve": False}), "not_allowed"),
        (ElicitResult(action="accept", content={}), "confirmation_required"),
        (ElicitResult(action="decline"), "not_allowed"),
        (ElicitResult(action="cancel"), "confirmation_required"),
    ],
)
async def test_only_a_yes_lets_the_call_through(front, mode, answer, code):
    got, (question,) = await uninstall(front, "first", mode, answer)
    assert got == code
    assert f"{APPS}.uninstall on android-0" in question and NOTES_ID in question
    assert (NOTES_ID in front.lab.phones["android-0"].installed) == bool(code)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_that_is_not_trusted_is_not_asked(front, mode):
    assert await uninstall(front, "second", mode, YES) == ("confirmation_required", [])


@pytest.mark.parametrize(("asker", "answerer"), [("second", "second"), ("second", "first")])
async def test_an_answer_counts_only_from_a_trusted_asker(front, asker, answerer):
    lab = front.lab
    await lab.caller(asker).create(device="android-0")
    request_id = await held(lab.caller(asker), APPS, **UNINSTALL)
    answered = {
        "name": APPS,
        "arguments": UNINSTALL,
        "requestState": request_id,
        "inputResponses": {"approval": YES.model_dump(exclude_none=True)},
        "_meta": {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}},
    }
    await lab.caller(answerer).request("tools/call", answered)
    await held(lab.caller(asker), APPS, **UNINSTALL, confirmationId=request_id)
