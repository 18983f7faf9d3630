"""Checks of the Appium servers, of the links that they are sent, and of the devices."""

import shutil
from collections.abc import Iterator, Mapping

from yarl import URL

from appium_mcp.cli.appium_status import ask_status
from appium_mcp.cli.doctor.finding import Finding
from appium_mcp.cli.quickstart import installation
from appium_mcp.settings import Settings
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.urls import is_loopback
from appium_mcp_devices.inventory.discovery.android import SDK_VARIABLES, android_sdk, find_adb
from appium_mcp_devices.inventory.entries import AppiumServer, Device, Inventory
from appium_mcp_devices.platforms import Platform

_CRASH_REPORTS = (
    " It gives crash reports only from iOS 18 on, and while "
    "`sudo appium driver run xcuitest tunnel-creation` runs."
)


async def check_server(server: AppiumServer) -> Finding:
    check, status = f"appium {server.name}", await ask_status(server)
    if status.problem:
        return Finding(check, "failed", status.problem, status.remedy)
    version = f" (version {status.version})" if status.version else ""
    return Finding(check, "ok", f"{server.address} answers{version}.")


def check_links(server: AppiumServer, settings: Settings) -> Iterator[Finding]:
    """Appium downloads an app from this server, by a link that must work on Appium's host."""
    if server.is_on_this_host:
        return
    check, origin = f"links {server.name}", server.artifact_url or settings.origin
    if not is_loopback(URL(origin).host):
        yield Finding(check, "ok", f"It downloads apps from {URL(origin).origin()}.")
        return
    yield Finding(
        check,
        "failed",
        f"{server.url.host} would be sent app links to {URL(origin).origin()}, which there means "
        "that host itself, so no install can work.",
        "Set APPIUM_MCP_PUBLIC_URL, or this server's artifact_url in the inventory, to an address "
        "at which that host reaches this one.",
    )


def check_devices(
    inventory: Inventory, attached: Inventory, environment: Mapping[str, str]
) -> Iterator[Finding]:
    """Devices on other hosts cannot be seen from here: their server's check stands for them."""
    by_udid = {udid: each for each in attached.devices for udid in each.udids}
    first_entries: dict[Device, Device] = {}
    for device in inventory.devices:
        yield from _missing_hooks(device, environment)
        is_phone_here = device.platform is not Platform.GENERAL and device.server.is_on_this_host
        if device.udid and is_phone_here:
            found = by_udid.get(device.udid.casefold())
            if found and (first := first_entries.setdefault(found, device)) is not device:
                yield Finding(
                    f"device {device.name}",
                    "failed",
                    f"It is the same phone as '{first.name}', so two callers could hold it.",
                    "Keep one of the two in the inventory.",
                )
            else:
                yield _presence(device, found)
    if inventory.open_server and inventory.open_server.is_on_this_host:
        remedy = (
            "Plug one in with USB debugging on, or start an emulator or a simulator."
            if find_adb(environment)
            else "For Android, install the SDK's platform-tools and set ANDROID_HOME."
        )
        yield Finding("devices", "warning", "No phone was found on this host.", remedy)


def _presence(device: Device, found: Device | None) -> Finding:
    check = f"device {device.name}"
    if found is None:
        # Not a failure: its Appium may be in a container or behind a tunnel, or may boot it.
        message = f"No phone with the udid {device.udid} is attached to this host."
        remedy = "Plug it in or boot it, or take the udid from `appium-mcp-auth discover`."
        return Finding(check, "warning", message, remedy)
    if found.problem:
        return Finding(check, "failed", found.problem)
    is_iphone = device.platform is Platform.IOS and not device.is_ios_simulator
    return Finding(check, "ok", f"{device.udid} is attached.{_CRASH_REPORTS if is_iphone else ''}")


def _missing_hooks(device: Device, environment: Mapping[str, str]) -> Iterator[Finding]:
    for hook, (program, *_) in device.hooks.items():
        if "{" not in program and not shutil.which(program, path=environment.get("PATH")):
            yield Finding(
                f"device {device.name}",
                "failed",
                f"Its {hook} hook runs {program}, which is not found or not executable.",
                "Install that program, or give its full path in the inventory.",
            )


def check_chromedriver(
    attached: Inventory, source: installation.ChromedriverSource
) -> Iterator[Finding]:
    """Having none is no fault, since native apps need none."""
    try:
        installation.chromedriver_flags(source)
    except ConfigError as error:
        yield Finding("chromedriver", "failed", str(error))
        return
    if source is not None:
        how = "downloads it as needed" if source == "download" else f"takes it from {source}"
        yield Finding("chromedriver", "ok", f"The Appium that `up` runs {how}.")
    elif any(device.platform is Platform.ANDROID for device in attached.devices):
        message = (
            "None is set, and only Android's web views and Chrome need one. For those under `up`, "
            "set APPIUM_MCP_CHROMEDRIVER to download or to a folder."
        )
        yield Finding("chromedriver", "ok", message)


async def check_toolchain(attached: Inventory, environment: Mapping[str, str]) -> list[Finding]:
    """What an Appium on this host needs for the attached phones."""
    findings = []
    for name in SDK_VARIABLES:
        if name in environment and android_sdk({name: environment[name]}) is None:
            message = f"{name} is {environment[name]}, which has no platform-tools/adb."
            findings.append(Finding("android sdk", "warning", message, "Set it to the SDK folder."))
    if not attached.devices:
        return findings
    try:
        findings.append(
            Finding("node", "ok", f"{await installation.require_node(environment)} runs Appium.")
        )
    except ConfigError as error:
        findings.append(Finding("node", "warning", str(error)))
    platforms, path = {each.platform for each in attached.devices}, environment.get("PATH", "")
    if Platform.ANDROID in platforms:
        try:
            findings.append(
                Finding("android sdk", "ok", str(installation.require_android_sdk(environment)))
            )
        except ConfigError as error:
            findings.append(Finding("android sdk", "warning", str(error)))
        if "JAVA_HOME" not in environment and not shutil.which("java", path=path):
            message = "The Android driver signs packages with Java, and none was found."
            findings.append(Finding("java", "warning", message, "Install a JDK; set JAVA_HOME."))
    if Platform.IOS in platforms and not shutil.which("ffmpeg", path=path):
        message = "The iOS driver records the screen with ffmpeg, and none was found."
        findings.append(Finding("ffmpeg", "warning", message, "Run `brew install ffmpeg`."))
    return findings
