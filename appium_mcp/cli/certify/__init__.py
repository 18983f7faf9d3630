"""`certify`: tries every tool on one device, through the running server."""

import json
import signal
from collections import Counter
from pathlib import Path
from typing import Literal

from appium_mcp.cli.calls import reporting_errors
from appium_mcp.cli.certify.certification import Certification
from appium_mcp.cli.certify.phone import Finding, Verdict
from appium_mcp.client.connection import McpClient
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import note, print_table
from appium_mcp.version import VERSION
from appium_mcp_base.environment import read_environment


def certify(
    device: str | None = None,
    /,
    *,
    platform: Literal["android", "ios"] | None = None,
    record: Path | None = None,
    url: str | None = None,
) -> None:
    """Try every tool on a device's Settings app, and print what works.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN. It changes nothing that it cannot put back. Exits
    with 0, with 1 if anything fails, or with 2 if the command line is wrong.

    Example: `appium-mcp-auth certify pixel-8-04f2 --record certify.json`

    Parameters
    ----------
    device
        A name, udid or tag. By default, the first free phone.
    platform
        Take a phone of this platform.
    record
        Write the exchanges with Appium to this file, with serials and text masked.
    url
        The server's URL, in place of APPIUM_MCP_URL.
    """
    # A CI job that is stopped gets the same tidying as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reporting_errors(as_json=False):
        if record and (record.is_dir() or not record.parent.is_dir()):
            raise UsageError(f"--record: {record} is not a file in a folder that exists.")
        connection = McpClient(read_environment(), url, keep_exchanges=record is not None)
        certification = Certification(connection, note)
        try:
            certification.run(device, platform)
        finally:
            if certification.findings:
                _print(certification.findings)
                if record:
                    _write_record(record, certification)
    if any(finding.verdict is Verdict.FAILS for finding in certification.findings):
        raise SystemExit(1)


def _print(findings: list[Finding]) -> None:
    rows = ((each.name, each.verdict.value, each.detail) for each in findings)
    print_table(("tool", "result", "detail"), rows)
    counts = Counter(finding.verdict for finding in findings)
    print("\n" + ", ".join(f"{verdict.value}: {counts[verdict]}" for verdict in Verdict))


def _write_record(path: Path, certification: Certification) -> None:
    """The table's details stay out, since they quote the screen."""
    steps = [
        {"step": each.name, "result": each.verdict.value, "exchanges": each.exchanges}
        for each in certification.findings
    ]
    content = {"version": VERSION, "platform": certification.platform, "steps": steps}
    try:
        path.write_text(json.dumps(content, indent=1) + "\n")
    except OSError as error:
        raise CallFailed("not_saved", f"{path} cannot be written: {error.strerror}.") from None
    note(f"Saved {path}. Look through it before you share it.")
