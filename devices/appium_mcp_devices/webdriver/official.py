"""The official client, attached to a session that it did not start."""

from collections.abc import Callable
from functools import cache
from typing import Any

from appium.options.common import AppiumOptions
from appium.webdriver import Remote
from appium.webdriver.client_config import AppiumClientConfig

GET_INPUT_METHOD, SET_INPUT_METHOD = "getInputMethod", "setInputMethod"
_BEYOND_THE_CLIENT = {
    GET_INPUT_METHOD: ("GET", "ime/active_engine"),
    SET_INPUT_METHOD: ("POST", "ime/activate"),
}


class AttachedRemote(Remote):
    def __init__(self, config: AppiumClientConfig, session_id: str) -> None:
        super().__init__(config.remote_server_addr, options=AppiumOptions(), client_config=config)
        self.session_id = session_id

    def start_session(self, capabilities: Any, browser_profile: Any = None) -> None:
        self.caps = {}


@cache
def route_of() -> Callable[[str], Any]:
    """The client fills in its command table only while it builds a driver, which sends nothing."""
    remote = AttachedRemote(AppiumClientConfig("http://127.0.0.1"), "")
    commands: Any = remote.command_executor
    for name, (method, route) in _BEYOND_THE_CLIENT.items():
        commands.add_command(name, method, f"/session/$sessionId/{route}")
    return remote.command_executor.get_command
