"""What a flow writes as `${…}` (a variable, a named secret or JavaScript), and filling it in."""

import re
from collections import ChainMap
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appium_mcp.flows.flow import Flow, bad_value
from appium_mcp.flows.javascript import JavaScript

EXPRESSION = re.compile(r"(\\?)\$\{([^$]*)\}")
"""It ends at the last brace before the next dollar, as in Maestro. A backslash makes it text."""
VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
SECRET = re.compile(r"\$\{\s*secrets\.([\w.-]+)\s*\}", re.ASCII)
_PLAIN_VALUE = re.compile(r"|true|false|null|undefined|-?[\d.]+", re.IGNORECASE)
AI_OUTPUT = "aiOutput"
NO_JAVASCRIPT = "JavaScript runs only in `appium-mcp-auth run`. Here ${…} takes a variable's name."
MAX_TEXT_CHARACTERS = 100_000
_LITERALS = ("true", "false", "null", "undefined")
_MAY_BE_UNDEFINED = ("true", "condition", "script")
_EVALUATED_LATER = ("env", "when", "while", "label")


def expressions_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from (code.strip() for escaped, code in EXPRESSION.findall(value) if not escaped)
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from expressions_in(each)


def is_javascript(expression: str) -> bool:
    is_plain = VARIABLE.fullmatch(expression) or SECRET.fullmatch(f"${{{expression}}}")
    return bool(expression) and not is_plain


def has_dollar_inside(text: str) -> bool:
    """It is one `${…}` as a whole, which Maestro's rule does not see."""
    return text.startswith("${") and text.rstrip().endswith("}") and not EXPRESSION.match(text)


def is_always_true(condition: str) -> bool:
    """What stands outside `${…}` is text, and any text counts as true."""
    written = condition.strip()
    if has_dollar_inside(condition) or _PLAIN_VALUE.fullmatch(written):
        return False
    return not ((whole := EXPRESSION.fullmatch(written)) and not whole[1])


def as_text(text: str) -> str:
    """How a flow writes this text so that none of it is evaluated."""
    return EXPRESSION.sub(lambda found: f"{found[1]}\\${{{found[2]}}}", text)


@dataclass(frozen=True)
class SecretName:
    """Only the server knows the value, and JavaScript is not told even the name."""

    name: str


class Variables:
    def __init__(
        self, given: Mapping[str, str], platform: str, javascript: JavaScript | None = None
    ) -> None:
        self._values: ChainMap[str, str | SecretName] = ChainMap(
            {name: _secret_in(text) or text for name, text in given.items()}
        )
        self._platform = platform
        self._javascript = javascript
        self.copied_text: str | None = None
        self.logged: list[str] = []

    @asynccontextmanager
    async def scope(self, env: Mapping[str, str]) -> AsyncIterator[None]:
        outer = self._values
        defined = {
            name: self.secret(text) or await self.text(text, may_be_undefined=True)
            for name, text in env.items()
        }
        self._values = outer.new_child(defined)
        try:
            yield
        finally:
            self._values = outer

    def define(self, name: str, value: str) -> None:
        self._values[name] = value

    def secret(self, text: str) -> SecretName | None:
        """The one that this text names as a whole, itself or through a variable."""
        whole = EXPRESSION.fullmatch(text)
        value = self._values.get(whole[2].strip()) if whole and not whole[1] else None
        return value if isinstance(value, SecretName) else _secret_in(text)

    async def filled(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            return await self.text(value, may_be_undefined=key in _MAY_BE_UNDEFINED)
        if isinstance(value, list):
            return [await self.filled(each) for each in value]
        if not isinstance(value, dict):
            return value
        return {
            await self.text(name): await self.filled(each, name)
            for name, each in value.items()
            if key == "arguments" or name not in _EVALUATED_LATER
        }

    async def text(self, text: str, *, may_be_undefined: bool = False) -> str:
        if may_be_undefined and has_dollar_inside(text):
            # Left as text, as Maestro leaves it, it would count as true.
            return await self.run_script(text.rstrip()[2:-1])
        done, end = "", 0
        for found in EXPRESSION.finditer(text):
            done += text[end : found.start()]
            done += found[0][1:] if found[1] else await self._value(found[2], may_be_undefined)
            end = found.end()
            if len(done) > MAX_TEXT_CHARACTERS:
                raise bad_value(f"A text grew to over {MAX_TEXT_CHARACTERS:,} characters.")
        return done + text[end:]

    async def run_script(self, code: str, folder: Path | None = None) -> str:
        if self._javascript is None:
            raise bad_value(NO_JAVASCRIPT)
        env = {name: value for name, value in self._values.items() if isinstance(value, str)}
        facts = {"platform": self._platform, "copiedText": self.copied_text}
        evaluated = await self._javascript.evaluate(code, env, facts, folder)
        self.copied_text = evaluated.copied
        self.logged += evaluated.logged
        return evaluated.value

    async def _value(self, code: str, may_be_undefined: bool) -> str:
        name = code.strip()
        value = self._values.get(name)
        if isinstance(value, SecretName):
            raise bad_value(f"{name} is a secret, which can only be the whole text of inputText.")
        if value is None and (not name or name in _LITERALS):
            return name
        is_variable = VARIABLE.fullmatch(name)
        if value is None:
            has_scripts = self._javascript and self._javascript.has_started
            value = await self.run_script(code) if has_scripts or not is_variable else "undefined"
        # No screen shows this word, so assertNotVisible would pass whatever the app did.
        if value == "undefined" and not may_be_undefined:
            advice = "Give it one with -e, or under env" if is_variable else "Check what sets it"
            raise bad_value(f"{name[:80]} has no value. {advice}.")
        return value


def uses_javascript(flow: Flow) -> bool:
    steps = list(flow.every_step())
    written = [flow.env, *(s.options for s in steps), *(s.body.env for s in steps if s.body)]
    return any(step.script for step in steps) or any(map(is_javascript, expressions_in(written)))


def unset_variables(flow: Flow, given: set[str]) -> Iterator[str]:
    """Problems that are sure to stop a flow. A script may set anything, so ask of one with none."""
    known = {*given, *flow.env, *_LITERALS}
    for step in flow.own_steps:
        options = step.options
        if step.command == "extractTextWithAI":
            known.add(options.get("outputVariable", AI_OUTPUT))
        if options.keys() & {"when", "while", "optional"}:
            continue
        unchecked = (*_MAY_BE_UNDEFINED, *_EVALUATED_LATER)
        for name in expressions_in([v for k, v in options.items() if k not in unchecked]):
            if VARIABLE.fullmatch(name) and name not in known:
                yield f"{step.where}: {name} has no value. Give it one with -e, or under env."
        if step.body:
            yield from unset_variables(step.body, known | set(options.get("env", ())))


def _secret_in(text: str) -> SecretName | None:
    return SecretName(found[1]) if (found := SECRET.fullmatch(text)) else None
