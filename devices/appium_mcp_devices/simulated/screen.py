"""One scene as a driver reports it: page source, hit testing and screenshot."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache

from lxml import etree

from appium_mcp_devices.simulated import views
from appium_mcp_devices.simulated.app import App
from appium_mcp_devices.simulated.page_source import AndroidSource, IosSource
from appium_mcp_devices.simulated.views import (
    PIXELS_PER_POINT,
    TAPPABLE,
    Frame,
    Platform,
    Rect,
    View,
)

HOME_IDS = {"android": "com.android.launcher3", "ios": "com.apple.springboard"}
PROMPT_IDS = {**HOME_IDS, "android": "com.google.android.permissioncontroller"}


@dataclass(frozen=True, slots=True)
class Scene:
    """Everything that decides what is on the screen, so equal scenes share one rendering."""

    platform: Platform
    landscape: bool
    app_id: str
    app: App
    """A copy, which nothing changes."""
    all_windows: bool = False
    """Android's setting enableMultiWindows."""
    max_depth: int = 500
    """The setting snapshotMaxDepth."""
    dark: bool = False

    @property
    def window(self) -> Rect:
        short, long = (360, 800) if self.platform == "android" else (390, 844)
        return Rect(0, 0, long, short) if self.landscape else Rect(0, 0, short, long)

    @property
    def unit(self) -> int:
        """WebDriver's coordinates for one point: Android counts pixels, and iOS points."""
        return PIXELS_PER_POINT if self.platform == "android" else 1

    @property
    def keyboard(self) -> bool:
        return self.app.keyboard

    @property
    def alert(self) -> bool:
        return self.app.alert or self.app.prompt


class Screen:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        app, frame = scene.app, Frame(scene.platform, scene.window)
        self.windows = _windows(app, scene.app_id, frame)
        """The app's window, then whatever lies over it and takes touches."""
        self.app_id = PROMPT_IDS[scene.platform] if app.prompt else scene.app_id
        """Whose views the source has."""
        reported = self.windows[-1:] if app.prompt else self.windows
        writer: type[AndroidSource | IosSource] = (
            AndroidSource if scene.platform == "android" else IosSource
        )
        source = writer(self.app_id, app.focus, scene.all_windows)
        source.write(scene.window, reported)
        source.cut_at(scene.max_depth)
        self.root, self.views = source.root, source.views
        self.nodes = {view.name: node for node, view in self.views.items()}

    @cached_property
    def source(self) -> str:
        return self.source_without("")

    def source_without(self, attributes: str) -> str:
        """Their names have commas between them."""
        etree.strip_attributes(root := deepcopy(self.root), *filter(None, attributes.split(",")))
        xml = etree.tostring(root, encoding="unicode", pretty_print=True)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}'

    @cached_property
    def png(self) -> bytes:
        return self.png_of(self.scene.window)

    def png_of(self, area: Rect) -> bytes:
        from appium_mcp_devices.simulated.picture import draw  # Pillow is slow to import.

        return draw(self.scene.window, self.windows, area, dark=self.scene.dark)

    def view(self, name: str | None) -> View | None:
        return self.views[self.nodes[name]] if name in self.nodes else None

    def under(self, x: float, y: float) -> list[View]:
        """The views at this point, innermost first. An alert lets no touch through to the app."""
        path: list[View] = []
        layers = self.windows[-1:] if self.scene.alert else self.windows
        while top := next((view for view in reversed(layers) if view.rect.holds(x, y)), None):
            path.insert(0, top)
            layers = top.children
        return path

    def hit(self, x: float, y: float) -> View | None:
        """What takes a tap at this point."""
        path = self.under(x, y)
        return next((view for view in path if view.kind in TAPPABLE), path[0] if path else None)


@lru_cache(maxsize=64)
def screen_of(scene: Scene) -> Screen:
    return Screen(scene)


def _windows(app: App, app_id: str, frame: Frame) -> tuple[View, ...]:
    window = View("window", "window", frame.window, children=app.layout(frame))
    # Android leaves out what has scrolled away and cuts the rest; iOS lists it all.
    shown = [(window.cut_to(frame.window) or window) if frame.platform == "android" else window]
    shown += filter(None, [app.popup(frame)])
    if app.keyboard:
        keys = (view.return_key for view in window.walk() if view.name == app.focus)
        shown.append(views.keyboard(frame.window, next(keys, "done")))
    if app.alert:
        shown.append(views.alert(frame.window))
    if app.prompt:
        shown.append(views.permission_prompt(frame, views.name_of(app_id)))
    return tuple(shown)
