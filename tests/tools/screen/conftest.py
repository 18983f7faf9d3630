import pytest

from tests.standins.controls import CONTROLS_ID
from tests.tools.screen.flows import by_text


class InControlsApp:
    """A caller with the app of awkward controls in front of it."""

    def __init__(self, driving):
        self.lab, self.caller, self.phone = driving.lab, driving.caller, driving.phone
        self.phone.activate(CONTROLS_ID)

    @property
    def state(self):
        return self.phone.controls

    def open(self, page):
        self.state.open(page)
        self.phone.epoch += 1
        self.phone.events.clear()

    async def tap(self, label, **more):
        return await self.caller.attempt("appium_gesture", action="tap", **by_text(label), **more)

    async def set(self, label, text, **more):
        return await self.caller.attempt("appium_set_value", **by_text(label), text=text, **more)

    async def wait(self, label, state="visible"):
        return await self.caller.attempt("appium_wait", **by_text(label), state=state, timeoutMs=0)

    async def snapshot(self, **arguments):
        return (await self.caller.call("appium_snapshot", **arguments)).text


@pytest.fixture
def app(driving):
    return InControlsApp(driving)
