"""A flow's JavaScript, in a process of its own, which is what makes its limits firm."""

import asyncio
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE

from appium_mcp.flows.flow import check_failed
from appium_mcp_base.extras import missing_extra

SCRIPT_SECONDS = 60
_MAX_ANSWER_BYTES = 2**24


def not_installed() -> str:
    return f"It has JavaScript, which needs {missing_extra('js')}"


def is_installed() -> bool:
    return all(map(find_spec, ("quickjs", "faker", "requests")))


@dataclass(frozen=True)
class Evaluated:
    value: str
    logged: list[str]
    copied: str | None


class JavaScript:
    """Started by the first script. `output` lasts until it is closed."""

    def __init__(self, seconds: float = SCRIPT_SECONDS) -> None:
        self._seconds = seconds
        self._process: asyncio.subprocess.Process | None = None

    @property
    def has_started(self) -> bool:
        return self._process is not None

    async def evaluate(
        self,
        code: str,
        env: Mapping[str, str],
        facts: Mapping[str, str | None],
        folder: Path | None = None,
    ) -> Evaluated:
        """`facts` become fields of `maestro`. Files are sought in `folder`. Raises CallError."""
        process = self._process = self._process or await self._start()
        assert process.stdin and process.stdout
        line = b""
        asked = {"code": code, "env": env, "facts": facts, "directory": folder and str(folder)}
        with suppress(ConnectionError, ValueError):
            process.stdin.write(json.dumps(asked).encode())
            process.stdin.write(b"\n")
            line = await process.stdout.readline()
        if not line:
            await self.close()
            raise check_failed(
                f"The script was stopped: it ran for over {self._seconds:g} s, or grew too large."
            )
        answer = json.loads(line)
        if "error" in answer:
            raise check_failed(f"The script failed: {answer['error']}")
        copied = answer["copied"]
        return Evaluated(answer["value"], answer["logged"], None if copied is None else str(copied))

    async def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _start(self) -> asyncio.subprocess.Process:
        if not is_installed():
            raise check_failed(not_installed())
        worker = Path(__file__).with_name("javascript_worker.py")
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", worker, str(self._seconds)),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=_MAX_ANSWER_BYTES,
            env={k: v for k, v in os.environ.items() if not k.startswith("APPIUM_MCP_")},
        )
