"""`certify`'s steps, run beside a server in the test's own process."""

import asyncio

from appium_mcp.cli.certify import PATIENCE_SECONDS, STEPS, Certification
from appium_mcp.cli.certify.phone import Verdict
from appium_mcp.client.connection import McpClient
from tests.support.lab import token


async def certify(lab, device=None, platform=None, *, only=None, patience=PATIENCE_SECONDS):
    """The findings by name. `only` has the names of the steps to run."""
    steps = [step for step in STEPS if only is None or step.name in only]
    assert only is None or len(steps) == len(only), "No step has that name."
    connection = McpClient({"APPIUM_MCP_TOKEN": token("first")}, lab.url)

    def run():
        certification = Certification(connection, patience)
        certification.run(device, platform, steps)
        return {finding.name: finding for finding in certification.findings}

    return await asyncio.to_thread(run)


def with_verdict(findings, verdict=Verdict.FAILS):
    return {name: each.detail for name, each in findings.items() if each.verdict is verdict}
