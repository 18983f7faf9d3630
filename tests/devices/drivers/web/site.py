"""Pages made with real UI kits from npm, served on loopback."""

import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.lab import until
from tests.support.programs import node_package

KITS = Path(__file__).with_name("kits")
NAMES = ("ionic", "framework7", "material", "onsen", "react_native")


@asynccontextmanager
async def kit_site(folder):
    """Its URL, under which each kit's page is `/NAME.html`."""
    modules = node_package("esbuild").parent
    subprocess.run(
        [
            next(modules.glob("@esbuild/*/bin/esbuild")),
            *KITS.glob("*.jsx"),
            *("--bundle", "--minify", "--log-level=error", f"--outdir={folder}"),
        ],
        env={**os.environ, "NODE_PATH": str(modules)},
        check=True,
    )
    app = web.Application()
    app.router.add_static("/node_modules", modules.resolve())
    app.router.add_static("/bundles", folder)
    app.router.add_static("/", KITS)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("")).rstrip("/")


async def open_kit(page, site, name):
    await page.open(f"{site}/{name}.html")
    await until(lambda: page.evaluate("ready()"))
    await page.caller.call("appium_wait")
