"""A search of the history as a CSV file, which becomes the caller's artifact."""

import asyncio
import csv
import io
import re
from typing import Any

from appium_mcp.rules.history import Query
from appium_mcp.toolkit import Context, Result
from appium_mcp.tools.device.replies import keep
from appium_mcp.tools.lab.history_steps import every_field

COLUMNS = (
    *("startedAt", "endedAt", "heldSeconds", "waitedSeconds", "callerName", "caller", "label"),
    *("device", "platform", "host", "outcome", "failed", "result", "ended"),
    *("steps", "failures", "refused", "sessionId", "id"),
)
ROWS_AT_ONCE = 500
MAX_PAGES = 200
# Where a spreadsheet may begin a cell: it also splits at semicolons and tabs in some locales.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


async def export_csv(context: Context, query: Query, cursor: str | None) -> Result:
    file, rows = io.StringIO(), 0
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for _ in range(MAX_PAGES):
        page = await context.services.history.search(query, cursor, ROWS_AT_ONCE)
        for entry in page.entries:
            fields = every_field(entry, context.services.clock())
            writer.writerow(_cell(fields[name]) for name in COLUMNS)
        rows += len(page.entries)
        if (cursor := page.next_cursor) is None:
            break
        await asyncio.sleep(0)  # SQLite answers without letting callers in.
    # Without the byte-order mark, Excel does not take it for UTF-8.
    artifact_id, url = await keep(context, "history.csv", file.getvalue().encode("utf-8-sig"))
    reply: dict[str, Any] = {"rows": rows, "artifactId": artifact_id, "downloadUrl": url}
    return Result.of(reply | ({"nextCursor": cursor} if cursor else {}))


def _cell(value: object) -> object:
    """An apostrophe makes a spreadsheet show what follows as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
