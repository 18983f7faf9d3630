"""What an agent does on a page, by visible label."""

import re

import pytest

from tests.tools.screen.flows import by_text

IN_CHROMIUM = [
    pytest.mark.real,
    pytest.mark.xdist_group("chromium"),
    pytest.mark.asyncio(loop_scope="module"),
]


def tap(label, action="tap", **more):
    return "appium_gesture", {"action": action, **by_text(label), **more}


def swipe_left(label):
    return tap(label, "swipe", direction="left")


def put(label, text, **more):
    return "appium_set_value", {**by_text(label), "text": text, **more}


def wait(label, state="visible", **more):
    return "appium_wait", {**by_text(label), "state": state, **more}


async def do(page, step):
    return (await page.caller.call(step[0], **step[1])).text


async def refusal(page, step):
    """At once, where the step would wait for its target."""
    return await page.caller.refused(step[0], **{"timeoutMs": 0, **step[1]})


async def snapshot(page, **arguments):
    """Its lines, without their refs."""
    lines = (await page.caller.call("appium_snapshot", **arguments)).text.splitlines()
    return [re.sub(r"^ *(e\d+ )?", "", line) for line in lines]
