"""What Appium needs of this host. Each check raises ConfigError with the remedy."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.discovery.android import android_sdk
from appium_mcp_devices.inventory.discovery.programs import ProgramFailed, output_of

_GET_NODE = "Install Node.js 20.19+, 22.12+ or 24+, with npm, from nodejs.org."
ChromedriverSource = Literal["download"] | Path | None


async def require_node(environment: Mapping[str, str]) -> Path:
    node = _on_path("node", environment)
    version = await _ask_node(environment, "--version")
    if not runs_appium(version):
        raise ConfigError([f"Appium does not run on Node.js {version[:20]} ({node}). {_GET_NODE}"])
    return node


async def node_target(environment: Mapping[str, str]) -> str:
    """What Node's native addons must be built for, such as darwin-arm64."""
    return await _ask_node(environment, "--print", "process.platform + '-' + process.arch")


async def _ask_node(environment: Mapping[str, str], *arguments: str) -> str:
    try:
        said = await output_of(_on_path("node", environment), *arguments, environment=environment)
    except ProgramFailed as error:
        raise ConfigError([f"Node.js does not run: {error}. {_GET_NODE}"]) from None
    return said.strip()


def require_npm(environment: Mapping[str, str]) -> Path:
    return _on_path("npm", environment)


def require_android_sdk(environment: Mapping[str, str]) -> Path:
    if sdk := android_sdk(environment):
        return sdk
    raise ConfigError(
        [
            "Appium needs the Android SDK, and only a lone adb was found. Install the SDK's "
            "platform-tools and build-tools, and set ANDROID_HOME to the folder that holds them."
        ]
    )


def runs_appium(node_version: str) -> bool:
    """As the `engines` of Appium and its drivers say."""
    found = re.match(r"v(\d+)\.(\d+)", node_version)
    major, minor = (int(found[1]), int(found[2])) if found else (0, 0)
    return major >= 24 or (major == 22 and minor >= 12) or (major == 20 and minor >= 19)


def _on_path(name: str, environment: Mapping[str, str]) -> Path:
    if found := shutil.which(name, path=environment.get("PATH", "")):
        return Path(found)
    raise ConfigError([f"Appium needs `{name}`, which is not on PATH. {_GET_NODE}"])


def chromedriver_flags(source: ChromedriverSource) -> list[str]:
    if source is None:
        return []
    if not isinstance(source, Path):
        return ["--allow-insecure=uiautomator2:chromedriver_autodownload"]
    if not source.is_dir() or not any(each.is_file() for each in source.iterdir()):
        raise ConfigError(
            [
                f"APPIUM_MCP_CHROMEDRIVER is {source}, which is not a folder with files in it. "
                "Name a folder of chromedriver programs, or set it to download."
            ]
        )
    folder = {"appium:chromedriverExecutableDir": str(source.resolve())}
    return [f"--default-capabilities={json.dumps(folder)}"]
