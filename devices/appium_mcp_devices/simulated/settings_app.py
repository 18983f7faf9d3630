"""The system's Settings app on a simulated phone: a search, and a list of topics."""

from dataclasses import dataclass

from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.views import Frame, View, back_button, bar, row_list

SETTINGS_IDS = {"android": "com.android.settings", "ios": "com.apple.Preferences"}
TOPICS = (
    *("Network", "Connected devices", "General", "Apps", "Notifications", "Battery", "Storage"),
    *("Sound", "Display", "Wallpaper", "Accessibility", "Security", "Privacy", "Location"),
    *("Emergency", "Passwords", "Screen time", "Keyboard", "Language", "Date and time", "About"),
)


@dataclass(slots=True, unsafe_hash=True)
class SettingsApp(App):
    search: str = ""
    switched: frozenset[str] = frozenset()
    """The topics whose switch has been turned on."""

    def layout(self, frame: Frame) -> tuple[View, ...]:
        back = back_button(frame, "Settings")
        if self.page in TOPICS:
            on = self.page in self.switched
            switch = View("switch", "switch_widget", frame.line(100), "Automatic", checked=on)
            return bar(frame, self.page, back), switch
        rows = row_list(frame.below(150), self._listed(), self.scrolled)
        if self.page == "root" and frame.platform == "android":
            # Android's search bar is no field: it opens a page that has one.
            title = View("label", "search_action_bar_title", frame.line(100), "Search settings")
            opener = View("row", "search_action_bar", frame.line(100), children=(title,))
            return bar(frame, "Settings"), opener, rows
        field = View(
            "field",
            "search",
            frame.line(100),
            self.search,
            "Search",
            native_class="SearchField" if frame.platform == "ios" else "",
            return_key="search",
        )
        return bar(frame, "Settings", *([back] if self.page == "search" else [])), field, rows

    def press(self, name: str) -> None:
        if name == "search_action_bar":
            self.open("search")
            self.give_focus("search")
        elif name == "BackButton":
            self.go_back()
        elif name == "switch_widget":
            self.switched ^= {self.page}
        elif name.startswith("row-"):
            self.open(self._listed()[int(name.split("-")[1]) - 1])

    def open(self, page: str) -> None:
        App.open(self, page)
        self.search = ""

    def _listed(self) -> list[str]:
        return [topic for topic in TOPICS if self.search.casefold() in topic.casefold()]
