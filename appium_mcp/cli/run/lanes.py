"""From the flags that choose phones to lanes, each of which runs every flow once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from appium_mcp.cli.run.builds import Build
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.client.connection import Json
from appium_mcp.client.errors import UsageError

_OUT_OF_SERVICE = ("quarantined", "drained", "unavailable")


@dataclass(frozen=True)
class PhoneChoice:
    platform: str | None
    devices: Sequence[str]
    all_devices: bool
    shards: int | None
    allow_missing: bool


@dataclass(frozen=True)
class Wanted:
    platform: str
    device: str | None
    """A name, a udid or a tag."""
    is_name: bool = False
    missing: str | None = None
    """Why the run does not ask for it."""

    def __str__(self) -> str:
        return self.device or self.platform


@dataclass(frozen=True)
class Lane:
    name: str
    phones: list[Wanted]
    """Several share the lane's flows among them."""
    may_be_skipped: bool = False
    left_out: Sequence[Wanted] = ()
    """Phones that would have shared its flows, had they been in service."""

    @property
    def missing(self) -> str | None:
        reasons = [each.missing for each in self.phones]
        return " ".join(dict.fromkeys(map(str, reasons))) if all(reasons) else None


async def plan_lanes(
    lab: LabClient, choice: PhoneChoice, builds: Mapping[str, Build]
) -> list[Lane]:
    platform = choice.platform or (next(iter(builds)) if len(builds) == 1 else None)
    wanted: list[Wanted] = []
    has_stand_ins = bool(choice.shards) and len(set(choice.devices)) > 1
    may_wait = not (choice.allow_missing or has_stand_ins)
    for name in dict.fromkeys(choice.devices) or [None]:
        found = await _listed(lab, platform, name)
        if choice.all_devices:
            wanted += [_ask_for(each["name"], [each], may_wait=False) for each in found]
        else:
            wanted.append(_ask_for(name, found, may_wait=may_wait))
    wanted, shards = list({each.device: each for each in wanted}.values()), choice.shards
    if shards and not choice.all_devices and shards < len(wanted):
        raise UsageError(f"--shards {shards} would leave a --device unused. Give {len(wanted)}.")
    if builds and (lacking := {each.platform for each in wanted} - builds.keys()):
        raise UsageError(f"--app has no file for {lacking.pop()}. Add one, or pass --platform.")
    if not shards:
        return [Lane(str(each), [each], choice.allow_missing) for each in wanted]
    name = ", ".join(dict.fromkeys(each.platform for each in wanted))
    if not (usable := [each for each in wanted if not each.missing]):
        return [Lane(name, wanted)]
    phones = [usable[number % len(usable)] for number in range(shards)]
    is_short = len(usable) < shards
    return [Lane(name, phones, choice.allow_missing, [w for w in wanted if w.missing and is_short])]


async def _listed(lab: LabClient, platform: str | None, name: str | None) -> list[Json]:
    filters = {key: value for key, value in (("platform", platform), ("device", name)) if value}
    # An entry of no platform is a slot, which becomes whatever is asked of it.
    found = [
        each | {"platform": platform or each["platform"]}
        for each in await lab.devices(filters)
        if not each.get("restricted") and each["platform"] != "general"
    ]
    if not found:
        which = " ".join(filter(None, [platform, "phone", name and f"named or tagged {name}"]))
        raise UsageError(f"The lab has no {which} for you. See `call appium_devices action=list`.")
    return found


def _ask_for(name: str | None, found: list[Json], *, may_wait: bool) -> Wanted:
    """With `may_wait`, the run queues even for phones that are out of service."""
    platform, *others = {each["platform"] for each in found}
    if others:
        subject = f"{name} names" if name else "The lab has"
        raise UsageError(f"{subject} phones of both platforms. Pass --platform or --all-devices.")
    if platform == "any":
        raise UsageError("The lab does not say what its phones are. Pass --platform.")
    reasons = list(filter(None, map(_why_out_of_service, found)))
    is_missing = len(reasons) == len(found) and not may_wait
    is_name = any(each["name"].casefold() == (name or "").casefold() for each in found)
    return Wanted(platform, name, is_name, " ".join(reasons) if is_missing else None)


def _why_out_of_service(device: Json) -> str | None:
    name, state = device["name"], "drained" if device.get("draining") else device["state"]
    if state == "kept" and not device.get("keptForYou"):
        return f"{name} is kept for another caller, until an admin cleans it."
    if state not in _OUT_OF_SERVICE:
        return None
    reason = device.get("reason", "").rstrip(".")
    return f"{name} is {state}{f' ({reason})' if reason else ''}."
