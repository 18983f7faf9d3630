"""The builds that a run was given, and whether a flow is about one of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from appium_mcp.app_files import read_identity
from appium_mcp.cli.run.lab_client import LabClient
from appium_mcp.client.errors import UsageError
from appium_mcp.client.uploads import sha256_of
from appium_mcp.flows.flow import Flow
from appium_mcp.flows.variables import EXPRESSION
from appium_mcp_devices.capabilities.allowed import APP_ID

IN_THE_LAB = "build:"
_ONE_EACH = "--app takes one file for each platform."
_PLATFORM_OF = dict.fromkeys((".apk", ".apks"), "android") | {".ipa": "ios", ".zip": "ios"}


@dataclass
class Build:
    file: Path
    sha256: str
    app_id: str | None
    """Where the file does not tell, the first driver that installs it does."""
    version: str | None
    artifact_id: str | None = None

    async def upload(self, lab: LabClient, team: str | None) -> None:
        self.artifact_id = self.artifact_id or await lab.upload(self.file, self.sha256, team)

    @property
    def facts(self) -> dict[str, str]:
        return {
            "file": self.file.name,
            "id": self.app_id or "unknown",
            "version": self.version or "unknown",
            "sha256": self.sha256,
        }

    def __str__(self) -> str:
        return "{file}: {id}, version {version}, SHA-256 {sha256}".format_map(self.facts)


def builds_by_platform(apps: Sequence[Path]) -> dict[str, Build]:
    for app in apps:
        if app.suffix.lower() not in _PLATFORM_OF or not app.is_file():
            raise UsageError(f"--app: {app} must be a file ending in {', '.join(_PLATFORM_OF)}.")
    by_platform = {_PLATFORM_OF[app.suffix.lower()]: app for app in apps}
    if len(by_platform) < len(apps):
        raise UsageError(_ONE_EACH)
    return {
        platform: Build(app, sha256_of(app), *read_identity(app)[:2])
        for platform, app in by_platform.items()
    }


async def add_builds_named(
    lab: LabClient, builds: dict[str, Build], apps: Sequence[str], team: str | None
) -> None:
    """Each name is settled once, so that a newer upload changes nothing during the run. It gives a
    build for each platform that it names one for."""
    ask = partial(lab.ask, "appium_artifacts")
    for name in (each for each in apps if each.startswith(IN_THE_LAB)):
        app_id, _, tag = name.removeprefix(IN_THE_LAB).partition("@")
        listed = app_id and (await ask(action="builds", appId=app_id, tag=tag, team=team))["builds"]
        if not listed:
            raise UsageError(
                f"--app: you have no {name}. See `call appium_artifacts action=builds`."
            )
        if len({each.get("team") for each in listed}) > 1:
            raise UsageError(f"--app: {name} names builds of several teams. Pass --team.")
        for platform, newest in {each["platform"]: each for each in reversed(listed)}.items():
            if platform in builds:
                raise UsageError(_ONE_EACH)
            file = await ask(action="get", artifactId=newest["artifactId"])
            facts = file["sha256"], app_id, newest["version"], file["artifactId"]
            builds[platform] = Build(Path(file["name"]), *facts)


def apps_under_test(flows: Sequence[Flow], env: Mapping[str, str]) -> list[str]:
    """Those that their headers name, as far as that can be told without playing them."""
    named = (_filled(step.app_id, flow, env) for flow in flows for step in flow.every_step())
    return [each for each in dict.fromkeys(named) if APP_ID.fullmatch(each)]


def why_not_for(build: Build, flow: Flow, env: Mapping[str, str]) -> str | None:
    """Before it is played, since it would then act in an app that nobody meant to test."""
    if build.app_id is None:
        return f"Neither {build.file.name} nor the phone tells which app it is. Check the file."
    written = (
        each for step in flow.every_step() for each in (step.app_id, step.options.get("appId"))
    )
    named = {_filled(each, flow, env) for each in written if each}
    if not named or build.app_id in named or any("${" in each for each in named):
        return None
    return _other_app(build, named)


def why_not_tested(
    build: Build, flow: Flow, env: Mapping[str, str], launched: Collection[str]
) -> str | None:
    """Afterwards. A flow that names no app has played on the build, which the create launched."""
    apps = {*launched, *(_filled(step.app_id, flow, env) for step in flow.own_steps)} - {""}
    return _other_app(build, apps) if apps and build.app_id not in apps else None


def _other_app(build: Build, apps: Collection[str]) -> str:
    return (
        f"The flow is for {', '.join(sorted(apps))}, and {build.file.name} is {build.app_id}. "
        "Change its appId, or give the build that it tests."
    )


def _filled(written: object, flow: Flow, env: Mapping[str, str]) -> str:
    """Only plain variables are filled in. The flow's own come first, as when it is played."""
    text = str(written or "")
    for values in (flow.env, env):
        for found in list(EXPRESSION.finditer(text)):
            text = text.replace(found[0], values.get(found[2].strip(), found[0]))
    return text
