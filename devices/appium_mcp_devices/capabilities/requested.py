"""A caller's capabilities, after the allow-list, and the operator's from CAPABILITIES_CONFIG."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self

from appium_mcp_base.errors import CallError, ConfigError, ErrorCode
from appium_mcp_devices.capabilities.allowed import (
    ALLOWED,
    ANY_PHONE,
    CHOOSING,
    DROPPED,
    FLAG,
    OVERRIDDEN,
    SETTINGS,
    check_settings,
    refuse,
)
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.system_apps import spare_agents

BROWSERS = {"chrome": "com.android.chrome", "safari": "com.apple.mobilesafari"}
_SETTING = re.compile(r"settings\[(.*)\]", re.DOTALL)
_NAMING = frozenset((*CHOOSING, "appActivity", "appPackage", "bundleId"))

Defaults = Mapping[Platform, Mapping[str, Any]]


def flatten(capabilities: Mapping[str, Any]) -> dict[str, Any]:
    """One spelling for each: no `appium:`, `options` unpacked, each setting as `settings[name]`."""
    flat = {name.removeprefix("appium:"): value for name, value in capabilities.items()}
    if isinstance(flat.get("options"), dict):
        # As in Appium, what is in `options` wins.
        flat |= flatten(flat.pop("options"))
    if isinstance(flat.get("settings"), dict):
        flat |= {f"settings[{name}]": value for name, value in flat.pop("settings").items()}
    return flat


def named_apps(capabilities: Mapping[str, Any]) -> list[str]:
    """The ids of those that a driver launches as such a session starts."""
    browser = BROWSERS.get(str(capabilities.get("browserName")).lower())
    named = (capabilities.get("appPackage"), capabilities.get("bundleId"), browser)
    return list(filter(None, named))


def is_known(name: str) -> bool:
    """Whether the allow-list has anything to say of a flattened name."""
    if setting := _SETTING.fullmatch(name):
        return setting[1] in SETTINGS
    return any(name in names for names in (ALLOWED, CHOOSING, DROPPED, OVERRIDDEN))


@dataclass(frozen=True, slots=True)
class Requested:
    passed_on: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    apps_under_test: tuple[str, ...] = ()
    """They count as named by the create, and no driver is told to start or clear them."""
    by_suite: bool = False
    """A suite was written against the driver's own defaults, so it gets none of the tools'."""

    @classmethod
    def from_caller(cls, capabilities: Mapping[str, Any]) -> Self:
        flat = {
            name: value
            for name, value in flatten(capabilities).items()
            if value is not None and name not in OVERRIDDEN
        }
        dropped = tuple(name for name in flat if name in DROPPED)
        # A template's unset variable leaves an empty string, which names no app or device.
        flat = {
            name: value
            for name, value in flat.items()
            if name not in DROPPED and not (value == "" and name in _NAMING)
        }
        if isinstance(flat.get("platformVersion"), int | float):
            flat["platformVersion"] = str(flat["platformVersion"])
        # appium-mcp's scripts often spell out this default. True would erase a simulator.
        if "fullReset" in flat and not FLAG.read("fullReset", flat["fullReset"]):
            del flat["fullReset"]
        settings = {name: found[1] for name in flat if (found := _SETTING.fullmatch(name))}
        rules = ALLOWED | CHOOSING
        if unknown := [name for name in flat if name not in rules and name not in settings]:
            raise refuse("capability", unknown)
        check_settings({setting: flat[name] for name, setting in settings.items()})
        for name in flat.keys() - settings.keys():
            flat[name] = rules[name].read(name, flat[name])
        for name in flat.keys() & {"appPackage", "bundleId"}:
            spare_agents(flat[name])  # A driver clears or stops the app that a session names.
        return cls(
            {name: value for name, value in flat.items() if name not in CHOOSING},
            {name: value for name, value in flat.items() if name in CHOOSING},
            dropped,
        )

    @property
    def note(self) -> str | None:
        """What the caller is told of the capabilities that were dropped."""
        reasons = "; ".join(f"{name} ({DROPPED[name]})" for name in self.dropped)
        return f"Capabilities left out: {reasons}." if reasons else None

    @property
    def udid(self) -> str | None:
        udid = self.choices.get("udid", ANY_PHONE)
        return None if udid.lower() == ANY_PHONE else udid

    def require(self, name: str, value: str) -> None:
        if self.choices.get(name, value).lower() == value.lower():
            return
        advice = "Leave it out."
        if name == "automationName" and self.by_suite:
            advice = (
                f"The operator can allow {self.choices[name]} by listing `appium:automationName` "
                "under [webdriver.NAME] in the inventory, once its driver is installed."
            )
        elif name == "automationName":
            advice = "Leave it out, or ask the operator to set it for a device in the inventory."
        message = f"The capability '{name}' is '{value}' on this device. {advice}"
        raise CallError(ErrorCode.NOT_ALLOWED, message)


def read_defaults(path: Path) -> Defaults:
    where = f"CAPABILITIES_CONFIG ({path})"
    try:
        sections = json.loads(path.read_bytes(), parse_constant=_not_json)
    except OSError as error:
        raise ConfigError([f"{where} cannot be read: {error.strerror}."]) from error
    except (ValueError, RecursionError) as error:
        raise ConfigError([f"{where} is not JSON in UTF-8: {error}."]) from error
    if not isinstance(sections, dict):
        raise ConfigError([f"{where} must be an object with android, ios or general in it."])
    defaults, problems = {}, []
    for name, section in sections.items():
        if name.strip().lower() not in list(Platform):
            problems.append(f"{where}: '{name}' is not one of android, ios and general.")
        elif not isinstance(section, dict):
            problems.append(f"{where}: '{name}' must be an object of capabilities.")
        else:
            defaults[Platform(name)] = flatten(section)
    if problems:
        raise ConfigError(problems)
    return defaults


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is no JSON value")
