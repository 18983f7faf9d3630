"""What every app on a simulated phone has: a page, a focus, and text in its fields."""

from dataclasses import dataclass

from appium_mcp_devices.simulated.views import FIELDS, Frame, View


@dataclass(slots=True, unsafe_hash=True)
class App:
    """Its attributes are hashable, so that apps in one state share one rendering."""

    page: str = "root"
    focus: str | None = None
    keyboard: bool = False
    alert: bool = False
    prompt: bool = False
    """It has asked for a permission, and the system's prompt lies over it."""
    scrolled: int = 0
    """How far the page has moved, in points."""

    @property
    def shown_page(self) -> str:
        return self.page

    def layout(self, frame: Frame) -> tuple[View, ...]:
        raise NotImplementedError

    def popup(self, frame: Frame) -> View | None:
        """A window that takes no focus, such as a field's suggestions."""
        return None

    def tap(self, view: View, x: float, y: float) -> None:
        if view.kind in FIELDS:
            self.give_focus(view.name)
        else:
            self.press(view.name)

    def press(self, name: str) -> None:
        """The view of this name was tapped."""

    def give_focus(self, name: str | None) -> None:
        self.focus, self.keyboard = name, name is not None

    def read(self, name: str) -> str:
        return str(getattr(self, name.replace("-", "_")))

    def write(self, name: str, text: str) -> None:
        setattr(self, name.replace("-", "_"), text)

    def delete_letter(self, name: str) -> None:
        self.write(name, self.read(name)[:-1])

    def submit(self, name: str) -> None:
        """Return was pressed in this field."""
        self.keyboard = False

    def open(self, page: str) -> None:
        self.give_focus(None)
        self.page, self.scrolled = page, 0

    def go_back(self) -> bool:
        """False where there is nothing to go back to."""
        if self.page == "root":
            return False
        self.open("root")
        return True

    def stop(self) -> None:
        """Its process ends. What it has saved stays."""
        self.open("root")
        self.alert = self.prompt = False


@dataclass(slots=True, unsafe_hash=True)
class PlainApp(App):
    """The lock screen, the home screen, and any app that only shows its id."""

    title: str = ""
    icons: tuple[str, ...] = ()

    def layout(self, frame: Frame) -> tuple[View, ...]:
        if self.page == "home":
            return tuple(
                View("button", icon, frame.line(50 + 45 * line), icon, named=True)
                for line, icon in enumerate(self.icons)
            )
        name = "lock-screen" if self.page == "locked" else "title"
        return (View("label", name, frame.line(50), self.title, named=True),)
