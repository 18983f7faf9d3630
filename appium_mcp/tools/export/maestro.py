"""A trace as a flow in Maestro's YAML, by labels and ids, so that it runs on either platform."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import yaml
from selenium.webdriver.common.keys import Keys

from appium_mcp.flows.commands import COMMANDS
from appium_mcp.flows.phone import FIND_SECONDS
from appium_mcp.flows.values import KEYS
from appium_mcp.flows.variables import as_text
from appium_mcp.rules.record import Step, Trace
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.tools.export.script import Export, Gap, Secret
from appium_mcp_devices.drivers.touches import KEY_CODES
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.screen.flow_patterns import literal_pattern
from appium_mcp_devices.screen.flow_selectors import STRATEGY, FlowSelector
from appium_mcp_devices.screen.wording import one_line

Command = str | dict[str, Any]

_TAPS = {"single": "tapOn", "double": "doubleTapOn", "long": "longPressOn"}
_OPPOSITES = {"up": "down", "down": "up", "left": "right", "right": "left"}
_TYPED_KEYS = {Keys.RETURN: "Enter", Keys.TAB: "Tab", Keys.BACKSPACE: "Backspace"}
_KEY_NAMES = {KEY_CODES.get(str(key), key): name.title() for name, key in KEYS.items()}
_STATES = {
    "enabled": {"enabled": True},
    "disabled": {"enabled": False},
    "checked": {"checked": True},
    "unchecked": {"checked": False},
    "selected": {"selected": True},
}
_ON = ("on", "true", "yes", "1", "checked")
_PERMISSION_STATES = {
    **dict.fromkeys(("grant", "yes"), "allow"),
    **dict.fromkeys(("revoke", "no"), "deny"),
    **{each: each for each in ("unset", "limited")},
}
_ANSWER_TO_A_PROMPT = re.compile(r"(?i)(don.t )?allow\b|permission_\w+_button")
_BY_ID = ("id", "accessibility id", "name")
_WORD_EDGE = re.compile(r"\w", re.ASCII)


class MaestroExport(Export[Command]):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._platform = trace.platform
        self._has_a_build = "app" in trace.capabilities
        self._answers_a_prompt = any(_is_about_permissions(did) for _, did in trace.typed_steps())
        before = None
        for step, did in trace.typed_steps():
            goes_on, before = _goes_on_typing(before, did), did
            made = [] if goes_on else self._commands_of(step, did)
            self.lines += [Gap(step.title)] if made is None else made

    def text(self, described: Sequence[str]) -> str:
        header, commands = self._from_the_start()
        comments = [
            *map(one_line, described),
            *(["Run it with --app FILE, to install the build."] if self._has_a_build else []),
            *(f"Run it with -e {each.variable}=…" for each in self.secrets.values()),
        ]
        steps = (
            f"# Left out: {one_line(each.what)}\n" if isinstance(each, Gap) else _yaml([each])
            for each in commands
        )
        return "".join([*(f"# {each}\n" for each in comments), _yaml(header), "---\n", *steps])

    def _from_the_start(self) -> tuple[dict[str, str], list[Command | Gap]]:
        """The header, and the commands with a fresh start of the app before them."""
        app_id, commands = self._beginning.app_id, list(self.lines)
        while commands and commands[0] in ("stopApp", self._launch(stopApp=False)):
            del commands[0]
        first = commands[0] if commands and isinstance(commands[0], dict) else {}
        if self._platform is Platform.GENERAL and "openLink" in first:
            return {"url": first["openLink"]}, ["launchApp", *commands[1:]]
        start = [self._launch()]
        if self._beginning.opened_by == "icon":
            start = ["stopApp", {"pressKey": "Home"}]
        elif "launchApp" in first and "appId" not in first["launchApp"]:
            start = ["stopApp"]
        return {"appId": app_id or _expression(self._variable("APP_ID", None))}, [*start, *commands]

    def _launch(self, **options: object) -> Command:
        """Unless it is told which, a launch grants every permission, and no prompt would come."""
        if self._answers_a_prompt:
            options["permissions"] = {}
        return {"launchApp": options} if options else "launchApp"

    def _commands_of(self, step: Step, did: typed.TypedStep) -> list[Command] | None:
        """None if a flow cannot repeat the step."""
        selector = selector_of(did.target, self._platform)
        way = did.target.scroll_direction
        reach = [_scroll_to(selector, way)] if selector and way else []
        match did:
            case typed.Find():
                return reach
            case typed.Tap() if selector:
                return [*reach, {_TAPS[did.how]: shortest(selector)}]
            case typed.Tap(strokes=[(x, y, *_), *_]):
                return [{_TAPS[did.how]: {"point": f"{x},{y}"}}]
            case typed.ScrollTo() if selector:
                return [_scroll_to(selector, way or did.direction)]
            case typed.SetValue():
                values = self._values(step, did, selector)
                return None if values is None else [*reach, *values]
            case typed.Expect():
                awaited = awaited_selector(step, did, self._platform)
                return [_assertion(did, awaited)] if awaited else None
            case typed.Stroke(fingers=[_]) if did.how != "pinch":
                return [*reach, _swipe(did, selector)]
            case typed.Back():
                return ["back"]
            case typed.DriverSettings() | typed.SwitchContext():
                return []  # A flow has no driver to tune, and reads a web view where it is.
            case typed.Install() | typed.App(action="remove") if not self.lines:
                self._has_a_build = True
                return []
            case typed.MobileCommand(method="backgroundApp"):
                stays = str(did.arguments.get("seconds")).startswith("-")
                return [{"pressKey": "Home"}, *([] if stays else [self._launch(stopApp=False)])]
        command = self._device_command(step, did)
        return [command] if command else None

    def _values(
        self, step: Step, did: typed.SetValue, selector: dict[str, Any] | None
    ) -> list[Command] | None:
        if did.control == "toggle" and selector:
            on = (did.text or "").strip().lower() in _ON
            when = {"visible": selector | {"checked": not on}}
            return [
                {"runFlow": {"when": when, "commands": [{"tapOn": shortest(selector)}]}},
                {"assertVisible": selector | {"checked": on}},
            ]
        is_lost = not selector and did.target.element and not did.target.focused
        if did.control not in ("text", "code") or is_lost:
            return None
        commands: list[Command] = [{"tapOn": shortest(selector)}] if selector else []
        commands += ["eraseText"] if did.clears else []
        if did.secret_name:
            commands.append({"inputText": f"${{secrets.{did.secret_name}}}"})
        elif did.withheld:
            commands.append({"inputText": _expression(self._withheld(step, did))})
        elif did.text:
            commands.append({"inputText": as_text(did.text)})
        if not set(did.then_keys) <= _TYPED_KEYS.keys():
            return None
        return commands + [{"pressKey": _TYPED_KEYS[key]} for key in did.then_keys]

    def _naming(self, app_id: str) -> dict[str, Any]:
        return {} if app_id == self._beginning.app_id else {"appId": as_text(app_id)}

    def _activation(self, did: typed.App) -> Command:
        options: dict[str, Any] = self._naming(did.app_id) | {"stopApp": False}
        for name, value in did.arguments.items():
            given = as_text(value) if isinstance(value, str) else value
            given = _expression(self._variable("APP_ARGUMENT", name)) if value is None else given
            options.setdefault("arguments", {})[name] = given
        return self._launch(**options)

    def _device_command(self, step: Step, did: typed.TypedStep) -> Command | None:
        match did:
            case typed.App(action="activate"):
                return self._activation(did)
            case typed.App(action="terminate" | "clear"):
                name = "stopApp" if did.action == "terminate" else "clearState"
                return {name: as_text(did.app_id)} if self._naming(did.app_id) else name
            case typed.OpenLink():
                link = (
                    as_text(did.url)
                    if did.url
                    else _expression(self._variable("APP_LINK", step.at))
                )
                if did.app_id and not self._naming(did.app_id):
                    return {"openLink": {"link": link, "autoVerify": True}}
                return {"openLink": link}
            case typed.Alert() if button := did.button or did.target.label:
                return {"tapOn": shortest(selector_of(typed.Target(label=button), self._platform))}
            case typed.SetPermissions(by_app_ops=False):
                states = {
                    name: _PERMISSION_STATES.get(way.lower()) for name, way in did.states.items()
                }
                options = self._naming(did.app_id) | {"permissions": states}
                return {"setPermissions": options} if all(states.values()) else None
            case typed.MobileCommand(method="clearKeychains"):
                return "clearKeychain"
            case typed.Key(long=False):
                name = _KEY_NAMES.get(did.android_code or KEY_CODES.get(did.name, 0), "")
                return {"pressKey": name} if name else None
            case typed.MobileCommand(method="hideKeyboard"):
                return "hideKeyboard"
        for name, command in COMMANDS.items():
            if (write := command.repeats.get(type(did))) and (given := write(did)):
                return {name: given}
        return None


def _expression(secret: Secret) -> str:
    return f"${{{secret.variable}}}"


def _goes_on_typing(before: typed.TypedStep | None, did: typed.TypedStep) -> bool:
    """A person's text comes a few keys at a time, and all of it is one variable."""
    if not (isinstance(before, typed.SetValue) and isinstance(did, typed.SetValue)):
        return False
    is_apart = before.then_keys or did.then_keys or did.clears or did.tapped
    is_named = before.secret_name or did.secret_name or did.target.locator
    return bool(before.withheld and did.withheld and did.as_keys and not (is_apart or is_named))


def _is_about_permissions(did: typed.TypedStep) -> bool:
    if not isinstance(did, typed.Tap | typed.Alert):
        return isinstance(did, typed.SetPermissions)
    asked = did.button if isinstance(did, typed.Alert) else None
    names = filter(None, (asked, did.target.label, did.target.identifier))
    return any(map(_ANSWER_TO_A_PROMPT.match, names))


def _scroll_to(selector: dict[str, Any], direction: str) -> Command:
    return {"scrollUntilVisible": {"element": shortest(selector), "direction": direction.upper()}}


def _assertion(expected: typed.Expect, selector: dict[str, Any]) -> Command:
    wanted = shortest(selector | _STATES.get(expected.state, {}))
    is_gone = expected.state == "gone"
    if expected.seconds <= FIND_SECONDS:
        return {"assertNotVisible" if is_gone else "assertVisible": wanted}
    timeout = round(expected.seconds * 1000)
    return {
        "extendedWaitUntil": {"notVisible" if is_gone else "visible": wanted, "timeout": timeout}
    }


def _swipe(stroke: typed.Stroke, selector: dict[str, Any] | None) -> Command:
    if stroke.direction is None:
        x, y, end_x, end_y, *_ = stroke.fingers[0]
        return {"swipe": {"start": f"{x},{y}", "end": f"{end_x},{end_y}"}}
    heading = _OPPOSITES[stroke.direction] if stroke.how == "scroll" else stroke.direction
    origin = {"from": shortest(selector)} if selector else {}
    return {"swipe": origin | {"direction": heading.upper()}}


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def selector_of(target: typed.Target, platform: Platform) -> dict[str, Any] | None:
    """The label comes first, because the two builds of an app seldom share their ids."""
    label, identifier = None if target.has_rows_label else target.label, target.identifier
    strategy, value = target.locator or ("", "")
    index = {} if target.index is None else {"index": target.index}
    if index and identifier and strategy in _BY_ID and value.rpartition(":id/")[2] == identifier:
        return {"id": literal_pattern(identifier)}  # A locator matched it alone.
    if label:
        return {"text": literal_pattern(label), **index}
    if identifier:
        return {"id": literal_pattern(identifier), **index}
    if strategy == "accessibility id" and platform is Platform.ANDROID:
        return {"text": literal_pattern(value)}  # Its description, which Maestro counts as text.
    if strategy in _BY_ID:
        return {"id": literal_pattern(value.rpartition(":id/")[2])}
    return None


def awaited_selector(step: Step, did: typed.Expect, platform: Platform) -> dict[str, Any] | None:
    """What was waited for, and not the whole label, whose other words may differ next time."""
    strategy, asked = step.arguments.get("strategy"), str(step.arguments.get("selector", ""))
    if strategy == STRATEGY:
        with suppress(ValueError):
            return dict(json.loads(FlowSelector.from_text(asked).to_json()))
    is_label = asked.casefold() == (did.target.label or "").casefold()
    if strategy != "text" or not asked or is_label or did.state not in ("visible", "gone"):
        return selector_of(did.target, platform)
    before, after = (r"\b" if _WORD_EDGE.match(edge) else "" for edge in (asked[0], asked[-1]))
    return {"text": f".*{before}{literal_pattern(asked)}{after}.*"}


def shortest(selector: dict[str, Any] | None) -> Any:
    """A copy, since YAML would write one object that stands twice as an alias."""
    return selector["text"] if selector and selector.keys() == {"text"} else deepcopy(selector)
