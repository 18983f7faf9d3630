"""The steps for what the server knows of the session, and the reasons for all that has no step."""

from types import MappingProxyType

from appium_mcp.cli.certify.phone import Phone, operation, require, step
from appium_mcp.cli.certify.settings_app import settings_id

SESSIONS = "appium_session_management"


@step("appium_devices", "list", "get")
def devices(phone: Phone) -> None:
    held = phone.data("appium_devices", "get", device=phone.device)
    require(held.get("sessionId") == phone.session_id, "this session as the holder", held)
    listed = phone.data("appium_devices", "list", platform=phone.platform)
    require(listed.get("devices"), "the lab's devices", listed)


@step(SESSIONS, "list")
def sessions(phone: Phone) -> None:
    reply = phone.text(SESSIONS, "list")
    require(str(phone.session_id) in reply, "this session", reply)


@step("appium_generate_tests")
def generate_tests(phone: Phone) -> None:
    reply = phone.text("appium_generate_tests", format="pytest")
    require(settings_id(phone) in reply, "a test that opens Settings", reply)


@step("appium_history")
def history(phone: Phone) -> None:
    past = phone.data("appium_history", sessionId=phone.session_id)
    require(past.get("steps"), "this session's steps", past)


STEPS = devices, sessions, generate_tests, history

_SERVERS_ALONE = "It does not reach the device."
_NOT_TRIED = MappingProxyType(
    {
        **dict.fromkeys(
            ("appium_app_lifecycle install", "appium_app_lifecycle uninstall"),
            "It needs an app of yours.",
        ),
        "appium_app_lifecycle clear": "An app's data cannot be put back.",
        "appium_app_lifecycle deep_link": "No link opens the same page on every phone.",
        "appium_alert": "Settings opens no alert that is safe to answer.",
        "appium_context switch": "Settings has no web view.",
        "appium_mobile_permissions": "A permission cannot always be put back.",
        "appium_mobile_device_control": "A phone with a passcode would stay locked.",
        **dict.fromkeys(
            (
                "appium_mobile_device_control set_dark_mode",
                "appium_mobile_device_control set_airplane_mode",
                "appium_mobile_device_info dark_mode",
                "appium_mobile_device_info airplane_mode",
            ),
            "Changing a mode would disturb the other steps.",
        ),
        "appium_mobile_device_control clear_keychain": "A keychain cannot be put back.",
        "appium_flow": "It only calls the other tools.",
        "appium_mobile_file push": "No tool could remove the file again.",
        "appium_devices": "It is for running the lab, or for a person to watch.",
        "appium_approvals": _SERVERS_ALONE,
        "appium_ai": "It would send the screen to a vision model.",
        **dict.fromkeys(("appium_documentation_query", "appium_skills"), _SERVERS_ALONE),
        **dict.fromkeys(
            ("appium_hosts", "prepare_ios_simulator", "appium_prepare_ios_real_device"),
            "It is for running the lab.",
        ),
        **dict.fromkeys(("auth_personal_keys", "auth_keys", "auth_callers"), _SERVERS_ALONE),
        f"{SESSIONS} select": _SERVERS_ALONE,
        **dict.fromkeys(
            (f"{SESSIONS} attach", f"{SESSIONS} detach"), "It needs a session started elsewhere."
        ),
        **dict.fromkeys(("select_device", "appium_task", "appium_artifacts"), _SERVERS_ALONE),
        **dict.fromkeys(("auth_login", "auth_whoami", "auth_logout"), _SERVERS_ALONE),
    }
)
"""A tool's name stands for those of its actions that have no step."""


def why_not_tried(tool: str, action: str | None) -> str | None:
    return _NOT_TRIED.get(operation(tool, action)) or _NOT_TRIED.get(tool)
