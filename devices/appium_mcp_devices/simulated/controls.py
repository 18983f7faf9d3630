"""The simulated phone's app of awkward controls: how it reacts."""

import re
from dataclasses import dataclass

from appium_mcp_devices.simulated import controls_pages
from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.controls_pages import (
    CODE_LENGTH,
    MONTHS,
    PAGES,
    WHEEL_ROW,
    ControlsState,
)
from appium_mcp_devices.simulated.views import Frame, View

CONTROLS_ID = "com.example.controls"


@dataclass(slots=True, unsafe_hash=True)
class ControlsApp(ControlsState):
    def layout(self, frame: Frame) -> tuple[View, ...]:
        return controls_pages.layout(self, frame)

    def tap(self, view: View, x: float, y: float) -> str | None:
        if view.kind == "slider":
            self.slide(view, x, 0)
        elif view.kind == "wheel":
            self._turn(round((y - view.rect.centre[1]) / WHEEL_ROW))
        elif view.name.startswith(("card-", "story-")):
            self.opened = view.text
        elif view.kind == "row" and self.page == "root":
            self.open(PAGES[int(view.name.removeprefix("row-")) - 1])
        else:
            return App.tap(self, view, x, y)
        return None

    def press(self, name: str) -> str | None:
        match name:
            case "BackButton":
                self.go_back()
            case "editing" | "wifi" | "wifi-knob" | "bluetooth" | "agreed" | "uploading":
                flag = name.removesuffix("-knob")
                setattr(self, flag, not getattr(self, flag))
            case "previous-month" | "next-month":
                self._turn(1 if name == "next-month" else -1)
            case "review" | "close":
                self.sheet = name == "review"
            case "pay":
                self.paid, self.sheet = self.paid + 1, False
            case "delete":
                self.deleted += 1
            case "continue":
                self.continued += 1
            case "save-draft":
                self.drafts += 1
                return "Draft saved"
            case "use-camera":
                self.prompt = self.camera == "unset"
            case "permission_allow_button" | "permission_deny_button":
                self.prompt, self.camera = False, "allowed" if "allow" in name else "denied"
        return None

    def slide(self, view: View, x: float, moved_down: float) -> None:
        if view.kind == "slider":
            self.adjust(view.name, 100 * (x - view.rect.x) / view.rect.width)
        else:
            self._turn(-round(moved_down / WHEEL_ROW))

    def adjust(self, name: str, value: str | float) -> None:
        if not isinstance(value, str):
            self.volume = round(min(max(value, 0), 100))
        elif value in MONTHS:
            self.month, self.month_typed = value, None

    def read(self, name: str) -> str:
        if name.startswith("code-"):
            return self.digits[_box(name)]
        if name == "numberpicker_input":
            return self.month if self.month_typed is None else self.month_typed
        return App.read(self, name)

    def write(self, name: str, text: str) -> None:
        if name.startswith("code-"):
            box = _box(name)
            self.digits = (*self.digits[:box], text[:1], *self.digits[box + 1 :])
            if text and box + 1 < CODE_LENGTH:
                self.give_focus(f"code-{box + 2}")
        elif name == "phone-number":
            self.phone_number = _masked(re.sub(r"\D", "", text)[:10])
        elif name == "numberpicker_input":
            self.month_typed = text if _month_starting(text) else ""
        else:
            App.write(self, name, text)

    def delete_letter(self, name: str) -> None:
        if name.startswith("code-") and _box(name) and not self.read(name):
            name = f"code-{_box(name)}"
            self.give_focus(name)
        App.delete_letter(self, name)

    def give_focus(self, name: str | None) -> None:
        # Android's NumberPicker takes what its field shows only when the field loses the focus.
        if self.focus == "numberpicker_input" != name:
            self.adjust("month", _month_starting(self.month_typed or self.month) or self.month)
        App.give_focus(self, name)

    def submit(self, name: str) -> None:
        if name == "search":
            self.searched += (self.search,)
        if name == "numberpicker_input":
            self.give_focus(None)
        App.submit(self, name)

    def go_back(self) -> bool:
        was_open, self.sheet = self.sheet, False
        return was_open or App.go_back(self)

    def _turn(self, steps: int) -> None:
        self.adjust("month", MONTHS[(MONTHS.index(self.month) + steps) % len(MONTHS)])


def _box(name: str) -> int:
    return int(name.removeprefix("code-")) - 1


def _month_starting(text: str) -> str | None:
    return next((month for month in MONTHS if month.lower().startswith(text.lower())), None)


def _masked(digits: str) -> str:
    if len(digits) <= 3:
        return digits
    return f"({digits[:3]}) {digits[3:6]}" + (f"-{digits[6:]}" if digits[6:] else "")
