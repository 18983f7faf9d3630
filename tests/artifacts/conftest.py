import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer

from appium_mcp.artifacts.builds import Builds
from appium_mcp.artifacts.files import ArtifactFiles
from appium_mcp.artifacts.ledger import ArtifactLimits
from appium_mcp.artifacts.service import Artifacts
from appium_mcp.doors.artifact_links import link_routes
from appium_mcp.links import Links
from appium_mcp_auth import AuthConfig
from appium_mcp_auth.authenticator import Authenticator
from appium_mcp_base.identity import Identity
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_store import Store, open_store

LIMITS = ArtifactLimits(max_bytes=100_000, quota_bytes=250_000, ttl_seconds=86_400)


def maker(caller="first"):
    """With an OAuth token, so that no key need exist."""
    return Identity(caller, caller, "user", "oauth", frozenset(), frozenset())


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@dataclass
class Site:
    artifacts: Artifacts
    links: Links
    store: Store
    folder: Path
    clock: Clock
    http: ClientSession

    async def put(self, data, owner="first", name="app.apk"):
        link = await self.artifacts.upload_link(maker(owner), name, owner)
        async with self.http.put(link.url, data=data) as response:
            return response.status, await response.json()

    async def is_empty(self):
        kept = [await self.store.scan(folder) for folder in ("artifacts/", "artifact-totals/")]
        return kept == [{}, {}] and not list(self.folder.glob("*"))


@pytest.fixture
async def site(tmp_path):
    clock, folder = Clock(), tmp_path / "artifacts"
    store = await open_store(tmp_path, clock=clock)
    links = Links(store, clock, Authenticator(AuthConfig(), store, clock).still_works, None)
    prefixes = ["https://builds.example.com/mobile"]
    files = ArtifactFiles(store, folder, LIMITS, clock, Replica(store, None))
    artifacts = Artifacts(files, links, lambda: str(server.make_url("")), prefixes)
    app = web.Application()
    app.add_routes(link_routes(links, Builds(artifacts)))
    async with TestServer(app) as server, ClientSession() as http:
        yield Site(artifacts, links, store, folder, clock, http)
    await store.close()
