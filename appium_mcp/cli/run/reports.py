"""A run as JUnit XML, and as an HTML page."""

import base64
from datetime import UTC, datetime
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from appium_mcp.cli.run.results import VERDICTS, Case, RunResults, describe, duration
from appium_mcp.client.terminal import inert
from appium_mcp_devices.commands.pictures import thumbnail

MAX_PICTURE_SIDE, MAX_PICTURE_BYTES = 960, 48 * 1024


def junit_xml(results: RunResults) -> bytes:
    """A suite for each lane, and Surefire's elements for attempts that failed."""
    began = datetime.fromtimestamp(results.started_at, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    suites = []
    for lane in results.lanes:
        cases = [case for case in results.cases if case.lane == lane]
        totals = _totals(cases, sum(case.seconds for case in cases))
        suites.append(tag("testsuite", *map(_case, cases), name=lane, timestamp=began, **totals))
    root = tag("testsuites", *suites, name="flows", **_totals(results.cases, results.seconds))
    indent(root)
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True))


def _totals(cases: list[Case], seconds: float) -> dict[str, Any]:
    verdicts = [case.verdict for case in cases]
    counts = {"failures": verdicts.count("failed"), "errors": verdicts.count("not run")}
    return {
        "tests": len(cases),
        **counts,
        "skipped": verdicts.count("skipped"),
        "time": f"{seconds:.3f}",
    }


def _case(case: Case) -> Element:
    build = case.attempts[-1].build if case.attempts else None
    tested = {f"build.{name}": fact for name, fact in build.facts.items()} if build else {}
    facts = {**case.flow.properties, **tested, "device": case.device, "verdict": case.verdict}
    parts = [tag("properties", *(tag("property", name=k, value=v) for k, v in facts.items()))]
    if case.verdict == "not run":
        parts.append(tag("error", message=case.why_not_run, type="not_run"))
    elif case.verdict == "skipped":
        parts.append(tag("skipped", message=case.why_not_run))
    for number, (attempt, failure) in enumerate(reversed(case.failures)):
        told = "\n".join([describe(failure), *attempt.evidence.crashes])
        about = {"message": describe(failure).replace("\n", ". ", 1), "type": failure.error.code}
        if case.verdict == "failed" and not number:
            parts.append(tag("failure", text=f"{told}\n\n{attempt.evidence.snapshot}", **about))
        else:
            kind = "flakyFailure" if case.verdict == "flaky" else "rerunFailure"
            parts.append(tag(kind, tag("stackTrace", text=told), **about))
    steps = case.attempts[-1].result.steps if case.attempts else []
    lines = (f"{each.status:<8}{'  ' * each.depth}{each.step.title}" for each in steps)
    parts.append(tag("system-out", text="\n".join([*lines, *case.warnings])))
    names = {"name": case.flow.name, "classname": case.lane, "file": case.flow.file}
    return tag("testcase", *parts, **names, time=f"{case.seconds:.3f}")


def tag(name: str, /, *children: Element, text: str = "", **attributes: object) -> Element:
    """An app's text can only ever be text in it."""
    element = Element(name, {key: inert(str(value)) for key, value in attributes.items()})
    element.text = inert(text)
    element.extend(children)
    return element


def report_html(results: RunResults) -> bytes:
    """One page, with its pictures and styles inside it and no script."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Slow to import.

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "as_small_jpeg": cache(_as_small_jpeg)}
    numbered = list(enumerate(results.cases, 1))
    by_flow: dict[str, list[tuple[int, Case]]] = {}
    for number, case in numbered:
        by_flow.setdefault(case.flow.file, []).append((number, case))
    page = environment.get_template("report.html.jinja").render(
        results=results,
        verdicts=VERDICTS,
        began=datetime.fromtimestamp(results.started_at, UTC),
        phones={attempt.device for case in results.cases for attempt in case.attempts},
        by_flow=by_flow,
        worst_first=sorted(numbered, key=lambda each: VERDICTS.index(each[1].verdict)),
    )
    return page.encode()


def _as_small_jpeg(encoded: str) -> str:
    return base64.b64encode(thumbnail(encoded, MAX_PICTURE_SIDE, MAX_PICTURE_BYTES)).decode()


def _printable(value: object) -> object:
    """Escaping leaves control characters as they are. What a macro made is clean already."""
    return value if hasattr(value, "__html__") else inert(str(value))
