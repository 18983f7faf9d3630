"""A lab, as a Python program reaches it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self

from appium_mcp.client.connection import McpClient, Reply
from appium_mcp.client.errors import CallFailed
from appium_mcp.client.phone import Phone
from appium_mcp_base.environment import read_environment

_NOT_A_PATH = re.compile(r"[A-Za-z][\w+.-]+:")


class Lab:
    """By default, the one that APPIUM_MCP_URL and APPIUM_MCP_TOKEN name, or `./.env` does.

    Without a token, it uses the sign-in from `appium-mcp-auth login`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        given = {"APPIUM_MCP_TOKEN": token.strip()} if token else {}
        self._client = McpClient(read_environment() | given, url)
        self._uploaded: dict[tuple[Path, int], str] = {}

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        """Any tool, with its own arguments. Raises CallFailed."""
        return self._client.call_within_rate(tool, arguments)

    @contextmanager
    def for_job(self) -> Iterator[Self]:
        """Where the token is a CI job's, which may last only minutes, the block has one that
        outlasts it. That one is revoked when the block ends."""
        self._client.exchange_job_token()
        try:
            yield self
        finally:
            self._client.end_job_token()

    def upload(self, path: str | Path) -> str:
        """The artifact's id. A file that has not changed is sent once."""
        from appium_mcp.client.uploads import upload_file

        file = Path(path).expanduser().absolute()
        version = file, file.stat().st_mtime_ns if file.exists() else 0
        if version not in self._uploaded:
            self._uploaded[version] = upload_file(self._client, file, file.name)["artifactId"]
        return self._uploaded[version]

    @contextmanager
    def device(
        self,
        device: str | None = None,
        *,
        platform: Literal["android", "ios", "general"] | None = None,
        app: str | Path | None = None,
        label: str | None = None,
        capabilities: Mapping[str, Any] | None = None,
        wait_seconds: float = 300,
    ) -> Iterator[Phone]:
        """Queues for a device, and gives it back when the block ends.

        `device` is a name, a udid or a tag. `app` is a file, an artifact id or an allowed URL.
        """
        if isinstance(app, Path) or (app and not _NOT_A_PATH.match(app)):
            app = self.upload(app)
        created = self.call(
            "appium_session_management",
            action="create",
            device=device,
            platform=platform,
            app=app,
            label=label,
            capabilities=dict(capabilities or {}),
            waitSeconds=wait_seconds,
        ).data
        phone = Phone(self._client, created["sessionId"], created["device"], created["platform"])
        try:
            yield phone
        except BaseException:
            with suppress(CallFailed):  # The block's own failure is the one to tell.
                phone.give_back()
            raise
        phone.give_back()
