"""Installing, starting and stopping the apps of a simulated phone."""

import re

from appium_mcp_devices.simulated.controls import CONTROLS_ID, ControlsApp
from appium_mcp_devices.simulated.demo import APP_ID, DemoApp
from appium_mcp_devices.simulated.phone_state import Build, PhoneState
from appium_mcp_devices.simulated.refusal import Refusal


class AppLifecycle(PhoneState):
    def go_home(self) -> None:
        self.front.keyboard = False
        self.foreground = None
        self.epoch += 1

    def activate(self, app_id: str) -> None:
        if app_id not in self.installed:
            raise Refusal("unknown error", f"The app '{app_id}' is not installed")
        if not self.obeys("activate", app_id):
            return
        self.running.add(app_id)
        if self.foreground != app_id:
            self.foreground = app_id
            self.epoch += 1

    def terminate(self, app_id: str) -> bool:
        was_running = app_id in self.running
        if not self.obeys("terminate", app_id):
            return was_running
        self._app_of(app_id).stop()
        self.running.discard(app_id)
        if app_id == APP_ID:
            if self.app.signed_in:
                self.store_in(APP_ID, f"last user: {self.app.username}")
            self.app = DemoApp()
        if self.foreground == app_id:
            self.go_home()
        return was_running

    def store_in(self, app_id: str, text: str) -> None:
        self.app_data.setdefault(app_id, set()).add(text)

    def open_link(self, app_id: str, url: str) -> None:
        self.note("deep_link", detail=url)
        self.activate(app_id)
        self.store_in(app_id, url)

    def clear_data(self, app_id: str) -> None:
        self.terminate(app_id)
        if self.obeys("clear_app", app_id):
            self._erase_data(app_id)

    def build_of(self, app_id: str) -> Build:
        return self.builds.get(app_id, Build())

    def install(self, app_id: str, build: Build | None = None) -> None:
        """Over another build the app's data stays. Android refuses an older version."""
        build = build or Build()
        is_older = app_id in self.installed and build.version < self.build_of(app_id).version
        if is_older and self.platform == "android":
            raise Refusal("unknown error", "Failure [INSTALL_FAILED_VERSION_DOWNGRADE]")
        self.note("install", app_id)
        self.installed.setdefault(app_id, app_id.rpartition(".")[2].title())
        self.builds[app_id] = build

    def uninstall(self, app_id: str, *, keep_data: bool = False) -> bool:
        self.terminate(app_id)
        self.note("uninstall", app_id)
        if not keep_data:
            self._erase_data(app_id)
        self.builds.pop(app_id, None)
        return self.installed.pop(app_id, None) is not None

    def _erase_data(self, app_id: str) -> None:
        """As `pm clear` does, with its files and the permissions that it was granted."""
        self.app_data.pop(app_id, None)
        for path in [each for each in self.files if re.match(rf"@{app_id}[:/]", each)]:
            del self.files[path]
        for granted in [each for each in self.permissions if each[0] == app_id]:
            del self.permissions[granted]
        if app_id == CONTROLS_ID:
            self.controls = ControlsApp()

    def app_state(self, app_id: str) -> int:
        """Appium's numbers: not installed 0, not running 1, in the background 3, in front 4."""
        if app_id not in self.running:
            return int(app_id in self.installed)
        return 4 if app_id == self.foreground else 3
