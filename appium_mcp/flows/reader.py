"""Reads a flow and all that it includes, and names every problem with its file and line."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from appium_mcp.flows import checking
from appium_mcp.flows.checking import HOOKS, Header, mistaken_header_keys
from appium_mcp.flows.commands import COMMANDS
from appium_mcp.flows.commands.apps import OnApp
from appium_mcp.flows.commands.files import AddMedia
from appium_mcp.flows.fake_data import unknown_calls
from appium_mcp.flows.flow import Flow, ParsedCommand, title_of
from appium_mcp.flows.yaml_tree import MAX_SIZE, FlowError, YamlList, YamlMapping, read_documents
from appium_mcp_devices.screen.flow_patterns import PatternBudget

MAX_FILE_BYTES = 2**20
MAX_STEPS = 20_000
MAX_NESTING = 40
MAX_PROBLEMS = 50
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_OLD_NAMES = {"hide keyboard": "hideKeyboard"}
_PAUSES = ("wait", "sleep", "pause", "delay")


@dataclass(frozen=True)
class _Limits:
    size: int
    """Characters of one file, with its aliases written out."""
    steps: int
    pattern_instructions: int


_ON_OWN_MACHINE = _Limits(MAX_SIZE, MAX_STEPS, pattern_instructions=2_000_000)
_ON_THE_SERVER = _Limits(size=300_000, steps=1000, pattern_instructions=200_000)


class _ReadEnough(Exception):
    """The flow is refused, and reading on would only cost time."""


@dataclass(frozen=True)
class _Source:
    file: str
    folder: Path | None
    """None for a flow that came as text, which can reach no file and run no JavaScript."""
    app_id: str | None = None
    including: tuple[Path, ...] = ()
    depth: int = 0


def read_flow_file(path: Path) -> Flow:
    """Raises FlowError."""
    reader = _Reader(_ON_OWN_MACHINE)
    return reader.checked(lambda: reader.file(path, _Source("", None)))


def read_flow_text(text: str, app_id: str | None = None) -> Flow:
    """`app_id` is for a flow that names none. Raises FlowError."""
    reader = _Reader(_ON_THE_SERVER)
    content = text.encode(errors="replace")
    return reader.checked(lambda: reader.flow(content, _Source("flow", None, app_id)))


def file_content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise FlowError(f"{path}: There is no such file. Check the path.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FlowError(f"{path}: It has over {MAX_FILE_BYTES:,} bytes. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise FlowError(f"{path}: It cannot be read: {error.strerror}.") from None


class _Reader:
    def __init__(self, limits: _Limits) -> None:
        self._limits, self._patterns = limits, PatternBudget(limits.pattern_instructions)
        self._steps_read = 0
        self._problems: list[str] = []
        self._read: dict[tuple[Path, str | None, int], Flow] = {}

    def checked(self, read: Callable[[], Flow]) -> Flow:
        with suppress(_ReadEnough):
            flow = read()
            if flow.size > self._limits.steps:
                self._problems.append(f"{flow.file}:1: {self._too_many_steps()}")
            if not self._problems:
                return flow
        raise FlowError(*dict.fromkeys(self._problems))

    def file(self, path: Path, parent: _Source) -> Flow:
        real = Path(os.path.realpath(path))
        if (key := (real, parent.app_id, parent.depth)) not in self._read:
            including = (*parent.including, real)
            source = replace(parent, file=str(path), folder=path.parent, including=including)
            self._read[key] = self.flow(file_content(path), source)
        return self._read[key]

    def flow(self, content: bytes, source: _Source) -> Flow:
        documents = read_documents(content, source.file, self._limits.size)
        given = documents.pop(0) if documents and isinstance(documents[0], dict) else YamlMapping()
        if not documents or not all(isinstance(each, list) for each in documents):
            raise FlowError(
                f"{source.file}:1: A flow is a line such as `appId: com.example.shop`, then a "
                "line `---`, then a list of commands such as `- launchApp`."
            )
        given.drop_blanks()
        if "onFlowEnd" in given and "onFlowComplete" not in given:  # A common slip, of one meaning.
            given["onFlowComplete"] = given.pop("onFlowEnd")
            given.lines["onFlowComplete"] = given.lines["onFlowEnd"]
        # Its app stands even if the rest is refused, or every launchApp would be refused too.
        app_id = given.get("url") or given.get("appId")
        header = Header.model_validate({"appId": app_id} if isinstance(app_id, str) else {})
        if self._accepts(Header, given, "The header", source, 1):
            try:
                header = Header.model_validate(given)
            except ValueError:
                self._note(source, 1, "The header cannot hold ${…} where it does.")
        for line, problem in mistaken_header_keys(given):
            self._note(source, line, problem)
        named = {"appId": header.app_id, "env": header.env}
        self._check_expressions("The header", named, source, given.lines.get("env", 1))
        source = replace(source, app_id=header.url or header.app_id or source.app_id)
        on_start, on_complete = (
            self._steps(given.get(hook, YamlList()), source, given.lines.get(hook, 1))
            for hook in HOOKS
        )
        steps = [step for document in documents for step in self._steps(document, source, 1)]
        if not (steps or on_start or on_complete or self._problems):
            self._note(source, 1, "It has no commands, so it could never fail. Add one.")
        name = header.name or Path(source.file).stem
        facts = header.tags, header.env, header.properties
        reads_web_views = header.android_web_view_hierarchy == "devtools"
        return Flow(steps, name, source.file, *facts, on_start, on_complete, reads_web_views)

    def _steps(self, items: object, source: _Source, line: int) -> list[ParsedCommand]:
        if not isinstance(items, YamlList):
            self._note(source, line, "This must be a list of commands, each after a dash.")
            return []
        steps = []
        for item, item_line in zip(items, items.lines, strict=True):
            self._steps_read += 1
            if self._steps_read > self._limits.steps:
                self._note(source, item_line, self._too_many_steps())
                raise _ReadEnough
            try:
                steps.append(self._step(item, source, item_line))
            except FlowError as error:
                self._problems += error.problems
            except ValueError as error:
                self._note(source, item_line, str(error))
        return steps

    def _step(self, item: object, source: _Source, line: int) -> ParsedCommand:
        """Raises ValueError with a problem of this line."""
        name, given = _command_of(item)
        command = COMMANDS[name]
        options = _options_of(name, given, source.app_id)
        title = title_of(name, given)
        step = ParsedCommand(
            name, options, title, source.file, line, source.folder, app_id=source.app_id
        )
        if source.folder is None and (command.needs_files or "file" in options):
            raise ValueError(f"{name} needs files, which only `appium-mcp-auth run` has.")
        is_valid = self._accepts(command.options, options, name, source, line)
        body = options.get("commands")
        if body is not None:
            options["commands"] = []
        self._check_expressions(name, options, source, line)
        if source.depth >= MAX_NESTING:
            raise ValueError(f"Flows are nested over {MAX_NESTING} deep here. Flatten them.")
        inner = replace(source, depth=source.depth + 1)
        if body is not None:
            return replace(step, body=Flow(self._steps(body, inner, line)))
        return self._with_files(step, inner) if is_valid else step

    def _with_files(self, step: ParsedCommand, source: _Source) -> ParsedCommand:
        if step.command == "addMedia":
            for name in AddMedia.model_validate(step.options).files:
                _existing(name, source)
        if step.options.get("file") is None:
            return step
        path = _existing(step.options["file"], source)
        if step.command == "runScript":
            try:
                script = file_content(path).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise ValueError(f"Save {path} as UTF-8.") from None
            for problem in unknown_calls(script):
                raise ValueError(f"{path}: {problem}")
            return replace(step, script=script)
        if (real := Path(os.path.realpath(path))) in source.including:
            loop = [*source.including[source.including.index(real) :], real]
            raise ValueError(f"These include each other: {' → '.join(p.name for p in loop)}.")
        try:
            return replace(step, body=self.file(path, source))
        except FlowError as error:
            self._problems += error.problems
            return step

    def _accepts(
        self, model: type[BaseModel], options: dict[str, Any], name: str, source: _Source, line: int
    ) -> bool:
        before = len(self._problems)
        for at, problem in checking.option_problems(model, options, line, self._patterns):
            self._note(source, at, f"{name}: {problem}")
        return len(self._problems) == before

    def _check_expressions(
        self, name: str, options: dict[str, Any], source: _Source, line: int
    ) -> None:
        for problem in checking.expression_problems(
            options, takes_secret=name == "inputText", javascript=source.folder is not None
        ):
            self._note(source, line, f"{name}: {problem}")

    def _note(self, source: _Source, line: int, problem: str) -> None:
        self._problems.append(f"{source.file}:{line}: {problem}")
        if len(self._problems) >= MAX_PROBLEMS:
            self._problems.append(f"{source.file}:{line}: Reading stopped here. Mend those first.")
            raise _ReadEnough

    def _too_many_steps(self) -> str:
        return f"It expands to over {self._limits.steps:,} steps. Split it."


def _command_of(item: object) -> tuple[str, object]:
    name, given = item, None
    if isinstance(item, YamlMapping) and item:
        (name, given), *others = item.items()
        if extra := [*item.repeated, *(key for key, _ in others)]:
            raise ValueError(
                f"{extra[0]} stands beside {name}. Indent an option under its command, and give "
                "each command its own dash."
            )
        if name == "action":
            name, given = given, None
    if not isinstance(name, str):
        raise ValueError("This is no command. Write one such as `- tapOn: Sign in`.")
    name = _OLD_NAMES.get(name, name)
    if name not in COMMANDS:
        raise ValueError(f"{name[:80]} is not a command.{_advice_on(name)}")
    return name, given


def _advice_on(unknown: str) -> str:
    if (first := re.split(r"[\s:]", unknown, maxsplit=1)[0]) in COMMANDS:
        return f" Put a colon and a space after {first}."
    if first in _PAUSES:
        return " Wait for what will be shown, with extendedWaitUntil or waitForAnimationToEnd."
    return checking.suggestion(unknown, COMMANDS)


def _options_of(name: str, given: object, app_id: str | None) -> dict[str, Any]:
    model = COMMANDS[name].options
    options: dict[str, Any] = {}
    if isinstance(given, dict):
        options = copy(given)
    elif given is not None:
        if model.short is None:
            raise ValueError(f"{name} takes options by name, each on an indented line.")
        options = {model.short: given}
    is_on_app = issubclass(model, OnApp)
    if is_on_app and (app := options.pop("url", None) or options.get("appId") or app_id):
        options["appId"] = app
    if name == "launchApp" and isinstance(arguments := options.get("arguments"), YamlMapping):
        options["arguments"] = typed = copy(arguments)
        typed.update({key: _typed(arguments[key]) for key in arguments.unquoted & arguments.keys()})
    if name == "evalScript" and isinstance(code := options.get("script"), str) and "${" not in code:
        options["script"] = f"${{{code}}}"  # Maestro would run nothing, and pass.
    return options


def _typed(text: str | None) -> object:
    """An app reads a launch argument by its type, so `true` and `"true"` differ."""
    if text is None:
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return text


def _existing(name: str, source: _Source) -> Path:
    assert source.folder
    path = Path(os.path.normpath(source.folder / name))
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long.)
        raise ValueError(f"There is no file {path}. A path is relative to the flow that has it.")
    return path
