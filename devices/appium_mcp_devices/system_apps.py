"""The apps that are no holder's: Appium's own, which none may change, and the system's screens."""

import re
from collections.abc import Mapping
from typing import Any

from appium_mcp_base.errors import CallError, ErrorCode

SPRINGBOARD = "com.apple.springboard"
PERMISSION_DIALOGS = (".permissioncontroller", ".packageinstaller")
_SYSTEM_SCREENS = re.compile(
    r"android|com\.android\.systemui|com\.apple\.springboard|.*launcher\d*|com\.miui\.home"
)
_AGENTS = re.compile(r"io\.appium\.(settings|uiautomator2\..*)|.*\.xctrunner", re.IGNORECASE)


def is_system_screen(app_id: str) -> bool:
    """The home screen, the lock screen or one of the system's dialogs."""
    return bool(_SYSTEM_SCREENS.fullmatch(app_id)) or app_id.endswith(PERMISSION_DIALOGS)


def is_agent(app_id: str) -> bool:
    return _AGENTS.fullmatch(app_id) is not None


def webdriveragent_id(capabilities: Mapping[str, Any]) -> str:
    """The bundle id of the WebDriverAgent that a session with these capabilities runs."""
    runner = capabilities.get("updatedWDABundleId") or "com.facebook.WebDriverAgentRunner"
    return f"{runner}{capabilities.get('updatedWDABundleIdSuffix', '.xctrunner')}"


def spare_agents(app_id: str) -> None:
    if is_agent(app_id):
        raise CallError(
            ErrorCode.NOT_ALLOWED,
            f"{app_id} is part of Appium, and the next holder needs it. Choose another app.",
        )
