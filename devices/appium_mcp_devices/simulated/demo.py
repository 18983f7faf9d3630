"""The app on every simulated phone: a sign-in form, then a welcome page."""

from dataclasses import dataclass

APP_ID = "com.example.demo"


@dataclass(slots=True)
class DemoApp:
    username: str = ""
    password: str = ""
    error: str = ""
    signed_in: bool = False
    focus: str | None = None
    keyboard: bool = False
    alert: bool = False
    switch_on: bool = False
    scrolled: int = 0
    """How far the list has moved, in points."""

    def press(self, name: str) -> None:
        match name:
            case "username" | "password":
                self.focus, self.keyboard = name, True
            case "sign-in":
                self.signed_in = bool(self.username and self.password)
                self.error = "" if self.signed_in else "Enter a username and a password"
                self.focus, self.keyboard = None, False
            case "sign-out":
                self.username = self.password = ""
                self.signed_in, self.scrolled = False, 0
            case "notifications":
                self.switch_on = not self.switch_on
            case "show-alert":
                self.alert = True
            case "button1" | "button2":
                self.alert = False

    def type(self, text: str) -> None:
        """Keys go to the field that has the focus, and are lost if none has."""
        for key in text:
            if self.focus is None:
                return
            if key in "\n\ue006\ue007":
                self.keyboard = False
            else:
                held = getattr(self, self.focus)
                setattr(self, self.focus, held[:-1] if key in "\b\ue003" else held + key)
