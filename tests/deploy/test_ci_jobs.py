"""The jobs' own shell lines, with an issuer on loopback in place of the CI system."""

import asyncio
import os
import sys
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from tests.auth.issuer import running_issuer
from tests.flows.conftest import SIGN_IN, write
from tests.standins.apps import app_file
from tests.support import programs
from tests.support.lab import running_lab

pytestmark = pytest.mark.real

AUDIENCE = "https://phones.example.com"
JOB = {"aud": AUDIENCE, "scope": None, "repository": "my-org/app"}


def read(name):
    return yaml.safe_load((programs.ROOT / "deploy" / "ci" / name).read_text())


@pytest.fixture
async def issuer():
    async with running_issuer() as issuer:
        yield issuer


@pytest.fixture
async def lab(tmp_path, issuer):
    rules = {"require": {"repository": "my-org/*"}, "grant": {"scopes": ["appium:use"]}}
    entry = issuer.entry(audience=AUDIENCE, kind="service", **rules)
    async with running_lab(tmp_path, auth={"api_keys": [], "oauth": [entry]}) as lab:
        yield lab
        assert "Welcome, ci-bot" in Path("report/index.html").read_text()
        assert 'failures="0" errors="0"' in Path("report/junit.xml").read_text()
        assert not lab.appium.sessions


async def run(lab, script, variables):
    Path(variables["APP"]).write_bytes(app_file("android", "com.example.demo")[1])
    write("flows/sign-in.yaml", SIGN_IN)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, **variables, "APPIUM_MCP_URL": lab.url, "PATH": path}
    shell = await asyncio.create_subprocess_exec(
        programs.program("bash"), "-eo", "pipefail", "-c", script, env=environment
    )
    assert await shell.wait() == 0


async def test_github(lab, issuer):
    programs.program("curl"), programs.program("jq")
    job = read("github.yml")["jobs"]["phone"]
    issuer.answers["/token"] = lambda: web.json_response({"value": issuer.token(**JOB)})
    given = {
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{issuer.url}/token?api-version=2.0",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "of-this-run",
        "GITHUB_RUN_ID": "7",
    }
    assert job["env"]["AUDIENCE"] == AUDIENCE
    (step,) = (each for each in job["steps"] if each.get("name") == "Run the flows")
    await run(lab, step["run"], job["env"] | step["env"] | given)


async def test_gitlab(lab, issuer):
    job = read("gitlab.yml")["phone"]
    tokens = {name: issuer.token(**JOB | asked) for name, asked in job["id_tokens"].items()}
    await run(lab, "\n".join(job["script"]), job["variables"] | tokens | {"CI_JOB_ID": "7"})
