"""The steps for what the server knows of the session, and the reasons for all that has no step."""

from appium_mcp.cli.certify.phone import APPS, Phone, operation, require, settings_id, step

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

_CONTROL, _INFO = "appium_mobile_device_control", "appium_mobile_device_info"
_NOT_TRIED = {
    "It needs an app of yours.": (f"{APPS} install", f"{APPS} uninstall"),
    "An app's data cannot be put back.": (f"{APPS} clear",),
    "No link opens the same page on every phone.": (f"{APPS} deep_link",),
    "Settings opens no alert that is safe to answer.": ("appium_alert",),
    "Settings has no web view.": ("appium_context switch",),
    "A permission cannot always be put back.": ("appium_mobile_permissions",),
    "A phone with a passcode would stay locked.": (f"{_CONTROL} lock", f"{_CONTROL} unlock"),
    "A keychain cannot be put back.": (f"{_CONTROL} clear_keychain",),
    "Changing a mode would disturb the other steps.": (_CONTROL, _INFO),
    "It only calls the other tools.": ("appium_flow",),
    "No tool could remove the file again.": ("appium_mobile_file push",),
    "It is for running the lab, or for a person to watch.": ("appium_devices",),
    "It would send the screen to a vision model.": ("appium_ai",),
    "It is for running the lab.": (
        *("appium_hosts", "prepare_ios_simulator", "appium_prepare_ios_real_device"),
    ),
    "It needs a session started elsewhere.": (f"{SESSIONS} attach", f"{SESSIONS} detach"),
    "It needs a second caller.": (f"{SESSIONS} hand_over", f"{SESSIONS} take_over"),
    "It does not reach the device.": (
        *(f"{SESSIONS} select", "select_device", "appium_task", "appium_artifacts"),
        *("appium_approvals", "appium_documentation_query", "appium_skills"),
        *("auth_personal_keys", "auth_keys", "auth_callers", "auth_teams", "appium_runs"),
        *("auth_login", "auth_whoami", "auth_logout"),
    ),
}
"""A tool's name stands for those of its actions that have no step and are not named."""


def why_not_tried(tool: str, action: str | None) -> str | None:
    reasons = {name: reason for reason, names in _NOT_TRIED.items() for name in names}
    return reasons.get(operation(tool, action)) or reasons.get(tool)
