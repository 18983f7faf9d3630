"""An Android phone's shell. It splits a line as a shell would, and runs nothing."""

import base64
import re
import shlex
import time

from appium_mcp_devices.simulated.demo import APP_ID
from appium_mcp_devices.simulated.phone import PERMISSIONS
from tests.standins.programs import Fails, stays_running
from tests.standins.simulated import VIDEO

SERVER = "io.appium.uiautomator2.server"
APPIUMS_OWN = ("io.appium.settings", SERVER, f"{SERVER}.test")
PROPERTIES = {"ro.build.version.sdk": "34", "ro.build.version.release": "14"}
REFUSES_HIDDEN_API_POLICY = ("android-1",)
"""As Xiaomi's and Oppo's phones do without a further developer option."""
RADIO_SETTINGS = {"wifi_on": "wifi", "mobile_data": "data"}
POWER_KEY = "26"


def run_line(phone, line):
    """What a line prints. An operator in a caller's text shows as one more "shell" command."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    commands = [[]]
    for word in words:
        if word in (";", "&&", "||", "|", "&"):
            commands.append([])
        else:
            commands[-1].append(word)
    test = commands[0][2:] if commands[0][:1] == ["run-as"] else commands[0]
    if test[:2] in (["[", "-e"], ["[", "-f"]):
        return "__PASS__" if test[2] in phone.files else ""
    outputs = [run(phone, command) for command in commands if command]
    return outputs[0] if len(outputs) == 1 else "\n".join(filter(None, outputs))


def run(phone, words):
    match words:
        case ["getprop", name]:
            return PROPERTIES.get(name, "")
        case ["echo", *said]:
            return " ".join(said)
        case ["date", _]:
            return time.strftime("%Y-%m-%dT%H:%M:%S+0000", time.gmtime())
        case ["ps", *_]:
            return "-A All\nUSER PID PPID VSZ RSS WCHAN ADDR S NAME\nroot 1 0 0 0 0 0 S init"
        case ["dumpsys", *topic]:
            return dumpsys(phone, topic)
        case ["df", "-k", "/data"]:
            return storage_report(90_000 if phone.is_full else 41_000_000)
        case ["am", *rest]:
            return activity_manager(phone, rest)
        case ["pm", *rest] | ["cmd", "package", *rest]:
            return package_manager(phone, rest)
        case ["settings", "put" | "delete", "global", name, *_] if "hidden_api" in name:
            if phone.udid in REFUSES_HIDDEN_API_POLICY:
                raise Fails("java.lang.SecurityException: Permission denial: writing to settings")
        case ["settings", "get", "secure", "default_input_method"]:
            return phone.input_method
        case ["settings", "get", "global", "airplane_mode_on"]:
            return str(int(phone.airplane_mode))
        case ["settings", "get", "global", name] if name in RADIO_SETTINGS:
            return str(int(phone.radios[RADIO_SETTINGS[name]]))
        case ["cmd", "connectivity", "airplane-mode", change]:
            phone.airplane_mode = change == "enable"
        case ["cmd", "-w", "wifi", "set-wifi-enabled", change] | ["svc", "wifi", change]:
            phone.radios["wifi"] = change.startswith("enable")
        case ["cmd", "phone", "data", change] | ["svc", "data", change]:
            phone.radios["data"] = change == "enable"
        case ["cmd", "uimode", "night", *mode]:
            phone.dark_mode = mode == ["yes"] if mode else phone.dark_mode
            return f"Night mode: {'yes' if phone.dark_mode else 'no'}"
        case ["input", "keyevent", key]:
            press(phone, key)
        case ["ime", "set", name]:
            phone.input_method = name
        case ["input", "text", text]:
            input_text(phone, text)
        case ["wm", "dismiss-keyguard"]:
            phone.locked = False
        case ["screenrecord", *_, path]:
            phone.files[path] = VIDEO
            return stays_running()
        case ["run-as", _, "cp", "-f", source, target]:
            phone.files[target] = phone.files[source]
        case ["rm", _, *paths] | ["run-as", _, "rm", _, *paths]:
            for path in paths:
                phone.files.pop(path, None)
    return ""


def press(phone, key):
    if key == POWER_KEY:
        phone.locked = True
    elif key.isdigit():
        phone.press_key(int(key))


def input_text(phone, text):
    """Appium's own input methods read an editor action, or IMAP's UTF-7, from the keys."""

    def decoded(run):
        return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"

    if phone.input_method.endswith("AppiumIME"):
        phone.perform_editor_action(text.strip("/"))
    elif phone.input_method.endswith("UnicodeIME"):
        phone.commit_text(re.sub("&([^-]*)-", decoded, text).replace("%s", " "))
    else:
        phone.type(text.replace("%s", " "))


def activity_manager(phone, words):
    def after(flag):
        return words[words.index(flag) + 1]

    match words:
        case ["instrument", *_]:
            return stays_running()
        case ["force-stop", app_id] if app_id not in APPIUMS_OWN:
            phone.terminate(app_id)
        case ["start" | "start-activity", *_] if "-d" in words:
            phone.open_link(words[-1] if words[-2] != "-d" else APP_ID, after("-d"))
        case ["start" | "start-activity", *_] if "-n" in words:
            app_id = after("-n").partition("/")[0]
            if app_id not in APPIUMS_OWN:
                if app_id not in phone.installed:
                    return f"Error: Activity class {{{after('-n')}}} does not exist."
                if extras := [at for at, word in enumerate(words) if word.startswith("--e")]:
                    phone.note("launch_arguments", app_id, words[extras[0] : extras[-1] + 3])
                phone.activate(app_id)
        case ["start-foreground-service", *_] if "latitude" in words:
            altitude = after("altitude") if "altitude" in words else 0
            phone.location = float(after("latitude")), float(after("longitude")), float(altitude)
        case ["stop-service", *_, "io.appium.settings/.LocationService"]:
            phone.location = None
        case ["broadcast", *_]:
            data = ""
            if "clipboard" in after("-a"):
                data = base64.b64encode(phone.clipboard.encode()).decode()
            elif "location" in after("-a"):
                data = " ".join(map(str, phone.location or (0.0, 0.0, 0.0)))
            return f'Broadcast completed: result=-1, data="{data}"'
    return ""


def package_manager(phone, words):
    match words:
        case ["list", "packages", *_]:
            everything = [*APPIUMS_OWN, *phone.installed]
            return "\n".join(
                f"package:{app_id} versionCode:{phone.build_of(app_id).version}"
                for app_id in everything
            )
        case ["list", "instrumentation"]:
            return f"instrumentation:{SERVER}.test/androidx.test.runner.AndroidJUnitRunner"
        case ["resolve-activity", *_, app_id]:
            return f"{app_id}/.MainActivity" if app_id in phone.installed else "No activity found"
        case ["clear", app_id]:
            if app_id not in phone.installed:
                raise Fails("Failed")
            phone.clear_data(app_id)
            return "Success"
        case ["grant" | "revoke" as change, app_id, permission] if app_id not in APPIUMS_OWN:
            phone.permissions[app_id, permission] = "yes" if change == "grant" else "no"
    return ""


def battery_report(level=84, tenths=312, present="true", note=""):
    """As Android 14 prints it."""
    return (
        f"Current Battery Service state:\n{note}  status: 3\n  present: {present}\n"
        f"  level: {level}\n  scale: 100\n  voltage: 4012\n  temperature: {tenths}\n"
    )


def storage_report(free_kilobytes):
    """As toybox prints it."""
    return (
        "Filesystem       1K-blocks     Used Available Use% Mounted on\n"
        f"/dev/block/dm-48 114786388 73655316 {free_kilobytes}  65% /data/user/0\n"
    )


def dumpsys(phone, topic):
    match topic:
        case ["battery"]:
            return battery_report(phone.battery_percent)
        case ["window", *_]:
            activity = f"{phone.screen.scene.app_id}/.MainActivity"
            return (
                f"  mCurrentFocus=Window{{1 u0 {activity}}}\n"
                f"  mFocusedApp=ActivityRecord{{1 u0 {activity} t1}}\n"
                f"  mDreamingLockscreen={str(phone.locked).lower()}"
            )
        case ["input_method"]:
            shown = str(phone.screen.scene.keyboard).lower()
            return f"mInputShown={shown} mIsInputViewShown={shown}"
        case ["activity", "services", "io.appium.settings"]:
            return "isForeground=true"
        case ["activity", "processes"]:
            return "\n".join(f"ProcessRecord{{1 4242:{app_id}/u0a1}}" for app_id in phone.running)
        case ["package", app_id] if app_id in phone.installed:
            granted = {name: phone.permissions.get((app_id, name)) == "yes" for name in PERMISSIONS}
            version = phone.build_of(app_id).version
            lines = [f"  Package [{app_id}] (1):", f"    versionCode={version} targetSdk=34"]
            lines += ["    requested permissions:", *(f"      {name}" for name in granted)]
            lines += ["    runtime permissions:"]
            lines += [f"      {name}: granted={str(on).lower()}" for name, on in granted.items()]
            return "\n".join(lines)
    return ""
