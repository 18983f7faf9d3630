"""Running the programs of the Android SDK and of Xcode."""

import asyncio
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from appium_mcp_base.waiting import within

TIMEOUT_SECONDS = 15
MAX_OUTPUT_BYTES = 8 * 2**20

_PASSED_ON = frozenset(
    {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "DISPLAY"}
    | {"JAVA_HOME", "DEVELOPER_DIR", "USBMUXD_SOCKET_ADDRESS", "NODE_EXTRA_CA_CERTS"}
    | {"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"}
)
_PASSED_ON_PREFIXES = ("ANDROID_", "ADB_", "LC_", "XDG_")


class ProgramFailed(Exception):
    """The message names the program and the cause."""


def toolchain_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """What device tools need and no more, since any other variable may hold a secret."""
    return {
        name: value
        for name, value in environment.items()
        if name in _PASSED_ON or name.startswith(_PASSED_ON_PREFIXES)
    }


async def run_to_end(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    timeout: float,
    stdout: IO[bytes],
    stderr: IO[bytes],
) -> int:
    """Its status. Raises TimeoutError, and OSError if it cannot be run.

    It writes to files, since a daemon that it leaves behind, as adb does, would hold a pipe open.
    """
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        env=environment,
        start_new_session=True,
    )
    try:
        return await within(process.wait(), timeout)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                if os.name == "posix":
                    os.killpg(process.pid, signal.SIGKILL)
                else:
                    process.kill()
            await process.wait()


async def output_of(
    program: Path, *arguments: str, environment: Mapping[str, str], timeout: float = TIMEOUT_SECONDS
) -> str:
    said = f"`{' '.join((program.name, *arguments[:3]))}`"
    passed_on = toolchain_environment(environment)
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            status = await run_to_end((program, *arguments), passed_on, timeout, stdout, stderr)
        except TimeoutError:
            raise ProgramFailed(f"{said} gave no answer in {timeout:g} s") from None
        except OSError as error:
            raise ProgramFailed(f"{program} cannot be run ({error.strerror})") from None
        stream = stderr if status else stdout
        stream.seek(0)
        output = stream.read(MAX_OUTPUT_BYTES + 1)
    if len(output) > MAX_OUTPUT_BYTES:
        raise ProgramFailed(f"{said} printed more than {MAX_OUTPUT_BYTES >> 20} MB")
    text = output.decode(errors="replace")
    if status:
        raise ProgramFailed(f"{said} exited with status {status}: {' '.join(text.split())[-300:]}")
    return text
