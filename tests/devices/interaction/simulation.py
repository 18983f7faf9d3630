"""Generated flows against the lively app, on a virtual clock. The app's own state is the judge.

`python -m tests.devices.interaction.simulation 2000` plays that many and prints the counts.
"""

import asyncio
import logging
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from tests.devices.interaction.lively_app import SHEET, SHOP, LivelyPhone, Traits
from tests.standins.simulated import StandInAppium
from tests.support.faults import ends_with
from tests.support.lab import running_lab
from tests.support.virtual_time import run_in_virtual_time

# Seconds for a page source, and for any other command.
LATENCY = {"android": (0.15, 0.05), "ios": (0.4, 0.2)}


@dataclass
class Script:
    """A flow, with what its author means it to do."""

    lines: list = field(default_factory=lambda: ["launchApp"])
    taps: list = field(default_factory=list)
    typed: list = field(default_factory=list)
    page: int = 1
    items: int = 0
    filled: set = field(default_factory=set)

    def tap(self, name, selector=None):
        self.lines.append(f"tapOn: {selector or name}")
        self.taps.append((self.page, name))

    @property
    def text(self):
        return f"appId: {SHOP}\n---\n" + "".join(f"- {line}\n" for line in self.lines)


def generate(draw):
    """Each bug that is put in is one that the flow's own checks are meant to find."""
    script, bugs = Script(), {}

    def may_have(bug, chance):
        if not bugs.keys() - {"popup_at"} and draw.random() < chance:
            bugs[bug] = len(script.taps)

    for _ in range(draw.randint(2, 5)):
        step = draw.choice(("add", "save", "sheet", "next", "next", "type"))
        if step == "add":
            script.tap("Add")
            script.items += 1
            if draw.random() < 0.5:
                script.lines.append(f'assertVisible: "Items: {script.items}"')
                may_have("ignore_at", 0.05)
            else:
                script.lines.append("assertVisible: Basket")
        elif step == "save":
            script.tap("Save")
            script.lines.append("assertNotVisible: Error")
            may_have("error_at", 0.25)
        elif step == "sheet":
            script.tap("Options")
            script.tap(draw.choice(SHEET))
        elif step == "next":
            script.tap("Next")
            script.page += 1
            script.filled.clear()
            if "popup_at" not in bugs and draw.random() < 0.15:
                bugs["popup_at"] = len(script.taps)
                script.lines.append("runFlow: {when: {visible: Cancel}, commands: [tapOn: Cancel]}")
                script.taps.append((script.page, "button2"))
            if draw.random() < 0.5:
                script.lines.append(f"assertVisible: Page {script.page}")
        elif name := min({"name", "note"} - script.filled, default=None):
            script.tap(name, name.title())
            script.filled.add(name)
            script.typed.append((name, f"word{len(script.taps)}"))
            script.lines.append(f"inputText: {script.typed[-1][1]}")
            bugs |= {"loses_a_key": True} if not bugs and draw.random() < 0.1 else {}
        if script.taps:
            may_have("crash_at", 0.04)
    ambience = {
        name: draw.random() < 0.15 for name in ("has_clock", "has_marquee", "spins_for_ever")
    }
    return script, Traits(**bugs, **ambience)


@asynccontextmanager
async def lively_lab(folder, platform, seed):
    """A session on a phone that takes its time over each command, before and after it acts."""
    phone, draw = LivelyPhone(platform, "phone"), random.Random(seed)
    phone.begin(draw, Traits())
    appium = StandInAppium([phone])
    answer = appium._answer

    async def slowly(received):
        is_read = ends_with("/source")(received)
        seconds = LATENCY[platform][not is_read] * draw.uniform(0.5, 1.5)
        await asyncio.sleep(seconds / 2)
        phone.catch_up()
        phone.looked_at = time.monotonic() if is_read else phone.looked_at
        try:
            return await answer(received)
        finally:
            await asyncio.sleep(seconds / 2)

    appium._answer, appium.url = slowly, await appium.start()
    try:
        options = {"appium": appium, "history_screens": 0}
        async with running_lab(folder, **options, reaction_ms=2000) as lab:
            yield lab, phone
    finally:
        await appium.stop()


async def play(lab, phone, flow, traits=Traits(), draw=None):  # noqa: B008 (it is frozen)
    """The reply. Afterwards the app has done all that it was going to."""
    caller = lab.caller()
    phone.begin(draw or random.Random(0), traits)
    session_id = await caller.create(phone.platform)
    reply = await caller.attempt("appium_flow", flow=flow)
    while not phone.is_at_rest:
        await asyncio.sleep(1)
        phone.catch_up()
    await caller.delete(session_id)
    return reply


def judge(script, phone, has_passed):
    """One word for how the flow came out."""
    taps = [tap for tap in phone.taps if tap[1] != "nothing" or not phone.bugs]
    is_wrong_tap = taps != script.taps[: len(taps)] and not phone.bugs
    is_false_pass = has_passed and bool(
        phone.bugs or taps != script.taps or phone.typed != script.typed
    )
    if (is_wrong_tap or is_false_pass) and (phone.was_late or phone.was_ambushed):
        return "misled by a reaction later than the stated bound"
    if is_wrong_tap or is_false_pass:
        return "wrong tap" if is_wrong_tap else "false pass"
    if phone.bugs:
        return "bug found"
    return "good flow passed" if has_passed else "good flow failed"


async def simulate(folder, platform, seeds, tell=None):
    counts = Counter()
    async with lively_lab(folder, platform, seeds[0]) as (lab, phone):
        for seed in seeds:
            draw = random.Random(f"{platform} {seed}")
            script, traits = generate(draw)
            reply = await play(lab, phone, script.text, traits, draw)
            counts[outcome := judge(script, phone, not reply.error)] += 1
            if tell and outcome not in ("bug found", "good flow passed"):
                details = f"{script.lines} {traits} {phone.taps} {reply.text}"
                tell(f"{platform} {seed}: {outcome}. {details}")
    return counts


if __name__ == "__main__":
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    total, seeds = Counter(), range(int(sys.argv[1]) // 2)
    for each in LATENCY:
        with tempfile.TemporaryDirectory() as scratch:
            total += run_in_virtual_time(simulate(Path(scratch), each, seeds, print))
    print(dict(total))
