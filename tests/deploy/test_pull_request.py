"""The example workflow's own shell lines."""

import asyncio
import os
import sys
from pathlib import Path

import pytest
import yaml
from lxml import html

from tests.flows.conftest import SIGN_IN, signed_in, write
from tests.standins.apps import apk_with_manifest
from tests.support.programs import ROOT, program

pytestmark = pytest.mark.real


async def test_it_uploads_runs_on_every_phone_and_links_the_results(lab):
    program("jq")
    job = yaml.safe_load((ROOT / "examples/pull-request.yml").read_text())["jobs"]["phones"]
    Path(job["env"]["APP"]).write_bytes(apk_with_manifest("com.example.demo")[1])
    write("flows/a <b> & c.yaml", SIGN_IN)
    given = {"TAG": "pr-41", "GITHUB_RUN_ID": "7", "GITHUB_STEP_SUMMARY": "summary.md"}
    given["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in (each for each in job["steps"] if "name" in each):
        environment = os.environ | job["env"] | signed_in(lab) | given
        shell = await asyncio.create_subprocess_exec("bash", "-ec", step["run"], env=environment)
        assert await shell.wait() == 0
    heading, _, table = Path("summary.md").read_text().partition("\n")
    assert heading.startswith(f"## [On phones: passed]({lab.origin}/#/runs/")
    rows = [[cell.text_content() for cell in row] for row in html.fromstring(table).iter("tr")]
    assert sorted(rows[1:]) == [["a <b> & c", f"android-{n}", "passed"] for n in (0, 1)]
    builds = await lab.caller("bot").call("appium_artifacts", action="builds", tag="pr-41")
    assert builds.data["total"] == 1
