"""A run as one HTML page, with its pictures and styles inside it and no script."""

from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from appium_mcp.cli.run.results import VERDICTS, Case, RunResults, duration
from appium_mcp.client.terminal import inert


def report_html(results: RunResults) -> bytes:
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
    page = environment.get_template("report.html.jinja").render(
        results=results,
        verdicts=VERDICTS,
        began=datetime.fromtimestamp(results.started_at, UTC),
        phones={attempt.device for case in results.cases for attempt in case.attempts},
        by_flow=by_flow,
        worst_first=sorted(numbered, key=lambda each: VERDICTS.index(each[1].verdict)),
    )
    return page.encode()


def _printable(value: object) -> object:
    """Escaping leaves control characters as they are. What a macro made is clean already."""
    return value if hasattr(value, "__html__") else inert(str(value))
