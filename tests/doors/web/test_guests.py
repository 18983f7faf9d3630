"""A person and an agent on one session: taking turns, and what the trace keeps of the person."""

import asyncio
import re
import time

import pytest

from tests.doors.web.phones import centre_of, live_link
from tests.doors.web.watching import send, tap_at
from tests.standins.controls import CONTROLS_ID
from tests.support.faults import Gate, ends_with
from tests.support.lab import Clock, running_lab, simulated_appium, until

CODE = "482913"
FORMATS = ("trace", "pytest", "webdriverio", "maestro")


@pytest.fixture
async def link(driving):
    return await live_link(driving.caller, control=True)


@pytest.fixture
async def servers(tmp_path, store_url):
    """The agent's and the person's, which on Redis are two replicas."""
    async with simulated_appium() as appium:
        shared = {"appium": appium, "store": store_url, "clock": Clock()}
        async with running_lab(tmp_path, **shared) as one:
            if store_url is None:
                yield one, one
            else:
                async with running_lab(tmp_path, **shared) as two:
                    yield one, two


async def started(lab, tool, **arguments):
    """Its task, once it has looked at the screen."""
    lab.appium.requests.clear()
    task = asyncio.create_task(lab.caller().call(tool, **arguments))
    await until(lambda: any(each.path.endswith("/source") for each in lab.commands()))
    return task


async def everything_exported(caller, **arguments):
    calls = (
        caller.call("appium_generate_tests", format=each, partial=True, **arguments)
        for each in FORMATS
    )
    return "\n".join([(await call).text for call in calls])


@pytest.mark.promise(14, 21)
async def test_a_person_types_during_a_wait_and_the_echo_is_not_kept(servers):
    agents, persons = servers
    agent = agents.caller()
    session_id = await agent.create()
    app = agents.appium.sessions[session_id].phone.app
    app.password, app.focus = "open sesame", "username"
    link = await live_link(persons.caller(), control=True)
    button = await centre_of(persons, link, "sign-in")
    echo = {"strategy": "text", "selector": f"Welcome, {CODE}"}
    waiting = await started(agents, "appium_wait", **echo, timeoutMs=60_000)
    behind = asyncio.create_task(agent.call("appium_snapshot"))
    await until(lambda: agents.services.lab.activity.calls_in_flight(session_id) == 2)

    assert await send(persons.http, link, kind="text", text=CODE) == (200, None)
    assert app.username == CODE
    assert not behind.done(), "only a person may get in"
    assert await send(persons.http, link, **tap_at(button)) == (200, None)
    assert CODE in (await waiting).text
    await behind

    await agent.call("appium_wait", strategy="text", selector="Welcome")
    await agent.call("appium_gesture", action="tap", **echo)
    await agent.refused("appium_wait", strategy="text", selector="Hi 482 913", timeoutMs=0)
    await agent.call("appium_gesture", action="tap", strategy="text", selector="Sign out")
    await persons.pass_time()
    exported = await everything_exported(agent)
    assert "Welcome, ••••••" in exported
    assert "sign-out" in exported
    await agent.delete(session_id)
    exported += await everything_exported(agent, sessionId=session_id)
    assert CODE not in exported.replace(" ", "")
    await agents.settle()
    history = await agent.call("appium_history", sessionId=session_id)
    assert "Welcome, ••••••" in history.text
    assert CODE not in f"{history.text} {await agents.services.store.scan('')} {agents.audit}"


async def test_a_person_gets_in_while_a_step_of_a_batch_waits_for_its_target(lab):
    app = lab.appium.sessions[await lab.caller().create()].phone.app
    app.username, app.password, app.focus = "first", "open sesame", "password"
    link = await live_link(lab.caller(), control=True)
    button = await centre_of(lab, link, "sign-in")
    tap = {"action": "tap", "strategy": "text", "selector": "Show alert", "timeoutMs": 60_000}
    batch = await started(lab, "appium_batch", steps=[{"tool": "appium_gesture", "arguments": tap}])
    assert await send(lab.http, link, **tap_at(button)) == (200, None)
    await batch
    assert app.alert


async def test_a_wait_that_is_given_up_during_an_input_leaves_the_session_usable(lab):
    await lab.caller().create()
    link = await live_link(lab.caller(), control=True)
    waiting = await started(lab, "appium_wait", strategy="text", selector="No", timeoutMs=60_000)
    gate = Gate(lab.appium, ends_with("/back"))
    sending = asyncio.create_task(send(lab.http, link, kind="back"))
    await gate.reached.wait()
    waiting.cancel()
    await until(lambda: any(line["tool"] == "appium_wait" for line in lab.audit))
    gate.open()
    assert await sending == (200, None)
    await lab.caller().call("appium_snapshot")
    assert not await lab.services.store.scan("cutting-in/")


@pytest.mark.promise(14)
async def test_text_that_is_typed_key_by_key_is_hidden_whole(driving, link):
    app, name = driving.phone.app, "Marjorie"
    app.give_focus("username")
    for count, letter in enumerate(name):
        await send(driving.lab.http, link, kind="text", text=letter, after=name[:count])
    assert app.username == name
    app.signed_in = True
    await driving.caller.call("appium_wait", strategy="text", selector=f"Welcome, {name}")
    assert "Marj" not in await everything_exported(driving.caller)
    # One digest for each beginning would give the text away, a letter at a time.
    [digests] = (await driving.lab.services.store.scan("guest-text/")).values()
    assert digests.count("],") == 0


@pytest.mark.promise(14)
async def test_taps_leave_neither_points_nor_the_text_that_they_typed(driving, link):
    lab, phone = driving.lab, driving.phone
    await send(lab.http, link, **tap_at(await centre_of(lab, link, "username")))
    for x in (0.05, 0.15, 0.25, 0.35):
        assert await send(lab.http, link, **tap_at((x, 0.8))) == (200, None)
    typed = phone.app.username
    assert len(typed) == 4
    phone.app.signed_in = True
    await driving.caller.call("appium_wait", strategy="text", selector=f"Welcome, {typed}")

    steps = (await driving.caller.call("appium_generate_tests", format="trace")).data["steps"]
    assert [bool(each["typed"].get("strokes")) for each in steps[:5]] == [False] * 5
    assert [each["typed"] for each in steps[:5]] == [
        {"kind": "unrepeatable", "withheld": "typed"}
    ] * 5
    assert typed not in await everything_exported(driving.caller)


async def test_an_input_that_was_long_on_its_way_touches_nothing(driving, link):
    http, tap = driving.lab.http, tap_at((0.5, 0.3))
    assert await send(http, link, **tap, madeAt=time.time() - 15) == (409, "timeout")
    assert not driving.phone.events
    assert await send(http, link, **tap, madeAt=time.time()) == (200, None)


@pytest.mark.promise(14)
@pytest.mark.parametrize("inputs", [["608142"], list("608142")], ids=["whole", "box by box"])
async def test_a_code_in_six_boxes_is_nowhere(lab, platform, inputs):
    agent, app_key = lab.caller(), "appPackage" if platform == "android" else "bundleId"
    session_id = await agent.create(platform, capabilities={app_key: CONTROLS_ID})
    app = lab.appium.sessions[session_id].phone.front
    app.open("Verification")
    app.give_focus("code-1")
    link = await live_link(agent, control=True)
    for text in inputs:
        await send(lab.http, link, kind="text", text=text)
    assert "".join(app.digits) == "608142"
    for ref in re.findall(r"(e\d+) .* = \d\b", (await agent.call("appium_snapshot")).text):
        await agent.call("appium_get_text", elementUUID=ref)
        await agent.call("appium_gesture", action="tap", elementUUID=ref)
    await agent.refused("appium_wait", strategy="text", selector="8 Welcome", timeoutMs=0)
    await agent.delete(session_id)
    await lab.settle()

    entry = await lab.services.history.of_session("key:first", session_id)
    steps = await lab.services.history.steps_of(entry)
    screen = await lab.services.failure_screens.read(entry.session, steps[-1].screen)
    assert [step.action for step in steps].count("tap") == 6
    assert (screen.picture, screen.snapshot.count("= •")) == (None, 6)
    kept = screen.snapshot + await everything_exported(agent, sessionId=session_id)
    assert not re.findall(
        r"""= [608142]\b(?!\.)|["'][608142]\\?["']""", screen.snapshot + repr(steps)
    )
    assert "608142" not in kept
