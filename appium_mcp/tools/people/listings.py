"""What the tools for keys and callers share: their arguments, paging, and how a key is shown."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field

from appium_mcp.client.configurations import configurations
from appium_mcp.toolkit import Arguments, CallError, Context, Result
from appium_mcp.toolkit.fillers import EMPTY_IS_A_VALUE
from appium_mcp_auth.key_record import NewKey
from appium_mcp_auth.keys.last_use import read_last_use
from appium_mcp_auth.keys.saved import Key
from appium_mcp_auth.keys.store import KeyChangeRefused
from appium_mcp_base.errors import ErrorCode
from appium_mcp_base.paging import page

Label = Annotated[str, Field(min_length=1, max_length=200)]
Labels = Annotated[list[Label], Field(max_length=50)]
Scopes = Annotated[
    Labels | None, Field(description="Default: those for using devices"), EMPTY_IS_A_VALUE
]
"""An empty list asks for none, and so must not be taken for the default."""
Days = Annotated[float, Field(gt=0, le=36_500)]
PAGING = ("search", "limit", "offset")

Row = dict[str, Any]


async def key_rows(context: Context, keys: Iterable[Key]) -> list[dict[str, Any]]:
    """Those that work come first."""
    services = context.services
    last_use = await read_last_use(services.store)
    rows = []
    for key in keys:
        row = key.facts(services.clock(), last_use.get(key.record.id))
        row["madeByName"] = row["madeBy"] and await context.name_of(row["madeBy"])
        rows.append({field: value for field, value in row.items() if value is not None})
    return sorted(rows, key=lambda row: row["state"] != "active")


def new_key_reply(context: Context, key: NewKey) -> Result:
    services, record = context.services, key.record
    context.call.notes |= {"key": record.id, "keySubject": record.subject}
    url = services.public_url() + services.settings.endpoint
    return Result.of(
        {
            **record.model_dump(mode="json", exclude={"hash"}, exclude_none=True),
            "token": key.token,
            "note": "The key is shown only now.",
            "clients": configurations(url, key.token, services.auth.config.gateway_header),
        }
    )


@contextmanager
def refusals_as_errors() -> Iterator[None]:
    try:
        yield
    except KeyChangeRefused as refused:
        raise CallError(ErrorCode.INVALID_ARGUMENTS, str(refused)) from None


class Paged(Arguments):
    search: str | None = Field(None, max_length=200)
    limit: int = Field(100, ge=1, le=500)
    offset: int = Field(0, ge=0)


def page_of(name: str, rows: list[Row], args: Paged, searched: Sequence[str]) -> Row:
    if text := (args.search or "").strip().casefold():
        rows = [
            row for row in rows if any(text in (row.get(at) or "").casefold() for at in searched)
        ]
    shown, others = page(rows, args.offset, args.limit)
    return {name: shown, **others}
