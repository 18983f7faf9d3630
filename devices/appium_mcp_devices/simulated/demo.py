"""The app that every simulated phone starts in: a sign-in form, then a welcome page."""

from dataclasses import dataclass, replace

from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import Frame, Kind, View, row_list

APP_ID = "com.example.demo"
LIST_TOP = 230


@dataclass(slots=True, unsafe_hash=True)
class DemoApp(App):
    username: str = ""
    password: str = ""
    error: str = ""
    signed_in: bool = False
    switch_on: bool = False

    @property
    def shown_page(self) -> str:
        return "welcome" if self.signed_in else "sign-in"

    def layout(self, frame: Frame) -> tuple[View, ...]:
        def line(kind: Kind, name: str, top: int, text: str, hint: str = "") -> View:
            return View(kind, name, frame.line(top), text, hint, named=True)

        if not self.signed_in:
            return (
                line("label", "title", 50, "Demo"),
                line("field", "username", 95, self.username, "Username"),
                line("secret", "password", 140, "•" * len(self.password), "Password"),
                line("button", "sign-in", 185, "Sign in"),
                *([line("label", "error", 230, self.error)] if self.error else []),
                line("button", "help", frame.window.height - 70, "Need help?"),
            )
        titles = [f"Item {number}" for number in range(1, frame.row_count + 1)]
        return (
            line("label", "greeting", 50, f"Welcome, {self.username}"),
            replace(line("switch", "notifications", 95, "Notifications"), checked=self.switch_on),
            line("button", "show-alert", 140, "Show alert"),
            line("button", "sign-out", 185, "Sign out"),
            row_list(frame.below(LIST_TOP), titles, self.scrolled, named=True),
        )

    def press(self, name: str) -> None:
        match name:
            case "username" | "password":
                self.give_focus(name)
            case "sign-in":
                self.signed_in = bool(self.username and self.password)
                self.error = "" if self.signed_in else "Enter a username and a password"
                self.give_focus(None)
            case "sign-out":
                self.username = self.password = ""
                self.signed_in, self.scrolled = False, 0
            case "notifications":
                self.switch_on = not self.switch_on
            case "show-alert":
                self.alert = True
            case "button1" | "button2":
                self.alert = False
