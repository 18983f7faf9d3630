"""A trace as the lines of a test, before they are put in any one language."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, Literal, Self, TypeVar

from appium_mcp.rules.record import Step, Trace
from appium_mcp.rules.record import typed_steps as typed
from appium_mcp.rules.record.typed_steps import StrokeNumbers
from appium_mcp_devices.drivers.android.phone import launch_intent
from appium_mcp_devices.drivers.ios.phone import launch_words
from appium_mcp_devices.drivers.settings import MODES
from appium_mcp_devices.drivers.touches import KEY_CODES, KEYBOARD_KEYS
from appium_mcp_devices.platforms import Platform

_SHORTEST_WAIT_SECONDS = 10
_SWITCHES = {(m.name, platform): each for m in MODES for platform, each in m.switches.items()}
_Line = TypeVar("_Line")


@dataclass(frozen=True, slots=True)
class Secret:
    """A value that the test reads from its environment."""

    variable: str
    default: str | None = None


@dataclass(frozen=True, slots=True)
class Line:
    """A call of one of the small functions that an exported test defines."""

    function: str
    arguments: tuple[object, ...] = ()


@dataclass(frozen=True, slots=True)
class Gap:
    """A step that changed the device, and that the test cannot repeat."""

    what: str


class Export(Generic[_Line]):
    """What a test has in any format: a beginning, variables, and gaps among its lines."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self._beginning = trace, Beginning.of(trace)
        self.secrets: dict[object, Secret] = {}
        lost = f"the first {trace.dropped} steps, which the trace had no room for"
        self.lines: list[_Line | Gap] = [Gap(lost)] if trace.dropped else []

    @property
    def gaps(self) -> list[str]:
        return [line.what for line in self.lines if isinstance(line, Gap)]

    def _withheld(self, step: Step, did: typed.SetValue) -> Secret:
        """One variable for each field: whether two fields got the same text is not recorded."""
        if did.withheld == "typed":
            return self._variable("TYPED_TEXT", step.at)
        return self._variable("APP_PASSWORD", did.target.locator)

    def _variable(self, stem: str, use: object, default: str | None = None) -> Secret:
        taken = sum(isinstance(key, tuple) and key[0] == stem for key in self.secrets)
        secret = Secret(f"{stem}_{taken + 1}" if taken else stem, default)
        return self.secrets.setdefault((stem, use), secret)


class Script(Export[Line]):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._android = trace.platform is Platform.ANDROID
        for step, did in trace.typed_steps():
            self.lines.extend(_touch([stroke]) for stroke in did.target.scrolls)
            lines = self._lines_of(step, did)
            self.lines.extend([Gap(step.title)] if lines is None else lines)
        if self.lines:
            self.lines[:0] = self._start()

    @property
    def capabilities(self) -> dict[str, object]:
        name = {Platform.ANDROID: "Android", Platform.IOS: "iOS"}.get(self.trace.platform)
        if name is None:
            return {}
        started_with = {"automationName": self.trace.automation, **self.trace.capabilities}
        return {"platformName": name} | {
            each if each == "browserName" else f"appium:{each}": value
            for each, value in started_with.items()
        }

    def _start(self) -> list[Line]:
        app_id, opened_by = self._beginning.app_id, self._beginning.opened_by
        if app_id is None or not self.capabilities or "browserName" in self.capabilities:
            return []
        then = {
            "launch": [self._app("activate", app_id)],
            "icon": [_mobile("backgroundApp", seconds=-1)],
            "step": [],
        }
        return [self._app("terminate", app_id), *then[opened_by]]

    def _lines_of(self, step: Step, did: typed.TypedStep) -> list[Line] | None:
        """None if the step cannot be repeated."""
        if line := _on_screen(did) or self._command(step, did):
            return [line]
        match did:
            case typed.Find():
                return []
            case typed.SetValue():
                lines = list(self._values(step, did))
                # A switch that was already so needs no line.
                return lines if lines or did.control == "toggle" else None
            case typed.App():
                return self._launch(did)
            case typed.SetPermissions() if self._android:
                app = {"appPackage": did.app_id}
                target = "appops" if did.by_app_ops else "pm"
                return [
                    _mobile("changePermissions", permissions=name, **app, action=way, target=target)
                    for name, way in did.states.items()
                ]
        return None

    def _launch(self, did: typed.App) -> list[Line] | None:
        given = {name: value for name, value in did.arguments.items() if value is not None}
        if len(given) < len(did.arguments):
            return None
        if self._android:
            own = self.trace.capabilities if did.app_id == self.trace.app_id else {}
            intent = launch_intent(did.app_id, given, str(own.get("appActivity", "")))
            return [_mobile("startActivity", **intent)]
        launch = _mobile("launchApp", bundleId=did.app_id, arguments=launch_words(given))
        return [self._app("terminate", did.app_id), launch]

    def _values(self, step: Step, did: typed.SetValue) -> Iterator[Line]:
        locator = did.target.locator
        if (did.strokes or did.tapped or did.as_keys) and (tap := _tap(did.target, did.strokes)):
            yield tap
        if did.target.element and not did.target.can_be_found:
            return
        text: Secret | str | None = did.text
        if did.withheld and (name := did.secret_name):
            text = self.secrets.setdefault(name, Secret(name))
        elif did.withheld:
            text = self._withheld(step, did)
        if did.control == "code" and not text:
            yield from (Line("clear", (box,)) for box in did.boxes)
        elif did.control == "code":
            yield Line("type_code", ([list(box) for box in did.boxes], text))
        elif did.control == "wheel":
            yield Line("turn_wheel", (locator, text))
        elif did.control == "text" and did.clears:
            yield Line("clear", (locator,))
        if text and did.control not in ("code", "wheel", "toggle"):
            yield Line("type_text", (None if did.as_keys else locator, text))
        if did.then_keys:
            yield Line("press_keys", (did.then_keys,))

    def _command(self, step: Step, did: typed.TypedStep) -> Line | None:
        match did:
            case typed.App() if not did.arguments:
                return self._app(did.action, did.app_id)
            case typed.Install():
                app = self._variable("APP", did.source or did.app_id, did.source)
                return Line("install_app", (app,))
            case typed.SetMode() if switch := _SWITCHES.get((did.mode, self.trace.platform)):
                return _mobile(switch.method, **switch.arguments(switch.off_and_on[did.on]))
            case typed.SetPermissions() if not self._android:
                return _mobile("setPermission", bundleId=did.app_id, access=did.states)
            case typed.SetClipboard(agent_app_id=str(agent)):
                return Line("set_pasteboard", (self._variable("CLIPBOARD_TEXT", step.at), agent))
            case typed.SetClipboard():
                return Line("set_clipboard", (self._variable("CLIPBOARD_TEXT", step.at),))
            case typed.OpenLink():
                url = did.url or self._variable("APP_LINK", step.at)
                if not self.capabilities:
                    return Line("open_page", (url,))
                name = "package" if self._android else "bundleId"
                return Line("open_link", (url, {name: did.app_id} if did.app_id else {}))
            case typed.DriverSettings():
                return Line("update_settings", (did.settings,))
            case typed.MobileCommand(method="resetGeolocation") if not self._android:
                return _mobile("resetSimulatedLocation")
            case typed.Alert():
                label = {"buttonLabel": did.button} if did.button else {}
                if self._android:
                    return _mobile(f"{did.action}Alert", **label)
                return _mobile("alert", action=did.action, **label)
            case typed.SetLocation():
                method = "setGeolocation" if self._android else "setSimulatedLocation"
                return _mobile(method, latitude=did.latitude, longitude=did.longitude)
            case typed.Key():
                return self._key(did)
            case typed.MobileCommand():
                return Line("mobile", (did.method, did.arguments))
            case typed.Rotate():
                return Line("rotate", (did.orientation,))
            case typed.SwitchContext():
                return Line("switch_context", (did.name,))
        return None

    def _key(self, key: typed.Key) -> Line:
        if self._android:
            code = KEY_CODES.get(key.name) if key.android_code is None else key.android_code
            return _mobile("pressKey", keycode=code, isLongPress=key.long)
        if key.name in KEYBOARD_KEYS:
            return Line("press_keys", (KEYBOARD_KEYS[key.name],))
        return _mobile("pressButton", name=str(key.name).lower().replace("_", ""))

    def _app(self, action: str, app_id: str) -> Line:
        return Line("mobile", (f"{action}App", {"appId" if self._android else "bundleId": app_id}))


def _mobile(method: str, **arguments: object) -> Line:
    return Line("mobile", (method, arguments))


def _on_screen(did: typed.TypedStep) -> Line | None:
    locator = did.target.locator
    match did:
        case typed.Tap(how="double" | "long", strokes=[(*_, hold_ms, _, _), *_]) if locator:
            return Line("press", (locator, hold_ms, len(did.strokes)))
        case typed.Tap():
            return _tap(did.target, did.strokes)
        case typed.Back():
            return _tap(did.target, did.strokes) or Line("go_back")
        case typed.Stroke(fingers=[_, *_]):
            return _touch(*([stroke] for stroke in did.fingers))
        case typed.Actions():
            return Line("perform", (did.sources,))
        case typed.ScrollTo() if locator:
            return Line("expect_visible", (locator, _SHORTEST_WAIT_SECONDS))
        case typed.Expect() if locator:
            return _assertion(did)
    return None


def _assertion(expected: typed.Expect) -> Line:
    locator, seconds = expected.target.locator, round(max(expected.seconds, _SHORTEST_WAIT_SECONDS))
    if expected.attribute:
        return Line("expect_attribute", (locator, *expected.attribute, seconds))
    if expected.text is not None and expected.state == "visible":
        return Line("expect_text", (locator, expected.text, seconds))
    return Line(f"expect_{expected.state}", (locator, seconds))


def _tap(target: typed.Target, strokes: list[StrokeNumbers]) -> Line | None:
    if strokes:
        return _touch(strokes)
    return Line("tap", (target.locator,)) if target.locator else None


def _touch(*fingers: list[StrokeNumbers]) -> Line:
    return Line("touch", tuple([list(stroke) for stroke in strokes] for strokes in fingers))


@dataclass(frozen=True, slots=True)
class Beginning:
    """Which app a session was about, and how a test gets to where it began."""

    app_id: str | None
    opened_by: Literal["launch", "icon", "step"]
    """The test launches the app, goes to the home screen to tap its icon, or has a step for it."""

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """A lab leaves apps on whatever screen they were on, so a test starts its app afresh."""
        if trace.app_id:
            return cls(trace.app_id, "launch")
        acts = [each for each in trace.typed_steps() if not isinstance(each[1], typed.Find)]
        for number, (step, did) in enumerate(acts):
            if isinstance(did, typed.App | typed.Install | typed.OpenLink):
                if app_id := did.app_id or step.used_app:
                    return cls(app_id, "step")
            elif step.used_app:
                tapped_before = any(isinstance(each, typed.Tap) for _, each in acts[:number])
                return cls(step.used_app, "icon" if tapped_before else "launch")
        return cls(None, "step")
