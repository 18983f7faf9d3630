"""Artifacts' files in an S3-compatible store, so that replicas need no shared disk."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import structlog
from obstore.exceptions import BaseError
from obstore.store import S3Store

from appium_mcp.artifacts.ledger import not_found
from appium_mcp_base.errors import CallError, ErrorCode

_CHUNK_BYTES = 2**20
_PARTS_AT_ONCE = 2

log = structlog.get_logger()


class Bucket:
    def __init__(self, url: str, environment: Mapping[str, str]) -> None:
        """It reads the usual AWS_ variables, which may have come from `.env`."""
        names = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION", "ENDPOINT_URL")
        given: Any = {
            f"aws_{name.lower()}": environment[f"AWS_{name}"]
            for name in names
            if f"AWS_{name}" in environment
        }
        is_plain = environment.get("AWS_ENDPOINT_URL", "").startswith("http://")
        self._store = S3Store.from_url(
            url,
            config=given,
            # The default limit is on a whole request, and a download may be slow and large.
            client_options={"allow_http": is_plain, "timeout": "2h", "connect_timeout": "5s"},
            retry_config={"max_retries": 2},
        )

    async def keep(self, file: Path) -> None:
        with _told():
            await self._store.put_async(file.name, file, max_concurrency=_PARTS_AT_ONCE)

    async def open(self, name: str) -> AsyncIterator[bytes]:
        with _told():
            stream = (await self._store.get_async(name)).stream(_CHUNK_BYTES)

        async def chunks() -> AsyncIterator[bytes]:
            with _told():
                async for chunk in stream:
                    yield bytes(chunk)

        return chunks()

    async def remove(self, name: str) -> None:
        with _told(), suppress(FileNotFoundError):
            await self._store.delete_async(name)


@contextmanager
def _told() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise not_found() from None
    except (BaseError, OSError) as error:
        log.error("the artifact store failed", cause=str(error).partition("\n")[0][:300])
        raise CallError(
            ErrorCode.UNAVAILABLE,
            "The server's artifact store failed.",
            next_step="Try again, or tell the operator.",
            retryable=True,
        ) from None
