"""select_device: which device a caller's next create should use."""

from typing import Literal

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.arguments import Name
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.lab.device_list.filters import DeviceFilter
from appium_mcp_devices.platforms import Platform


class Selection(Arguments):
    platform: Literal["ios", "android"]
    ios_device_type: Literal["simulator", "real"] | None = None
    device_udid: Name | None = None


async def select_device(context: Context, args: Selection) -> Result:
    lab, platform = context.services.lab, Platform(args.platform)
    wanted = DeviceFilter(labels=context.owner.labels, platform=platform, device=args.device_udid)
    kind = args.ios_device_type if platform is Platform.IOS else None
    by_key = {
        device.key: device
        for device in sorted(lab.devices.matching(wanted), key=lambda each: each.name, reverse=True)
        if device.udid and kind in (None, "simulator" if device.is_ios_simulator else "real")
    }
    devices = sorted(by_key.values(), key=lambda device: device.name)
    if not devices:
        raise lab.devices.nothing_suits(wanted)
    if len(devices) > 1:
        return Result(f"{_listing(devices, platform)}\nCall select_device again with deviceUdid.")
    (device,) = devices
    await context.services.acquisition.selections.remember(context.owner, platform, device.name)
    return Result.of(
        {
            "message": f"Selected {device.name}. Create a session with these capabilities.",
            "platform": args.platform,
            "capabilities": {"appium:udid": device.udid},
        }
    )


def _listing(devices: list[Device], platform: Platform) -> str:
    """The numbered lines are appium-mcp's, since clients such as AppClaw parse them."""
    if platform is Platform.IOS:
        return "\n".join(f"{n}. {each.name} ({each.udid})" for n, each in enumerate(devices, 1))
    lines = [f"{n}. {each.udid}" for n, each in enumerate(devices, 1)]
    if named := [f"{each.name} ({each.udid})" for each in devices if each.name != each.udid]:
        lines.append(f"Their names: {', '.join(named)}.")
    return "\n".join(lines)


SELECT_DEVICE = Tool(
    name="select_device",
    description="Choose the device that your next create uses. It reserves nothing.",
    arguments=Selection,
    does=standalone(select_device, Access.USE),
    toolsets=("lab",),
)
