"""What runs where: the lanes, each of which runs every flow once, and --rerun-failed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from appium_mcp.cli.run.builds import add_builds_named
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.cli.run.options import RunContext
from appium_mcp.client.connection import Json
from appium_mcp.client.errors import UsageError
from appium_mcp.flows.workspace import FlowSequence
from appium_mcp_base.run_limits import fitted_name

SHARE = "share"
"""Stands in the reports for whichever flows a missing phone would have taken."""
_AT_ONCE = 2000
_OUT_OF_SERVICE = ("quarantined", "drained", "unavailable")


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


async def plan_lanes(run: RunContext) -> list[Lane]:
    lab, options, builds, devices = run.lab, run.options, run.builds, run.options.device or ()
    await add_builds_named(lab, builds, options.app or (), options.team)
    platform: str | None = options.platform or (next(iter(builds)) if len(builds) == 1 else None)
    wanted: list[Wanted] = []
    may_skip = options.allow_missing_devices
    has_stand_ins = bool(options.shards) and len(set(devices)) > 1
    may_wait = not (may_skip or has_stand_ins)
    for name in dict.fromkeys(devices) or [None]:
        found = await _listed(lab, platform, name)
        if options.all_devices:
            wanted += [_ask_for(each["name"], [each], may_wait=False) for each in found]
        else:
            wanted.append(_ask_for(name, found, may_wait=may_wait))
    wanted, shards = list({each.device: each for each in wanted}.values()), options.shards
    if shards and not options.all_devices and shards < len(wanted):
        raise UsageError(f"--shards {shards} would leave a --device unused. Give {len(wanted)}.")
    if builds and (lacking := {each.platform for each in wanted} - builds.keys()):
        raise UsageError(f"--app has no file for {lacking.pop()}. Add one, or pass --platform.")
    if not shards:
        return [Lane(str(each), [each], may_skip) for each in wanted]
    name = ", ".join(dict.fromkeys(each.platform for each in wanted))
    if not (usable := [each for each in wanted if not each.missing]):
        return [Lane(name, wanted)]
    phones = [usable[number % len(usable)] for number in range(shards)]
    is_short = len(usable) < shards
    return [Lane(name, phones, may_skip, [w for w in wanted if w.missing and is_short])]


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


@dataclass(frozen=True)
class Unpassed:
    cases: Collection[tuple[str, str]]
    """Each flow's name and its lane."""

    def among(
        self, sequences: Sequence[FlowSequence], lane: Lane, lanes: list[Lane]
    ) -> list[FlowSequence]:
        """Where a flow failed in a lane that this run does not have, every lane tries it. Flows
        that have an order are played together, since the later may rest on the earlier."""
        others = {fitted_name(each.name) for each in lanes} - {fitted_name(lane.name)}
        names = {name for name, at in self.cases if at not in others}
        return [each for each in sequences if not names.isdisjoint(_names([each]))]


async def unpassed_in(lab: LabClient, run: str, sequences: Sequence[FlowSequence]) -> Unpassed:
    cases: set[tuple[str, str]] = set()
    ask = partial(lab.ask, "appium_history", runId=run, limit=_AT_ONCE)
    for outcome in ("failed", "not run"):
        page: Json = {"nextCursor": None}
        while "nextCursor" in page:
            page = await ask(outcome=outcome, cursor=page["nextCursor"])
            cases |= {(each["test"], each["lane"]) for each in page["tests"]}
    if page["run"]["outcome"] == "running":
        raise UsageError("--rerun-failed: that run is still going. Wait until it has ended.")
    known, unpassed = _names(sequences), {name for name, _ in cases}
    if absent := sorted(unpassed - known - {SHARE}):
        raise UsageError(
            f"--rerun-failed: {len(absent)} of that run's failures, such as {absent[0]}, are not "
            "among these flows. Give the flows and the tags that it had."
        )
    if page["run"]["outcome"] not in ("passed", "flaky") and not unpassed & known:
        raise UsageError(
            "--rerun-failed: that run did not pass, but none of its flows failed. Run them all."
        )
    return Unpassed({each for each in cases if each[0] in known})


def _names(sequences: Sequence[FlowSequence]) -> set[str]:
    return {fitted_name(flow.name) for each in sequences for flow in each.flows}
