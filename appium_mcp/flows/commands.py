"""Every command of a flow, and the options that it takes.

Options are validated twice: when the flow is read, leaving out what holds `${…}`, and again
with the values in place, just before the command runs.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)
from pydantic.alias_generators import to_camel

from appium_mcp.flows import values
from appium_mcp.flows.values import Count, Direction, Percentage, Point, Texts
from appium_mcp_devices.screen.flow_selectors import FlowSelector, Pattern

AI_OUTPUT = "aiOutput"


class Options(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)
    short: ClassVar[str | None] = None
    """The option that a bare value stands for, as in `inputText: hello`."""

    label: str | None = None
    optional: bool = False


class OnElement(FlowSelector, Options):
    short = "text"


class Spot(OnElement):
    point: Point | None = None


class Touch(Spot):
    delay: Annotated[Count, Field(le=10_000)] = 100
    retry_tap_if_no_change: bool = False
    wait_until_visible: bool = False
    wait_to_settle_timeout_ms: Count | None = None


class RepeatedTouch(Touch):
    repeat: Annotated[int, Field(le=1000)] = 1


class Condition(Options):
    platform: values.PlatformName | None = None
    visible: FlowSelector | None = None
    not_visible: FlowSelector | None = None
    true: str | None = None

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.platform or self.visible or self.not_visible or self.true is not None):
            raise ValueError("give platform, visible, notVisible or true")
        return self


class AssertTrue(Options):
    short = "condition"
    condition: str


class WaitUntil(Options):
    visible: FlowSelector | None = None
    not_visible: FlowSelector | None = None
    timeout: Count | None = None

    @model_validator(mode="after")
    def _waits_for_something(self) -> Self:
        if not (self.visible or self.not_visible):
            raise ValueError("give visible or notVisible")
        return self


class WaitForAnimation(Options):
    short = "timeout"
    timeout: Count = 15_000


class Text(Options):
    short = "text"
    text: str


class InputText(Text):
    id: Pattern | None = None
    """Of a field to tap first. Maestro drops it, and types wherever the focus is."""


class RandomText(Options):
    short = "length"
    length: Annotated[int, Field(ge=1, le=1000)] = 8


class EraseText(Options):
    short = "charactersToErase"
    characters_to_erase: Annotated[int, Field(ge=0, le=10_000)] | None = None


class PressKey(Options):
    short = "key"
    key: values.Key


class Swipe(Options):
    direction: Direction | None = None
    origin: Annotated[Spot | None, Field(alias="from")] = None
    start: Point | None = None
    end: Point | None = None
    duration: Annotated[int, Field(ge=0, le=10_000)] = 400
    wait_to_settle_timeout_ms: Count | None = None

    @model_validator(mode="after")
    def _has_a_path(self) -> Self:
        if bool(self.start) != bool(self.end) or bool(self.start) == bool(self.direction):
            raise ValueError("give direction, or both start and end")
        if self.origin and not self.direction:
            raise ValueError("from goes with direction, and not with start and end")
        return self


class ScrollUntilVisible(Options):
    element: FlowSelector
    direction: Direction = "down"
    timeout: Count = 20_000
    speed: Percentage | None = None
    visibility_percentage: Percentage = 100
    center_element: bool = False
    wait_to_settle_timeout_ms: Count | None = None


class OnApp(Options):
    short = "appId"
    app_id: str
    """The reader fills in the flow's own."""


class LaunchApp(OnApp):
    clear_state: bool = False
    clear_keychain: bool = False
    stop_app: bool = True
    permissions: values.Permissions | None = None
    arguments: dict[str, StrictBool | StrictInt | StrictFloat | str] | None = None


class SetPermissions(OnApp):
    permissions: values.Permissions


class OpenLink(Options):
    short = "link"
    link: str
    browser: bool = False
    auto_verify: bool = False


class SetLocation(Options):
    latitude: values.Latitude
    longitude: values.Longitude


class Travel(Options):
    points: list[values.Place]
    speed: Annotated[float, Field(gt=0)] = 4


class SetOrientation(Options):
    short = "orientation"
    orientation: values.Orientation


class SetMode(Options):
    short = "value"
    value: Annotated[Literal["enabled", "disabled"], values.Lowered]


class SaveAs(Options):
    short = "path"
    path: str


class TakeScreenshot(SaveAs):
    crop_on: FlowSelector | None = None


class AssertScreenshot(TakeScreenshot):
    threshold_percentage: Percentage = 95


class AssertWithAi(Options):
    short = "assertion"
    assertion: str


class ExtractWithAi(Options):
    short = "query"
    query: str
    output_variable: str = AI_OUTPUT


class AddMedia(Options):
    short = "files"
    files: Texts


class EvalScript(Options):
    short = "script"
    script: str


class RunScript(Options):
    short = "file"
    file: str
    env: dict[str, str] = Field(default_factory=dict)
    when: Condition | None = None


class Block(Options):
    short = "file"
    file: str | None = None
    commands: list[Any] | None = None
    env: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.commands is None):
            raise ValueError("give either file or commands")
        return self


class RunFlow(Block):
    when: Condition | None = None


class Retry(Block):
    max_retries: Count = 1


class Repeat(Options):
    commands: list[Any]
    times: Count | None = None
    condition: Annotated[Condition | None, Field(alias="while")] = None


COMMANDS: dict[str, type[Options]] = {
    **dict.fromkeys(("tapOn", "longPressOn"), RepeatedTouch),
    **dict.fromkeys(("assertVisible", "assertNotVisible", "copyTextFrom"), OnElement),
    **dict.fromkeys(("back", "scroll", "hideKeyboard", "pasteText"), Options),
    **dict.fromkeys(("clearKeychain", "stopRecording"), Options),
    **dict.fromkeys(("inputRandomEmail", "inputRandomPersonName", "inputRandomCityName"), Options),
    **dict.fromkeys(("inputRandomCountryName", "inputRandomColorName"), Options),
    **dict.fromkeys(("inputRandomText", "inputRandomNumber"), RandomText),
    **dict.fromkeys(("stopApp", "killApp", "clearState"), OnApp),
    **dict.fromkeys(("openLink", "openBrowser"), OpenLink),
    **dict.fromkeys(("setAirplaneMode", "setDarkMode"), SetMode),
    **dict.fromkeys(("toggleAirplaneMode", "toggleDarkMode"), Options),
    **dict.fromkeys(("assertDarkMode", "assertLightMode"), Options),
    "doubleTapOn": Touch,
    "inputText": InputText,
    "setClipboard": Text,
    "assertWithAI": AssertWithAi,
    "assertNoDefectsWithAI": Options,
    "extractTextWithAI": ExtractWithAi,
    "assertTrue": AssertTrue,
    "extendedWaitUntil": WaitUntil,
    "waitForAnimationToEnd": WaitForAnimation,
    "eraseText": EraseText,
    "pressKey": PressKey,
    "swipe": Swipe,
    "scrollUntilVisible": ScrollUntilVisible,
    "launchApp": LaunchApp,
    "setPermissions": SetPermissions,
    "setLocation": SetLocation,
    "travel": Travel,
    "setOrientation": SetOrientation,
    "takeScreenshot": TakeScreenshot,
    "assertScreenshot": AssertScreenshot,
    "startRecording": SaveAs,
    "addMedia": AddMedia,
    "evalScript": EvalScript,
    "runScript": RunScript,
    "runFlow": RunFlow,
    "retry": Retry,
    "repeat": Repeat,
}
