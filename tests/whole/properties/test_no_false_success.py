"""On generated screens with faulty keyboards, no reply claims more than the phone did."""

import random
import re
from dataclasses import dataclass, replace

import pytest

from appium_mcp_devices import verdicts
from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import Rect, View
from tests.standins.controls import CONTROLS_ID
from tests.standins.faulty_keyboards import FAULTY_KEYBOARDS
from tests.tools.screen.flows import by_text

pytestmark = pytest.mark.promise(27)

SCREENS = 120
LABELS = ["Name", "Street", "Pay now", "Delete", "Save", "Notes", "送信", "Open", "Town", "Share"]
TEXTS = [
    "12 High Street",
    "Kit",
    "a",
    "4111",
    "1.5",
    "x@y.zz",
    "日本語",
    "a b",
    "Name",
    "--",
    "😀!",
]
FAULTS = [
    None,
    None,
    *FAULTY_KEYBOARDS.values(),
    lambda text: text[:-1],
    lambda text: text[1:],
    lambda text: text.capitalize(),
    lambda text: text[::-1],
]


@dataclass(slots=True, unsafe_hash=True)
class GeneratedApp(App):
    views: tuple = ()
    texts: tuple = ()
    pressed: tuple = ()

    def layout(self, frame):
        return tuple(self._showing(view) for view in self.views)

    def _showing(self, view):
        if view.kind not in ("field", "secret"):
            return view
        text = self.read(view.name)
        return replace(view, text="•" * len(text) if view.kind == "secret" else text)

    def press(self, name):
        self.pressed += (name,)

    def read(self, name):
        return dict(self.texts).get(name, "")

    def write(self, name, text):
        self.texts = tuple({**dict(self.texts), name: text}.items())


def generated_app(chance):
    """Controls down a page, and perhaps a sheet over part of it. A view's name is its label."""
    labels, views, texts = chance.sample(LABELS, 8), [], []
    for line, name in enumerate(labels[:6]):
        kind, box = chance.choice(["field", "secret", "button"]), Rect(20, 60 + 115 * line, 300, 40)
        if kind == "button":
            views.append(View(kind, name, box, name))
        else:
            views.append(View(kind, name, box, hint=name))
            texts.append((name, chance.choice(["", "", "old", "Kit"])))
    if chance.random() < 0.5:
        under = chance.choice(views[2:]).rect
        shifted = under._replace(x=under.x + chance.choice([0, 0, 100]))
        button = View("button", labels[6], shifted, labels[6])
        views.append(
            View("sheet", "sheet", Rect(0, under.y - 20, 360, 80), "Sheet", children=(button,))
        )
    return GeneratedApp(views=tuple(views), texts=tuple(texts)), labels


async def check_typing(caller, phone, label, chance):
    app, text, clear = phone.controls, chance.choice(TEXTS), chance.random() < 0.4
    before, phone.keyboard_fault = dict(app.texts), chance.choice(FAULTS)
    target = by_text(label, timeoutMs=0, clear=clear, w3cActions=chance.random() < 0.25)
    reply = await caller.attempt("appium_set_value", **target, text=text)
    holds, right = app.read(label), ("" if clear else before.get(label, "")) + text
    claim = reply.text.rpartition(";")[2].strip() if not reply.error else ""
    if claim == "verified.":
        assert holds == right
    elif claim == "length verified.":
        assert len(holds) in (len(right), len(text))
    elif claim.startswith("verified"):
        assert f'reads "{holds}"' in claim
        assert re.sub(r"[ -]", "", holds).upper() in {
            re.sub(r"[ -]", "", each).upper() for each in (right, text)
        }
    return claim or reply.code


async def check_tap(caller, phone, label):
    app = phone.controls
    app.pressed = ()
    reply = await caller.attempt("appium_gesture", action="tap", **by_text(label, timeoutMs=0))
    if reply.error:
        assert app.pressed == ()
    else:
        assert app.pressed == (label,) or (app.focus, app.pressed) == (label, ())
    return reply.code or "tapped"


async def check_gone(caller, phone, label):
    reply = await caller.attempt("appium_wait", **by_text(label, timeoutMs=0), state="gone")
    assert not (reply.text.startswith("Gone") and label in phone.screen.nodes)
    return reply.code or reply.text.split()[0]


@pytest.mark.slow
async def test_no_reply_claims_more_than_happened(driving, monkeypatch):
    monkeypatch.setattr(verdicts, "READ_BACK_PAUSES", ())
    caller, phone, seen = driving.caller, driving.phone, set()
    phone.activate(CONTROLS_ID)
    for seed in range(SCREENS):
        chance = random.Random(seed)
        phone.controls, labels = generated_app(chance)
        phone.epoch += 1
        seen.add(await check_gone(caller, phone, chance.choice(labels)))
        seen.add(await check_tap(caller, phone, chance.choice(labels)))
        for label, _ in phone.controls.texts[:2]:
            seen.add(await check_typing(caller, phone, label, chance))
    # The search met each kind of reply, so that no check above passed for want of a case.
    assert seen >= {"verified.", "length verified.", "effect_absent", "element_obscured"}
    assert seen >= {"tapped", "Gone:", "Out", "timeout"}
