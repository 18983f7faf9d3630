"""What each of a run's records says of each flow."""

import re
from pathlib import Path

from lxml import etree, html

from tests.rules.history.reading import details, rows

REPORTS = ("--junit=out/junit.xml", "--report=out")
QUICK = "- launchApp\n- assertVisible: Sign in"
ENDLESS = "- launchApp\n- extendedWaitUntil: {visible: Never, timeout: 100000}"
_JUNIT_ELEMENTS = {"failure": "failed", "error": "not run", "skipped": "skipped"}


def agreed(ran):
    """By flow and phone, once the console, the JUnit and the report are seen to say the same."""
    lines = re.findall(r"^\[ *\d+/\d+\] (not run|\w+) +(\S+) on (\S+) \(", ran.out, re.MULTILINE)
    console = {(flow, phone): verdict for verdict, flow, phone in lines}
    junit = {
        (case.get("name"), case.xpath("string(.//property[@name='device']/@value)")): next(
            (verdict for name, verdict in _JUNIT_ELEMENTS.items() if case.find(name) is not None),
            "passed",
        )
        for case in etree.parse("out/junit.xml").iter("testcase")
    }
    page = {
        tuple(each.xpath("string(h2)").split(" on ")): each.xpath("string(span)")[1:]
        for each in html.fromstring(Path("out/index.html").read_bytes()).xpath(
            "//main/details/summary"
        )
    }
    assert console == junit == page and len(lines) == len(console), ran
    return console


async def history(caller):
    """For each session, oldest first: its phone, its outcome, and the last word on each flow."""
    told = []
    for row in reversed(await rows(caller)):
        steps = (await details(caller, id=row["id"], limit=200))["steps"]
        flows = {step["test"]: step["result"] for step in steps if "test" in step}
        told.append((row["device"], row["outcome"], flows))
    return told


async def in_the_lab(lab, ran):
    """As `agreed` gives them."""
    url = re.search(r"The run is at (\S+)", ran.out)[1]
    tests = (await lab.caller("bot").call("appium_history", runId=url)).data["tests"]
    return {(each["test"], each["device"]): each["verdict"] for each in tests}
