"""Appium answers each command of each tool with JSON of the wrong shape."""

import asyncio
from collections import Counter, defaultdict

import pytest
from aiohttp import web

from tests.devices.lab.steps import SESSIONS
from tests.support.faults import answer_with, is_create
from tests.tools.device.test_driver_methods import EVERY_CALL
from tests.whole.faults.crowd import PLATFORMS, assert_nothing_failed_unseen, crowd_on
from tests.whole.faults.leftovers import leftovers

MEMBERS = (
    *("x", "y", "width", "height", "scale", "level", "state", "latitude", "longitude", "id"),
    *("bundleId", "timestamp", "message", "ELEMENT", "sessionId", "capabilities"),
)
SHAPES = [
    *(None, 1e300, "wrong é", [None, None], [0, 0]),
    *(dict.fromkeys(MEMBERS, each) for each in (None, "/", 0, 1e308)),
    [{name: ["nested"] for name in MEMBERS}],
]
CALLERS_OF_ONE_COMMAND = 3
FIELD = {"strategy": "accessibility id", "selector": "username", "timeoutMs": 0}
CALLS = [
    ("appium_snapshot", {}),
    ("appium_screenshot", {"elementUUID": "found"}),
    ("appium_set_value", {**FIELD, "text": "a", "clear": True}),
    ("appium_set_value", {"text": "a", "w3cActions": True}),
    ("appium_get_text", FIELD),
    ("appium_get_element_attribute", {**FIELD, "attribute": "text"}),
    ("appium_wait", {**FIELD, "state": "enabled"}),
    ("appium_find_element", {**FIELD, "strategy": "text", "selector": "Sign in"}),
    ("appium_drag_and_drop", {"sourceElementUUID": "found", "targetX": 9, "targetY": 9}),
    *((tool, {}) for tool in ("appium_get_active_element", "appium_get_page_source")),
    *(("appium_gesture", {"action": each, **FIELD}) for each in ("tap", "long_press")),
    ("appium_gesture", {"action": "swipe", "direction": "up"}),
    ("appium_gesture", {"action": "back"}),
    ("generate_locators", {}),
    *EVERY_CALL,
]
# What a browser would answer, by a word in the script.
WEB_PAGE = {"innerWidth": [400, 800], "scrollIntoView": [[1, 1, 9, 9], False], "b.x": [1, 1, 9, 9]}


def command_of(received):
    _, _, _, *route = received.path.split("/")
    if route[:1] == ["element"] and len(route) > 2:
        del route[1]
    return received.method, *route, (received.body or {}).get("script")


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
async def test_no_tool_answers_internal(tmp_path, platform, capsys):
    async with crowd_on(tmp_path, platform) as crowd:
        spoilt, sent, callers, codes = {}, {}, defaultdict(list), Counter()

        async def intercept(received):
            if received.path.count("/") < 3:
                return None
            session_id, command = received.path.split("/")[2], command_of(received)
            sent.get(session_id, set()).add(command)
            answers = [value for word, value in WEB_PAGE.items() if word in (command[-1] or "")]
            answers += [shape for which, shape in spoilt.get(session_id, ()) if which == command]
            return web.json_response({"value": answers[-1]}) if answers else None

        async def call(number, session_id, spoil=()):
            tool, arguments = CALLS[number]
            spoilt[session_id] = ()
            known = {"artifact:": crowd.app}
            if "found" in arguments.values():
                # A call that was left may still be running, and may yet change the screen.
                await crowd.caller.attempt("appium_get_window_size", sessionId=session_id)
                crowd.lab.appium.sessions[session_id].phone.wipe()
                known["found"] = await crowd.caller.find("username", sessionId=session_id)
            arguments = {name: known.get(str(each), each) for name, each in arguments.items()}
            spoilt[session_id], sent[session_id] = spoil, set()
            reply = await crowd.attempt(tool, {**arguments, "sessionId": session_id})
            codes[reply and reply.code] += 1
            spoilt[session_id] = ()

        async def learn_commands(number, session_id):
            await call(number, session_id)
            for command in sent[session_id]:
                callers[command].append(number)

        crowd.lab.appium.intercept = intercept
        await crowd.share(range(len(CALLS)), learn_commands)
        cases = [
            (number, [(command, shape)])
            for command, numbers in callers.items()
            for number in sorted(numbers)[:CALLERS_OF_ONE_COMMAND]
            for shape in SHAPES
        ]
        # Not by moving the clock: a call that was left may still be running, which is activity.
        await asyncio.gather(*map(crowd.caller.delete, list(crowd.lab.appium.sessions)))
        await crowd.share(cases, lambda case, session_id: call(case[0], session_id, case[1]))
    assert_nothing_failed_unseen(capsys)
    assert codes["device_error"]
    assert not codes["internal"]


@pytest.mark.promise(9, 19)
async def test_create_attach_and_delete_leave_nothing_behind(lab, platform, capsys):
    caller = lab.caller()
    create = {"action": "create", "platform": platform}
    for shape in SHAPES:

        def respond(shape=shape):
            return web.json_response({"value": shape})

        answer_with(lab.appium, is_create, respond)
        error = await caller.refused(SESSIONS, **create)
        assert (error["code"], error["retryable"]) == ("device_error", True)
        lab.appium.intercept = None
        await lab.pass_time(6)
        session_id = await caller.create(platform)
        answer_with(lab.appium, lambda _: True, respond)
        assert (await caller.attempt(SESSIONS, action="attach", sessionId="x")).code != "internal"
        await caller.delete(session_id)
        lab.appium.intercept = None
        await lab.pass_time(601)
        await lab.pass_time(6)
        await lab.pass_time()
        assert not await leftovers(lab.services.store)
    assert_nothing_failed_unseen(capsys)
