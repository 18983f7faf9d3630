"""A run as one HTML page, with its pictures and styles inside it and no script."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files

from lxml import etree

from appium_mcp.cli.run.markup import Tag, tag
from appium_mcp.cli.run.results import VERDICTS, Attempt, Case, RunResults, duration
from appium_mcp.flows.outcomes import StepFailed, StepResult
from appium_mcp_base.result import Image

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MARKS = {"passed": "✓", "flaky": "↻", "failed": "✕", "warned": "!"}
_ENDINGS = {"lost": "the phone dropped out"}
_MOST_STEPS = 500
_MOST_PICTURES = 20


def report_html(results: RunResults) -> bytes:
    numbered = list(enumerate(results.cases, 1))
    worst_first = sorted(numbered, key=lambda each: VERDICTS.index(each[1].verdict))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Flows: {results.summary}"),
        tag("style", (files(__package__) / "report.css").read_text("utf-8")),
    )
    main = tag(
        "main",
        _heading(results),
        tag("div", _grid(results, numbered), class_="card grid"),
        *(_case(number, case) for number, case in worst_first),
    )
    page = tag("html", head, tag("body", main), lang="en")
    return etree.tostring(page, method="html", encoding="utf-8", doctype="<!doctype html>")


def _heading(results: RunResults) -> Tag:
    began, counts = datetime.fromtimestamp(results.started_at, UTC), results.counts
    phones = len({attempt.device for case in results.cases for attempt in case.attempts})
    flows = len({case.flow.file for case in results.cases if case.flow.file})
    facts = f"{_several(flows, 'flow')} on {_several(phones, 'phone')} · {began:%Y-%m-%d %H:%M} UTC"
    totals = (_badge(each, f"{counts[each]} {each}") for each in VERDICTS if counts[each])
    builds = (tag("p", _muted(f"Build {each}"), class_="build") for each in results.builds)
    return tag(
        "header",
        tag(
            "div",
            tag("h1", "Flow report"),
            _muted(f"{facts} · {duration(results.seconds)}"),
            *builds,
        ),
        tag("div", *totals, class_="totals"),
    )


def _grid(results: RunResults, numbered: list[tuple[int, Case]]) -> Tag:
    rows: dict[str, list[Tag]] = {}
    lanes = results.lanes
    for number, case in numbered:
        flow = case.flow
        if flow.file not in rows:
            heading = tag("th", flow.name, _muted(flow.file), scope="row")
            rows[flow.file] = [heading, *(tag("td") for _ in lanes)]
        where = "" if case.device == case.lane else f" · {case.device}"
        time = _muted(duration(case.seconds) + where) if case.attempts else None
        link = tag("a", _badge(case.verdict), time, href=f"#case-{number}")
        rows[flow.file][1 + lanes.index(case.lane)].append(link)
    headings = (tag("th", name, scope="col") for name in ("Flow", *lanes))
    body = tag("tbody", *(tag("tr", *row) for row in rows.values()))
    return tag("table", tag("thead", tag("tr", *headings)), body)


def _case(number: int, case: Case) -> Tag:
    title = tag("h2", case.flow.name, _muted(f" on {case.device}"))
    summary = tag("summary", _badge(case.verdict), title, _muted(duration(case.seconds)))
    is_left_out = case.verdict in ("not run", "skipped")
    why = tag("p", case.why_not_run, class_="why") if is_left_out else None
    attempts = (_attempt(case, place, each) for place, each in enumerate(case.attempts, 1))
    # A link to something inside a closed `details` opens it.
    body = tag("div", why, *attempts, id=f"case-{number}", class_="attempts")
    return tag(
        "details", summary, body, class_="card", open="" if case.verdict == "failed" else None
    )


def _attempt(case: Case, place: int, attempt: Attempt) -> Tag:
    ending, evidence = _ENDINGS.get(attempt.ending, attempt.ending), attempt.evidence
    failure, steps = attempt.result.failure, attempt.result.steps
    left_out = max(len(steps) - _MOST_STEPS, 0)
    texts = (
        ("Snapshot of the screen", evidence.snapshot),
        ("End of the device's log", evidence.log),
    )
    taken = [_figure(name, image) for name, image in attempt.pictures[-_MOST_PICTURES:]]
    story = tag(
        "div",
        *(_failure(failure, evidence.crashes) if failure else ()),
        _muted(f"The first {left_out:,} steps are left out.") if left_out else None,
        tag("ol", *(_step(each, failure) for each in steps[left_out:]), class_="steps"),
        *(tag("details", tag("summary", name), tag("pre", text)) for name, text in texts if text),
        tag("div", *taken, class_="pictures") if taken else None,
    )
    heading = tag("h3", f"Attempt {place} on {attempt.device}: {ending}")
    picture = _figure("At the failure", evidence.picture) if evidence.picture else None
    return tag("section", heading if len(case.attempts) > 1 else None, story, picture)


def _failure(failure: StepFailed, crashes: list[str]) -> Iterator[Tag]:
    step, labels = failure.result.step, failure.error.details.get("nearest") or ()
    nearest = tag("p", "Nearest labels", *(tag("code", each) for each in labels), class_="nearest")
    message = failure.error.message
    yield tag(
        "div",
        tag("p", tag("strong", step.title), _muted(step.where), class_="step"),
        tag("p", message.partition(" The nearest labels are ")[0] if labels else message),
        nearest if labels else None,
        *(tag("p", tag("strong", crash)) for crash in crashes),
        class_="failure",
    )


def _step(result: StepResult, failure: StepFailed | None) -> Tag:
    is_told_above = failure is not None and failure.result is result
    return tag(
        "li",
        tag("span", _MARKS.get(result.status, "\u2013"), role="img", aria_label=result.status),
        tag("code", result.step.title, title=result.step.where),
        _muted("skipped" if result.status == "skipped" else duration(result.seconds)),
        tag("p", result.message) if result.message and not is_told_above else None,
        class_=result.status,
        style=f"--depth: {result.depth}",
    )


def _figure(caption: str, image: Image) -> Tag:
    picture = tag("img", src=f"data:{image.mime_type};base64,{image.base64}", alt=caption)
    return tag("figure", picture, tag("figcaption", caption))


def _badge(verdict: str, text: str | None = None) -> Tag:
    mark = tag("span", _MARKS.get(verdict, "\u2013"), aria_hidden="true")
    return tag("span", mark, text or verdict, class_=f"badge {verdict.replace(' ', '-')}")


def _muted(text: str) -> Tag:
    return tag("small", text)


def _several(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
