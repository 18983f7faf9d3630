"""A held call, as it is stored and as an approver sees it."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import orjson
import yaml
from pydantic import AliasGenerator, BaseModel
from pydantic.alias_generators import to_camel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_base.masking import BULLET
from appium_mcp_base.times import iso_time
from appium_mcp_devices.screen.wording import names_a_password
from appium_mcp_devices.session_record import SessionRecord

CONFIRMATION_ID = "confirmationId"
LONGEST_TEXT_SHOWN = 50_000
MAX_SHOWN_BYTES = 200_000
_TYPES, _BATCH, _FLOW = "appium_set_value", "appium_batch", "appium_flow"
_HIDDEN = BULLET * 3
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_TOKENS = 20_000


@dataclass(frozen=True, slots=True)
class HeldCall:
    """What is asked for. An approval serves no call that differs in any of it."""

    name: str
    """`tool`, `tool.action`, or a WebDriver command."""
    arguments: dict[str, Any]
    session: SessionRecord | None
    affects: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        asked = [self.name, self.arguments, self.session and self.session.lease_id, self.affects]
        return hashlib.sha256(orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)).hexdigest()

    def shown_arguments(self, held_for: Collection[str]) -> dict[str, Any]:
        shown = {name: _shown(value) for name, value in self.arguments.items()}
        if len(orjson.dumps(shown)) > MAX_SHOWN_BYTES:
            raise CallError(
                ErrorCode.TOO_LARGE,
                f"This call needs an approval, and its arguments are over {MAX_SHOWN_BYTES:,} "
                "bytes, which is more than a person can check. Send less at a time.",
            )
        # Where the operator holds typing itself, the text is what the approver has to judge.
        is_judged = any(name in held_for for name in (_TYPES, _BATCH, _FLOW))
        return shown if is_judged else _hide_in(self.name, shown)


class ApprovalRequest(BaseModel, alias_generator=AliasGenerator(serialization_alias=to_camel)):
    id: str
    caller: str
    caller_name: str
    credential: str
    call: str
    arguments: dict[str, Any]
    affects: dict[str, str]
    held_for: dict[str, bool]
    """The listed operations that it is or would run, and whether each is destructive."""
    lease_id: str | None
    device: str | None
    label: str | None
    asked_at: float
    expires_at: float
    state: Literal["pending", "approved", "denied"] = "pending"
    decided_by: str | None = None
    reason: str | None = None

    def to_json(self) -> dict[str, Any]:
        facts = self.model_dump(by_alias=True, exclude={"id", "credential", "lease_id"}) | {
            CONFIRMATION_ID: self.id,
            "affects": self.affects or None,
            "heldFor": list(self.held_for),
            "destructive": any(self.held_for.values()),
            "askedAt": iso_time(self.asked_at),
            "expiresAt": iso_time(self.expires_at),
        }
        return {name: value for name, value in facts.items() if value is not None}


_AWAITS_APPROVAL = "Someone must approve this first. Do it again once they have."


class Held(CallError):
    def __init__(self, request: ApprovalRequest, message: str, for_agents: str = "") -> None:
        shown = request.to_json()
        details = {name: shown[name] for name in (CONFIRMATION_ID, "state", "expiresAt")}
        super().__init__(
            ErrorCode.CONFIRMATION_REQUIRED,
            message,
            for_agents=for_agents,
            for_people=_AWAITS_APPROVAL if for_agents else "",
            details=details,
        )
        self.request = request


def credential_of(identity: Identity) -> str:
    """The same for a key and its session tokens, and for a token and those that renew it."""
    if identity.key_id:
        return f"key {identity.key_id}"
    return f"token {identity.id} {identity.oauth_client or ''}"


def brings_an_app(capabilities: object) -> bool:
    """In any of their spellings. A create that does is an install too."""
    if isinstance(capabilities, dict):
        is_named = capabilities.get("app") or capabilities.get("appium:app")
        return bool(is_named) or brings_an_app(list(capabilities.values()))
    return isinstance(capabilities, list) and any(map(brings_an_app, capabilities))


def _shown(value: Any) -> Any:
    """Only a file's content is this long. A flow's text is always shown whole."""
    if isinstance(value, dict):
        return {name: _shown(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_shown, value))
    if isinstance(value, str) and len(value) > LONGEST_TEXT_SHOWN:
        return f"{value[:1000]}… (cut short: {len(value):,} characters in all)"
    return value


def _hide_in(tool: object, arguments: dict[str, Any]) -> dict[str, Any]:
    shown = dict(arguments)
    if tool == _TYPES and shown.get("text"):
        shown["text"] = _HIDDEN
    elif tool == _BATCH and isinstance(steps := shown.get("steps"), list):
        shown["steps"] = list(map(_hide_in_step, steps))
    elif tool == _FLOW:
        if isinstance(flow := shown.get("flow"), str):
            shown["flow"] = _hide_in_flow(flow)
        if isinstance(env := shown.get("env"), dict):
            shown["env"] = {n: _HIDDEN if names_a_password(n) else v for n, v in env.items()}
    return shown


def _hide_in_step(step: object) -> object:
    if isinstance(step, dict) and isinstance(step.get("arguments"), dict):
        return {**step, "arguments": _hide_in(step.get("tool"), step["arguments"])}
    return step


def _hide_in_flow(flow: str) -> str:
    flow, pieces, shown_to = flow.removeprefix("\ufeff"), [], 0
    with suppress(yaml.YAMLError):  # Such a flow runs no step.
        for start, end in _typed_in(flow):
            ending = "\n" if flow[start:end].endswith("\n") else ""
            pieces += [flow[shown_to:start], _HIDDEN, ending]
            shown_to = end
    return "".join([*pieces, flow[shown_to:]])


def _typed_in(flow: str) -> Iterator[tuple[int, int]]:
    """By tokens, so that only a value is hidden. One with an anchor or a script does more than
    get typed, and stays."""
    key, is_value, options_depth, depth = "", False, None, 0
    for token in islice(yaml.scan(flow, _LOADER), _MOST_TOKENS):
        if token.__class__.__name__.endswith(("MappingStartToken", "SequenceStartToken")):
            depth += 1
            if is_value and key == "inputText":
                options_depth = depth
        elif token.__class__.__name__.endswith("EndToken"):
            options_depth, depth = None if options_depth == depth else options_depth, depth - 1
        elif isinstance(token, yaml.ScalarToken) and not is_value:
            key = token.value
        elif isinstance(token, yaml.ScalarToken) and "${" not in token.value:
            is_option = key == "text" and options_depth == depth
            if key == "inputText" or is_option or names_a_password(key):
                yield token.start_mark.index, token.end_mark.index
        is_value = isinstance(token, yaml.ValueToken)
