"""Settings as variables: the process environment over `./.env`."""

import os
import re
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from appium_mcp_base.errors import ConfigError

MAX_FILE_BYTES = 8 * 1024 * 1024

# dotenv only logs a line that it cannot parse, and carries on without it.
_STATEMENT = re.compile(
    r"""^[ \t]*+(?:
        (?:\#.*)?$
        | (?:export[ \t]+)? [^=\#\s]+ [ \t]*=[ \t]*+
          (?: (?: '(?:\\.|[^'])*+' | "(?:\\.|[^"])*+" ) [ \t]*(?:\#.*)?$ | (?!['"]).* )
        | (?P<wrong>.+)
    )""",
    re.MULTILINE | re.VERBOSE,
)


def read_environment() -> dict[str, str]:
    """Values are stripped, and a blank one counts as not set."""
    layers = (_read_file(Path(".env").absolute()), os.environ)
    return {
        name: value.strip() for layer in layers for name, value in layer.items() if value.strip()
    }


def _read_file(path: Path) -> dict[str, str]:
    text = StringIO(_read_text(path), newline=None).read()
    wrong = [each.start() for each in _STATEMENT.finditer(text) if each["wrong"]]
    if lines := [text.count("\n", 0, start) + 1 for start in wrong]:
        advice = "expected NAME=value. Put a value that holds JSON or quotes in single quotes."
        raise ConfigError([f"{path}, line {line}: {advice}" for line in lines])
    values = dotenv_values(stream=StringIO(text), interpolate=False)
    return {name: value or "" for name, value in values.items()}


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError):  # A virtual environment may have this name.
        return ""
    except OSError as error:
        raise ConfigError([f"{path} cannot be read ({error.strerror})."]) from None
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError([f"{path} is larger than {MAX_FILE_BYTES >> 20} MB."])
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError([f"{path}, line {line}: not UTF-8. Save the file as UTF-8."]) from None
