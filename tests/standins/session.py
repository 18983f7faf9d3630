"""What the agents do with sliders, wheels, toasts and prompts, which only the tests' app has."""

import re
from dataclasses import replace
from functools import lru_cache

from appium_mcp_devices.simulated.elements import W3C_KEY, AndroidElements, IosElements
from appium_mcp_devices.simulated.page_source import AndroidSource, IosSource
from appium_mcp_devices.simulated.refusal import Refusal
from appium_mcp_devices.simulated.screen import HOME_IDS, Screen
from appium_mcp_devices.simulated.session import SimulatedSession
from appium_mcp_devices.simulated.views import Rect, View

_ANDROID_TOAST = "android.widget.Toast"
_LEADING_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)")


class StandInSession(SimulatedSession):
    def __init__(self, phone, capabilities):
        super().__init__(phone, capabilities)
        agent = _AndroidElements if phone.platform == "android" else _IosElements
        self.elements = agent(phone, self.screen)
        self._reduce_motion(capabilities | self.settings)

    def screen(self):
        screen, toast = super().screen(), self.phone.toast
        return _with_toast(screen.scene, toast) if toast else screen

    def _screen_of_the_app(self):
        """WebDriverAgent overlooks the system's prompt while it is held to the app under it."""
        screen = super()._screen_of_the_app()
        app, shown = screen.scene.app, screen.scene.app_id
        chosen = self.settings.get("defaultActiveApplication")
        if self.phone.platform == "android" or not app.prompt or chosen == HOME_IDS["ios"]:
            return screen
        is_held = self.tested_app == shown and not self.settings.get("respectSystemAlerts")
        if chosen == shown or is_held:
            return self.phone.screen_with(replace(app, prompt=False))
        return screen

    def run(self, method, route, body):
        if (method, route) == ("POST", ["appium", "settings"]):
            self._reduce_motion(body["settings"])
        return super().run(method, route, body)

    def _reduce_motion(self, asked):
        """On a simulator XCUITest and its agent set the device's own preference, which stays."""
        if self.phone.platform == "ios" and "reduceMotion" in asked:
            self.phone.reduce_motion = asked["reduceMotion"]


@lru_cache(maxsize=8)
def _with_toast(scene, text):
    """iOS has no toasts, so there it is a banner that the app draws for a moment."""
    screen, window = Screen(scene), scene.window
    top = window.height - 140 if scene.platform == "android" else 47
    toast = View("label", "toast", Rect(window.width // 2 - 80, top, 160, 44), text)
    if scene.platform == "android":
        # addToastMsg: no bounds, and this package whichever app showed it.
        told = {"index": len(screen.root), "package": "com.android.settings"}
        told |= {"class": _ANDROID_TOAST, "text": text, "displayed": True}
        source = AndroidSource(screen.app_id, None, False, screen.views)
        source._add(screen.root, _ANDROID_TOAST, told, toast)
    elif not scene.app.prompt:
        source, parent = IosSource(screen.app_id, None, False, screen.views), screen.root[0][0]
        source._add_view(parent, toast, len(parent), window, screen.windows[1:])
    screen.nodes = {view.name: node for node, view in screen.views.items()}
    return screen


class _AndroidElements(AndroidElements):
    def find_all(self, strategy, selector, within=None):
        """A toast is only in the page source, so only XPath finds it."""
        found = super().find_all(strategy, selector, within)
        if strategy == "xpath" or not self._phone.toast:
            return found
        return [each for each in found if self.node(each[W3C_KEY]).tag != _ANDROID_TOAST]

    def type(self, element_id, text, *, replace=False):
        if (view := self.view(element_id)).kind != "slider":
            return super().type(element_id, text, replace=replace)
        try:
            value = float(text)
        except ValueError:
            raise Refusal("invalid argument", f"Cannot convert '{text}' to float") from None
        return self._phone.front.adjust(view.name, value)


class _IosElements(IosElements):
    def type(self, element_id, text):
        view = self.view(element_id)
        if view.kind == "wheel":
            # The handler has no way to fail: a value that the wheel lacks changes nothing.
            self._phone.front.adjust(view.name, text)
        elif view.kind == "slider":
            # NSString's floatValue is 0 for what is no number.
            number = float(found[0]) if (found := _LEADING_NUMBER.match(text)) else 0.0
            if not 0 <= number <= 1:
                raise Refusal("invalid argument", "Value of slider should be in 0..1 range")
            self._phone.front.adjust(view.name, number * 100)
        else:
            super().type(element_id, text)

    def step_wheel(self, element_id, asked):
        """handleWheelSelect taps above or below the middle. The driver passes it no `value`."""
        wheel, order = self.view(element_id), asked["order"].lower()
        if wheel.kind != "wheel" or order not in {"next", "previous"}:
            raise Refusal("invalid argument", "A picker wheel and an order are expected")
        (x, y), reach = wheel.rect.centre, wheel.rect.height * (asked.get("offset") or 0.2)
        self._phone.touch("tap", x, y + reach if order == "next" else y - reach)
        if self.text(element_id) == wheel.text:
            raise Refusal("invalid element state", "Picker wheel value has not been changed")
