"""What a step did to the device, in words that belong to no tool, door or test framework."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel

from appium_mcp_devices.screen.geometry import Direction

# Start x and y, end x and y, then how long the finger holds, moves and rests, in ms.
StrokeNumbers = tuple[int, int, int, int, int, int, int]
Withheld = Literal["password", "typed"]
"""Why a step has no text: it was a password, or a person or a suite typed it."""


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)

    def as_data(self, include: Any = None) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=include)


class Target(Wire):
    """An element, with as much as finding it told. Refs mean nothing outside the session."""

    element: str | None = None
    """The driver's id, by which a later step may name what an earlier one found."""
    name: str | None = None
    """What a timeline calls it."""
    locator: tuple[str, str] | None = None
    """A strategy and a selector that matched this element alone."""
    focused: bool = False
    """It was found as the element that has the focus."""
    label: str | None = None
    """Its visible text or its description, whole."""
    identifier: str | None = None
    """Its resource id or accessibility identifier."""
    role: str | None = None
    has_rows_label: Annotated[bool, Field(alias="borrowed")] = False
    """The label is its row's, so that looking for the label would not find it."""
    index: Annotated[int | None, Field(alias="namesake")] = None
    """Which it was in reading order, of several with its own label or else its identifier."""
    scrolls: list[StrokeNumbers] = Field(default_factory=list)
    """What brought it into view."""

    @property
    def can_be_found(self) -> bool:
        return bool(self.locator or self.focused)

    @property
    def scroll_direction(self) -> Direction | None:
        """Where the element lay, which is against the finger's last movement."""
        if not self.scrolls:
            return None
        x, y, end_x, end_y, *_ = self.scrolls[-1]
        if abs(end_y - y) >= abs(end_x - x):
            return "down" if end_y < y else "up"
        return "right" if end_x < x else "left"


class _Typed(Wire):
    kind: str
    target: Target = Field(default_factory=Target)

    @classmethod
    def of(cls, arguments: Mapping[str, object], **fields: object) -> Self:
        """Its fields are the call's arguments of the same names, and these. Others are ignored."""
        return cls.model_validate({**arguments, **fields})

    @model_serializer(mode="wrap")
    def _with_kind(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Defaults are left out of a trace, but it cannot be read back without this one."""
        return {"kind": self.kind, **serialize(self)}


class Find(_Typed):
    """It changed nothing, and later steps may name its target."""

    kind: Literal["find"] = "find"


class Tap(_Typed):
    kind: Literal["tap"] = "tap"
    how: Literal["single", "double", "long"] = "single"
    strokes: list[StrokeNumbers] = Field(default_factory=list)
    """Where the finger went. There are none for the driver's own click."""


class Stroke(_Typed):
    kind: Literal["stroke"] = "stroke"
    how: Literal["scroll", "swipe", "drag", "pinch"]
    fingers: list[StrokeNumbers]
    """One stroke for each finger, all at once."""
    direction: Direction | None = None
    """As it was asked for: a scroll `down` shows what is below, a swipe `up` moves up."""


class ScrollTo(_Typed):
    kind: Literal["scroll_to"] = "scroll_to"
    direction: Direction = "down"


class Back(_Typed):
    """With a target or strokes, it was a tap on the app's own back button."""

    kind: Literal["back"] = "back"
    strokes: list[StrokeNumbers] = Field(default_factory=list)


class Actions(_Typed):
    """W3C input sources that hold no keys and name no element."""

    kind: Literal["actions"] = "actions"
    sources: list[dict[str, Any]] = Field(default_factory=list)


class SetValue(_Typed):
    kind: Literal["set_value"] = "set_value"
    control: str = "text"
    """text, code, wheel, toggle, or another control that takes its value as text."""
    text: str | None = None
    withheld: Withheld | None = None
    secret_name: str | None = None
    """The password was this named secret."""
    clears: bool = False
    tapped: bool = False
    """The target was tapped first, with `strokes` if there are any."""
    strokes: list[StrokeNumbers] = Field(default_factory=list)
    as_keys: bool = False
    """The text went to whatever had the focus."""
    boxes: list[tuple[str, str]] = Field(default_factory=list)
    """The locators of a code's boxes."""
    then_keys: str = ""
    """W3C key codes, such as Return's."""


class Key(_Typed):
    kind: Literal["key"] = "key"
    name: str | None = None
    android_code: int | None = None
    long: bool = False


class Expect(_Typed):
    """A wait that came true, and so an assertion."""

    kind: Literal["expect"] = "expect"
    state: Literal["visible", "gone", "enabled", "disabled", "checked", "unchecked", "selected"] = (
        "visible"
    )
    seconds: float = 0
    text: str | None = None
    attribute: tuple[str, str | None] | None = None
    """The name and the value that showed the state."""


class App(_Typed):
    kind: Literal["app"] = "app"
    action: Literal["activate", "terminate", "clear", "remove"]
    app_id: str
    arguments: dict[str, bool | int | float | str | None] = Field(default_factory=dict)
    """Those of a launch. One that may be a credential is None."""


class Install(_Typed):
    kind: Literal["install"] = "install"
    app_id: str | None = None
    source: str | None = None
    """An artifact's id or a URL. None for a URL that may carry a credential."""


class OpenLink(_Typed):
    kind: Literal["open_link"] = "open_link"
    url: str | None = None
    """None where it may carry a credential."""
    app_id: str | None = None


class SetPermissions(_Typed):
    kind: Literal["permissions"] = "permissions"
    app_id: str
    states: dict[str, str]
    """Android's are `grant` or `revoke`, or one of appops'. On iOS they are `yes` or `no`."""
    by_app_ops: bool = False


class SetMode(_Typed):
    kind: Literal["mode"] = "mode"
    mode: str
    on: bool


class SetClipboard(_Typed):
    """Its text is not kept, since pasting is how some scripts enter a password."""

    kind: Literal["clipboard"] = "clipboard"
    agent_app_id: str | None = None
    """The app that an iPhone must have in front meanwhile."""


class DriverSettings(_Typed):
    kind: Literal["settings"] = "settings"
    settings: dict[str, Any] = Field(default_factory=dict)


class Alert(_Typed):
    """Where no button was asked for, its target has the label of the one that was pressed."""

    kind: Literal["alert"] = "alert"
    action: Literal["accept", "dismiss"]
    button: str | None = None


class Rotate(_Typed):
    kind: Literal["rotate"] = "rotate"
    orientation: str


class SwitchContext(_Typed):
    kind: Literal["switch_context"] = "switch_context"
    name: str


class SetLocation(_Typed):
    kind: Literal["set_location"] = "set_location"
    latitude: float
    longitude: float


class MobileCommand(_Typed):
    """`mobile: <method>`, with arguments that cannot hold a secret."""

    kind: Literal["mobile"] = "mobile"
    method: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Unrepeatable(_Typed):
    """It changed the device, and the trace does not keep enough to do it again."""

    kind: Literal["unrepeatable"] = "unrepeatable"
    text: str | None = None
    """What it typed, with bullets in it."""
    withheld: Withheld | None = None


TypedStep = Annotated[
    Find
    | Tap
    | Stroke
    | ScrollTo
    | Back
    | Actions
    | SetValue
    | Key
    | Expect
    | App
    | Install
    | OpenLink
    | SetPermissions
    | SetMode
    | SetClipboard
    | DriverSettings
    | Alert
    | Rotate
    | SwitchContext
    | SetLocation
    | MobileCommand
    | Unrepeatable,
    Field(discriminator="kind"),
]
