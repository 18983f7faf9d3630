"""prepare_ios_simulator and appium_prepare_ios_real_device, which run on a joined Mac.

The XCUITest driver builds, signs and installs WebDriverAgent when a session starts. So a device is
readied by starting one, and is called ready only if that worked.
"""

from typing import Any, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from appium_mcp.rules.acquire.acquisition import DeviceRequest
from appium_mcp.rules.services import Services
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import Name
from appium_mcp.tools.lab import device_views
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.capabilities.requested import Requested
from appium_mcp_devices.inventory.entries import Device
from appium_mcp_devices.joined_hosts import BOOT_SECONDS, DEVICE_CAPABILITY, Profile
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.webdriver import Refused, parse_answer

Stage = dict[str, str]
_NOT_REACHED = {"status": "skipped", "detail": "An earlier step failed."}
_BUILT_THERE = {"status": "skipped", "detail": "The host's driver builds it from its own source."}


class Simulator(Arguments):
    udid: Name
    platform: Literal["ios", "tvos"] = "ios"
    skip_wda: bool = False
    force_refresh_wda: bool = False


class RealDevice(Arguments):
    udid: Name
    provisioning_profile_uuid: Name | None = Field(None, alias="provisioningProfileUuid")
    force_rebuild: bool = False


async def prepare_simulator(context: Context, args: Simulator) -> Result:
    if args.platform == "tvos":
        raise CallError(ErrorCode.NOT_SUPPORTED, "The lab has no tvOS devices. Use an iOS one.")
    device = _on_a_mac(context, args.udid, simulator=True)
    steps = {"boot": _NOT_REACHED, "wda_download": _BUILT_THERE, "wda_install": _NOT_REACHED}
    try:
        booted = await _ask_host(context, device, "boot")
    except Refused as error:
        return _outcome(device, steps | {"boot": _stage("failed", error.said)})
    steps["boot"] = (
        _stage("completed", "It is booted.") if booted else _stage("skipped", "It was booted.")
    )
    steps["wda_install"] = (
        _stage("skipped", "skipWda=true")
        if args.skip_wda
        else await _start_agent(context, device, anew=args.force_refresh_wda)
    )
    return _outcome(device, steps)


async def prepare_real_device(context: Context, args: RealDevice) -> Result:
    device = _on_a_mac(context, args.udid, simulator=False)
    profiles = parse_answer(await _ask_host(context, device, "profiles"), list[Profile])
    if args.provisioning_profile_uuid is None:
        shown = [_shown(each) for each in profiles]
        return Result.of(
            {
                "mode": "discovery",
                "udid": device.udid,
                "profiles": shown,
                "recommendedProfiles": [each for each in shown if each["recommendedForWda"]],
                "instructions": "Have a person choose one, and call again with its uuid as "
                "provisioningProfileUuid. Xcode makes profiles once it has an Apple ID.",
            }
        )
    listed, signed = _stage("failed", device.problem or ""), _NOT_REACHED
    if not device.problem:
        listed = _stage("completed", "Its host lends it.")
        try:
            await _ask_host(context, device, "signing", uuid=args.provisioning_profile_uuid.lower())
            signed = await _start_agent(context, device, anew=args.force_rebuild)
        except Refused as error:
            signed = _stage("failed", error.said)
    steps = {"validate_device": listed, "wda_download": _BUILT_THERE, "wda_package": _BUILT_THERE}
    return _outcome(device, steps | {"wda_sign": signed}, mode="build")


def has_a_mac(services: Services) -> bool:
    return any(host.report.has_xcode for host in services.hosts.joined.by_name.values())


def _on_a_mac(context: Context, name: str, *, simulator: bool) -> Device:
    no_mac = CallError(
        ErrorCode.NOT_SUPPORTED,
        "That needs a Mac with Xcode that has joined the lab and lends the device. "
        "Just create a session: it readies WebDriverAgent too.",
    )
    if not has_a_mac(context.services):
        raise no_mac
    device = device_views.named(context, name)
    host = context.services.hosts.joined.by_name.get(device.name.partition("@")[2])
    if not (device.server.is_joined and host and host.report.has_xcode):
        raise no_mac
    if device.platform is not Platform.IOS or device.is_ios_simulator != simulator:
        kind = "an iOS simulator" if simulator else "a real iPhone or iPad"
        raise CallError(ErrorCode.INVALID_ARGUMENTS, f"'{device.name}' is not {kind}. Name one.")
    state = context.lab.devices.status(device).state
    if state in ("busy", "resetting", "drained"):
        message = f"'{device.name}' is {state}. Try again when it is free."
        raise CallError(ErrorCode.DEVICE_BUSY, message, retryable=True)
    return device


async def _ask_host(context: Context, device: Device, what: str, **more: str) -> Any:
    asked = {"device": device.capabilities[DEVICE_CAPABILITY], **more}
    connection = context.lab.servers.connection(device.server)
    return await connection.send("POST", f"/{what}", asked, timeout=2 * BOOT_SECONDS, read=False)


async def _start_agent(context: Context, device: Device, *, anew: bool) -> Stage:
    services, call = context.services, context.call
    requested = Requested({"useNewWDA": True} if anew else {})
    request = DeviceRequest(requested, device=device.name, label=call.tool, kept_for_retry=False)
    try:
        await services.acquisition.create(call, request, lambda made: made.id, context.progress)
    except CallError as error:
        if error.code != ErrorCode.DEVICE_ERROR:
            raise
        return _stage("failed", error.message)
    record = await services.session_use.find(call, call.session_id)
    await services.lab.give_back(context.owner, record, detach=False)
    return _stage("completed", "WebDriverAgent started, and a session opened on it.")


def _stage(status: Literal["completed", "skipped", "failed"], detail: str) -> Stage:
    return {"status": status, "detail": detail}


def _outcome(device: Device, steps: dict[str, Stage], **more: str) -> Result:
    ready = all(step["status"] != "failed" for step in steps.values())
    hint = {"capabilitiesHint": {"appium:udid": device.udid}} if ready else {}
    return Result.of({**more, **steps, "ready": ready, "udid": device.udid, **hint}, verified=ready)


def _shown(profile: Profile) -> dict[str, Any]:
    is_wildcard = profile.bundle_id.endswith("*")
    facts = {to_camel(name): value for name, value in profile if name != "team_id"}
    is_recommended = is_wildcard or profile.bundle_id.endswith(".xctrunner")
    return facts | {"isWildcard": is_wildcard, "recommendedForWda": is_recommended}


PREPARE_SIMULATOR = Tool(
    "prepare_ios_simulator",
    "Boot a simulator of a joined Mac, and ready WebDriverAgent on it.",
    Simulator,
    standalone(prepare_simulator, Access.USE),
    toolsets=("lab",),
    listed_to=lambda services, _: has_a_mac(services),
)
PREPARE_REAL_DEVICE = Tool(
    "appium_prepare_ios_real_device",
    "Without a profile, list a joined Mac's provisioning profiles. With one, sign WebDriverAgent "
    "for that iPhone with its team from now on, and see that it starts.",
    RealDevice,
    standalone(prepare_real_device, Access.ADMIN),
    toolsets=("lab",),
    listed_to=lambda services, _: has_a_mac(services),
)
