"""Keeps passwords, and what a guest typed in the live view, out of a session's records.

An app may echo them, and a caller may repeat them in a selector or a reason. Unlike a named
secret, they are not masked in replies: the agent may have to wait for one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import orjson

from appium_mcp.rules.record.trace import Step
from appium_mcp.rules.record.typed_steps import Expect, OpenLink, Target, TypedStep, Unrepeatable
from appium_mcp_base.errors import CallError
from appium_mcp_base.masking import (
    BULLET,
    SHORTEST,
    Digest,
    RecordMask,
    digests_of_password,
    digests_of_typing,
    mask_strings,
)
from appium_mcp_devices.drivers.touches import COMMAND_KEY
from appium_mcp_devices.screen.model import Element
from appium_mcp_devices.screen.sources.nodes import Role
from appium_mcp_devices.screen.wording import is_word_for_password
from appium_mcp_devices.session import Session
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store

MAX_DIGESTS = 1000
AFTER_END_SECONDS = 60
"""Another replica may still have steps to store when a session ends."""

TypedSecrets = Callable[[str], Sequence[str]]
"""The named secrets that were typed under a lease."""

_GUESTS, _PASSWORDS = "guest-text/", "typed-passwords/"
# A code's boxes show it in pieces that are too short to know by a digest.
_PIECE_OF_A_CODE = re.compile(
    r"""^\w$|(?<=["'])\w(?=["'])"""  # A character that is a whole text.
    r"|(?<= = )\w{1,3}(?!\w)"  # A short value, as a snapshot's line has it.
    r"|(?<!\w)\w(?:[ ,|-]{1,3}\w(?!\w)){3,}"  # A row of them.
)
# A step's own vocabulary, which stays even if somebody types "text" or "visible".
_NOT_FROM_THE_SCREEN = frozenset(
    {"tool", "action", "command", "result", "code", "strategy", "screen", "artifacts", "used_app"}
    | {"kind", "how", "state", "direction", "control", "mode", "withheld"}
    | {"role", "element", "app_id", "secret_name"}
)


class HiddenText:
    def __init__(
        self, store: Store, longest_session: float, typed_secrets: TypedSecrets | None
    ) -> None:
        self._store = store
        self._keep_seconds = longest_session + AFTER_END_SECONDS
        self._typed_secrets = typed_secrets

    async def remember_guests(self, record: SessionRecord, text: str, after: str = "") -> None:
        """`after` is what was typed just before, key by key.

        Its digests go, since a row of beginnings would spell a password. A code's stay, since the
        app may have taken it and moved on.
        """
        salt = record.mask_salt
        new = [*digests_of_typing(salt, text), *digests_of_typing(salt, after + text)]
        await self._add(_GUESTS + salt, new, digests_of_typing(salt, after, with_codes=False))

    async def remember_password(self, record: SessionRecord, text: str) -> None:
        """A Tab in the text may part a name from the password."""
        if new := _of_passwords(record, COMMAND_KEY.split(text)):
            await self._add(_PASSWORDS + record.lease_id, new)

    async def remember_if_password(self, session: Session, element: str | None, text: str) -> None:
        """It asks the driver about the element, or with none about the one that has the focus."""
        if len(text) < SHORTEST:
            return
        with suppress(CallError):  # Typing into it will fail as well.
            driver = await session.driver_in_context()
            field = await driver.field_by_id(element or await driver.focused_element())
            if field and field.secret:
                await self.remember_password(session.record, text)

    async def mask_for(self, record: SessionRecord) -> "SessionMask | None":
        guests, passwords = [await self._store.get(key, cached=True) for key in _keys_of(record)]
        digests = [*_parse(guests), *_parse(passwords)]
        if self._typed_secrets:
            digests += _of_passwords(record, self._typed_secrets(record.lease_id))
        if digests or guests:
            return SessionMask(RecordMask(record.mask_salt, digests), had_guest=guests is not None)
        return None

    async def carry_over(self, old: SessionRecord, new: SessionRecord) -> None:
        for source, target in zip(_keys_of(old), _keys_of(new), strict=True):
            if stored := await self._store.get(source):
                await self._store.commit({target: stored}, ttl=self._keep_seconds)

    async def session_ended(self, record: SessionRecord) -> None:
        for key in _keys_of(record):
            if stored := await self._store.get(key, cached=True):
                await self._store.commit({key: stored}, ttl=AFTER_END_SECONDS)

    async def _add(self, key: str, new: list[Digest], outgrown: Iterable[Digest] = ()) -> None:
        going = {*outgrown, *new}
        while True:
            stored = await self._store.get(key)
            kept = [each for each in _parse(stored) if each not in going]
            digests = [*kept, *dict.fromkeys(new)][-MAX_DIGESTS:]
            text = orjson.dumps(list(map(tuple, digests))).decode()
            if text == stored or await self._store.commit(
                {key: text}, expect={key: stored}, ttl=self._keep_seconds
            ):
                return


class SessionMask:
    def __init__(self, mask: RecordMask, *, had_guest: bool) -> None:
        self._mask = mask
        self._had_guest = had_guest

    def text(self, text: str) -> str:
        """Of what a screen shows."""
        text = self._mask.text(text)
        if self._had_guest:
            return _PIECE_OF_A_CODE.sub(lambda found: BULLET * len(found[0]), text)
        return text

    def element(self, element: Element) -> Element:
        value = element.value
        is_box = self._had_guest and element.role is Role.FIELD and len(value) < SHORTEST
        return replace(
            element,
            labels=tuple(map(self.text, element.labels)),
            caption=self.text(element.caption),
            inferred_hint=self.text(element.inferred_hint),
            value=BULLET * len(value) if is_box else self.text(value),
        )

    def step(self, step: Step) -> Step:
        """A caller's own tap on a "5" is no guest's code, and a test needs it."""
        may_show_a_box = step.read or step.error or step.target.role == Role.FIELD
        whole = step.model_dump()
        mask = self.text if may_show_a_box else self._mask.text
        if (masked := mask_strings(whole, mask, _NOT_FROM_THE_SCREEN)) == whole:
            return step
        hidden = Step.model_validate(masked)
        if step.typed and hidden.typed and not step.error:
            hidden.typed = _repeatable(step.typed, hidden.typed)
        return hidden


def _repeatable(plain: TypedStep, masked: TypedStep) -> TypedStep:
    """A test that looked for the bullets could only fail."""
    target, only_shown = masked.target, {"target": {"name"}}
    if masked.model_dump(exclude=only_shown) == plain.model_dump(exclude=only_shown):
        return masked
    if isinstance(masked, Expect) and target.locator and target.locator == plain.target.locator:
        masked.text = masked.attribute = target.label = None
    elif isinstance(masked, OpenLink):
        masked.url = None
    else:
        typing = {name: value for name, value in masked if name in ("text", "withheld")}
        return Unrepeatable.of(typing, target=Target(name=target.name))
    return masked


def _of_passwords(record: SessionRecord, texts: Iterable[str]) -> list[Digest]:
    telling = (text for text in texts if not is_word_for_password(text))
    return [each for text in telling for each in digests_of_password(record.mask_salt, text)]


def _parse(stored: str | None) -> list[Digest]:
    return [Digest(*each) for each in orjson.loads(stored or "[]")]


def _keys_of(record: SessionRecord) -> tuple[str, str]:
    return _GUESTS + record.lease_id, _PASSWORDS + record.lease_id
