"""What ends with a credential: its links, its tokens, and perhaps its caller's sessions."""

import pytest

from tests.cli.shell import run
from tests.doors.web.phones import live_link
from tests.doors.web.watching import send
from tests.support.lab import until

pytestmark = pytest.mark.promise(39)
ENDED = {"upload": 404, "download": 404, "live": 404, "webdriver": 401}


async def key_for(lab, key_id, subject="ci"):
    made = await lab.caller("admin").call(
        "auth_keys", action="create", keyId=key_id, subject=subject, kind="user"
    )
    return lab.caller_with(made.data["token"])


async def token_for(lab, caller):
    login = await lab.caller_with(None).call("auth_login", apiKey=caller.token)
    return lab.caller_with(login.data["sessionToken"])


async def links_of(lab, caller, session_id):
    """A function that tries a link of each kind, and gives their statuses."""
    first, second = [
        (await caller.call("appium_artifacts", action="upload", name="a.txt")).data for _ in "12"
    ]
    async with lab.http.put(first["uploadUrl"], data=b"text") as response:
        assert response.status == 201
    got = await caller.call("appium_artifacts", action="get", artifactId=first["artifactId"])
    live = await live_link(caller, control=True)
    suite = (await caller.call("appium_devices", action="webdriver_link")).data["url"]

    async def status(method, url, **more):
        async with lab.http.request(method, url, **more) as response:
            return response.status

    async def statuses():
        return {
            "upload": await status("PUT", second["uploadUrl"], data=b"more"),
            "download": await status("GET", got.data["downloadUrl"]),
            "live": (await send(lab.http, live, kind="back"))[0],
            "webdriver": await status("GET", f"{suite}/session/{session_id}/source"),
        }

    return statuses


@pytest.mark.parametrize("ending", ["revoke", "rotate", "reuse of the id", "logout"])
async def test_links_and_tokens_end_with_their_credential_and_with_no_other(lab, ending):
    key, other = await key_for(lab, "leaked"), await key_for(lab, "other")
    token = await token_for(lab, key)
    session_id = await key.create()
    makers = [token] if ending == "logout" else [key, token]
    ending_links = [await links_of(lab, each, session_id) for each in makers]
    others_links = await links_of(lab, other, session_id)
    if ending == "logout":
        await token.call("auth_logout")
    else:
        action = "rotate" if ending == "rotate" else "revoke"
        await lab.caller("admin").call("auth_keys", action=action, keyId="leaked")
    if ending == "reuse of the id":
        await key_for(lab, "leaked")
    await lab.pass_time()
    await token.refused("auth_whoami")
    for statuses in ending_links:
        assert await statuses() == ENDED
    assert await others_links() == {"upload": 201, "download": 200, "live": 200, "webdriver": 200}


async def test_a_caller_loses_its_phones_with_its_last_key(lab):
    one, two = await key_for(lab, "one"), await key_for(lab, "two")
    held = {await one.create(), await two.create()}
    bystander = await lab.caller().create("ios")
    assert "still holds android-0, android-1" in (await run("keys", "revoke", "one")).out
    await lab.pass_time(1)
    assert set(lab.appium.sessions) == {*held, bystander}
    assert "loses android-0, android-1" in (await run("keys", "revoke", "two")).out
    await until(lambda: set(lab.appium.sessions) == {bystander})
    await lab.caller("second").create()
