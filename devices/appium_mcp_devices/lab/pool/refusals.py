"""Why a create got no device, in words that say what to do next."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.times import iso_time
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.index import DeviceFilter
from appium_mcp_devices.lab.device_list.stored import StoredDeviceList
from appium_mcp_devices.lab.pool.view import PoolView
from appium_mcp_devices.webdriver import NotSent

MAX_DEVICES_NAMED = 20

busy = partial(CallError, ErrorCode.DEVICE_BUSY, retry_after_ms=5000)


def nothing_suits(devices: StoredDeviceList, labels: frozenset[str]) -> CallError:
    usable = (device for device in devices.in_order if device.admits(labels))
    names = [
        f"{device.name} ({', '.join((device.platform or 'any', *sorted(device.tags)))})"
        for device in itertools.islice(usable, MAX_DEVICES_NAMED)
    ]
    if more := sum(1 for _ in usable):
        names.append(f"and {more} more")
    if names:
        advice = f"You may use: {'; '.join(names)}."
    elif devices.inventory.open_server:
        advice = "This server has no inventory: give `platform`, and a udid if you have one."
    else:
        advice = "You may use none: ask the operator for access."
    return CallError(ErrorCode.NO_MATCHING_DEVICE, f"No device matches this request. {advice}")


def too_few(count: int) -> CallError:
    return CallError(
        ErrorCode.NO_MATCHING_DEVICE,
        f"You asked for {count} devices together, and fewer than that suit.",
        for_agents="appium_devices list shows those that you may use.",
    )


def other_versions(wanted: str | None, versions: Mapping[str, str]) -> CallError:
    """`versions` has what each phone said of itself, by its name."""
    told = itertools.islice(versions.items(), MAX_DEVICES_NAMED)
    return CallError(
        ErrorCode.NO_MATCHING_DEVICE,
        f"No device that suits has version {wanted}. Those that list none were asked: "
        f"{', '.join(f'{name} ({version})' for name, version in told)}. "
        "Change platformVersion, or leave it out.",
    )


def none_free(view: PoolView, wanted: DeviceFilter) -> CallError:
    candidates, servers = view.candidates(wanted), view.servers
    first = next(iter(candidates), None)
    if first is None:
        return busy("The devices that suit have just left the inventory. Try again shortly.")
    if all(servers.is_down(device.server) for device in candidates):
        return NotSent(first.server.name)
    if all(map(view.problem_of, candidates)):
        return busy(f"'{first.name}' cannot be used: {view.problem_of(first)}")
    if all(not view.reservations.admits(device.key, wanted.labels) for device in candidates):
        until = min(view.reservations.on(device.key)[0].until for device in candidates)
        return busy(f"Every device that suits is reserved, until {iso_time(until, 'seconds')}.")
    held_back = "The free ones that suit are held back for callers ahead in the queue."
    in_use = f"No suitable device is free ({len(candidates)} in use, kept or out of service)."
    return busy(
        held_back if any(view.free_among(candidates)) else in_use,
        for_agents="Create again with waitSeconds to queue for one.",
        for_people="The device is not free any more. You can queue for it.",
    )


def kept(devices: Sequence[Device]) -> CallError:
    names = [device.name for device in devices[:MAX_DEVICES_NAMED]]
    return CallError(
        ErrorCode.DEVICE_BUSY,
        f"Every device that suits ({', '.join(names)}) is kept: its last holder left something on "
        "it that the lab may not erase by itself.",
        for_agents="Ask an admin to erase or share that, on the Devices page or with "
        f"`appium-mcp-auth call appium_devices action=clean device={names[0]}`.",
        details={"kept": names},
    )


def queue_full() -> CallError:
    return busy("The queue is full. Try again later.", retry_after_ms=30_000)


def too_many_connections() -> CallError:
    return busy(
        "No suitable device is free, and this server cannot keep more calls waiting.",
        for_agents="Create again with async=true, which queues without holding a connection.",
        retry_after_ms=30_000,
    )


def place_lost() -> CallError:
    return CallError(
        ErrorCode.UNAVAILABLE,
        "This server had to give up your place in the queue.",
        for_agents="Create again.",
        retry_after_ms=1000,
    )
