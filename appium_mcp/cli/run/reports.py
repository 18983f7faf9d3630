"""A run as JUnit XML, and as an HTML page."""

import base64
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree.ElementTree import Element, indent, tostring

from appium_mcp.cli.run.results import VERDICTS, Attempt, Case, RunResults, describe, duration
from appium_mcp.cli.run.tracing import MAX_STEPS, bundle_of
from appium_mcp.client.terminal import inert
from appium_mcp.doors.web.inlining import inlined_script, inlined_styles
from appium_mcp.evidence import Bundle, Trace
from appium_mcp.flows.flow import StepResult


def junit_xml(results: RunResults, page: Path | None = None) -> bytes:
    """A suite for each lane, and Surefire's elements for attempts that failed."""
    began = datetime.fromtimestamp(results.started_at, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    suites = []
    for lane in results.lanes:
        numbered = [each for each in enumerate(results.cases, 1) if each[1].lane == lane]
        cases = [case for _, case in numbered]
        totals = _totals(cases, sum(case.seconds for case in cases))
        elements = (_case(case, _links(case, n, results.url, page)) for n, case in numbered)
        suites.append(tag("testsuite", *elements, name=lane, timestamp=began, **totals))
    root = tag("testsuites", *suites, name="flows", **_totals(results.cases, results.seconds))
    indent(root)
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True))


def _links(case: Case, number: int, run_url: str | None, page: Path | None) -> dict[str, str]:
    """To its evidence, in the lab and in the report."""
    query = urlencode({"test": case.flow.name, "device": case.lane})
    links = {"trace": run_url and f"{run_url}?{query}", "report": page and f"{page}#case-{number}"}
    return {name: link for name, link in links.items() if link and case.attempts}


def _totals(cases: list[Case], seconds: float) -> dict[str, Any]:
    verdicts = [case.verdict for case in cases]
    counts = {"failures": verdicts.count("failed"), "errors": verdicts.count("not run")}
    return {
        "tests": len(cases),
        **counts,
        "skipped": verdicts.count("skipped"),
        "time": f"{seconds:.3f}",
    }


def _case(case: Case, links: dict[str, str]) -> Element:
    build = case.attempts[-1].build if case.attempts else None
    tested = {f"build.{name}": fact for name, fact in build.facts.items()} if build else {}
    facts = {**case.flow.properties, **tested, **links}
    facts |= {"device": case.device, "verdict": case.verdict}
    linked = [f"{name.capitalize()}: {link}" for name, link in links.items()]
    parts = [tag("properties", *(tag("property", name=k, value=v) for k, v in facts.items()))]
    if case.verdict == "not run":
        parts.append(tag("error", message=case.why_not_run, type="not_run"))
    elif case.verdict == "skipped":
        parts.append(tag("skipped", message=case.why_not_run))
    for number, (attempt, failure) in enumerate(reversed(case.failures)):
        told = "\n".join([describe(failure), *attempt.crashes, *linked])
        about = {"message": describe(failure).replace("\n", ". ", 1), "type": failure.error.code}
        if case.verdict == "failed" and not number:
            parts.append(tag("failure", text=f"{told}\n\n{attempt.snapshot}", **about))
        else:
            kind = "flakyFailure" if case.verdict == "flaky" else "rerunFailure"
            parts.append(tag(kind, tag("stackTrace", text=told), **about))
    steps = case.attempts[-1].result.steps if case.attempts else []
    # Jenkins and GitLab show a file that is named in this way.
    videos = [f"[[ATTACHMENT|{each.video}]]" for each in case.attempts if each.video]
    parts.append(tag("system-out", text="\n".join([*_lines(steps), *case.warnings, *videos])))
    names = {"name": case.flow.name, "classname": case.lane, "file": case.flow.file}
    return tag("testcase", *parts, **names, time=f"{case.seconds:.3f}")


def _lines(steps: Iterable[StepResult]) -> list[str]:
    return [f"{each.status:<8}{'  ' * each.depth}{each.step.title}" for each in steps]


def tag(name: str, /, *children: Element, text: str = "", **attributes: object) -> Element:
    """An app's text can only ever be text in it."""
    element = Element(name, {key: inert(str(value)) for key, value in attributes.items()})
    element.text = inert(text)
    element.extend(children)
    return element


@dataclass(frozen=True)
class _ShownAttempt:
    trace: Trace
    packed: str
    steps: str
    video: str
    new_pictures: dict[str, str]
    """Those that no attempt before it has put into the page."""


def _shown(folder: Path, in_page: set[str], case: Case, attempt: Attempt) -> _ShownAttempt:
    bundle = bundle_of(case, attempt)
    new = {name: _base64(each) for name, each in bundle.pictures.items() if name not in in_page}
    in_page.update(new)
    video = quote(Path(os.path.relpath(attempt.video, folder)).as_posix()) if attempt.video else ""
    steps = "\n".join(_lines(attempt.result.steps[-MAX_STEPS:]))
    return _ShownAttempt(bundle.trace, _base64(Bundle(bundle.trace).pack()), steps, video, new)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def report_html(results: RunResults, folder: Path) -> bytes:
    """One page, with the viewer and all that it shows inside it, but for videos."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Slow to import.

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = duration
    numbered = list(enumerate(results.cases, 1))
    by_flow: dict[str, list[tuple[int, Case]]] = {}
    for number, case in numbered:
        by_flow.setdefault(case.flow.file, []).append((number, case))
    script = inlined_script("report")
    page = environment.get_template("report.html.jinja").render(
        results=results,
        verdicts=VERDICTS,
        began=datetime.fromtimestamp(results.started_at, UTC),
        phones={attempt.device for case in results.cases for attempt in case.attempts},
        by_flow=by_flow,
        shown=partial(_shown, folder, set()),
        styles=inlined_styles("base", "controls", "trace"),
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
        worst_first=sorted(numbered, key=lambda each: VERDICTS.index(each[1].verdict)),
    )
    return page.encode()


def _printable(value: object) -> object:
    """Escaping leaves control characters as they are. What a macro made is clean already."""
    return value if hasattr(value, "__html__") else inert(str(value))
