"""Secrets in the store. Each is sealed whole, so whoever can write there cannot plant a command."""

import hashlib
import os
import secrets
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from appium_mcp.rules.encryption import decrypt, encrypt
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.tables import Labels
from appium_mcp_store import Store

NAME_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]{0,63}$"
KEY_FILE = "secrets.key"
SHORTEST, LONGEST = 4, 4096
FOLDER = "secrets/"
KEY_REMEDY = (
    f"Give this process the APPIUM_MCP_SECRETS_KEY or the {KEY_FILE} that they were stored under. "
    "If that key is lost, remove each with `appium-mcp-auth secrets delete`, and set it again."
)

_CONTROLS = {
    "\t": "a tab",
    **dict.fromkeys("\r\n", "a line break"),
    "\0": "a null, as a file in UTF-16 has. Save it as UTF-8",
}


def typeable(text: str) -> str:
    """A tab or a line break would move on, and the rest would be typed into another field."""
    if not SHORTEST <= len(text) <= LONGEST:
        raise ValueError(f"must have {SHORTEST} to {LONGEST} characters")
    if odd := next((each for each in text if not each.isprintable()), None):
        named = _CONTROLS.get(odd) or f"a {unicodedata.name(odd, 'control character').lower()}"
        raise ValueError(f"must be one line of plain text, and it has {named}")
    return text


class Secret(BaseModel, frozen=True, hide_input_in_errors=True):
    name: Annotated[str, Field(pattern=NAME_PATTERN), AfterValidator(str.upper)]
    value: Annotated[str, AfterValidator(typeable)] | None = Field(None, repr=False)
    command: tuple[str, ...] = Field((), repr=False)
    """It prints the value, in place of one that is stored."""
    allow: Labels | None = None
    any_field: bool = False

    def admits(self, labels: frozenset[str]) -> bool:
        return self.allow is None or not labels.isdisjoint(self.allow)


class StoredSecrets:
    """jwcrypto is imported on first use, because it adds much to start-up."""

    def __init__(self, store: Store, home: Path, key: str | None) -> None:
        self._store = store
        self._key_file = home / KEY_FILE
        self._given_key = key

    async def save(self, secret: Secret) -> None:
        await self.all()  # Secrets under two keys would be of use to no server.
        if self._given_key is None:
            self._make_key_file()
        await self._store.commit({FOLDER + secret.name: self.seal(secret)})

    async def renew(self, secret: Secret) -> Secret | None:
        """Saves it under the rules of the one that it replaces. None if there is no such one."""
        key = FOLDER + secret.name
        while (sealed := await self._store.get(key)) is not None:
            old = self.open(sealed)
            rules = {"allow": old.allow, "any_field": old.any_field or secret.any_field}
            renewed = secret.model_copy(update=rules)
            if await self._store.commit({key: self.seal(renewed)}, expect={key: sealed}):
                return renewed
        return None

    async def delete(self, name: str) -> bool:
        key = FOLDER + name.upper()
        return await self._store.get(key) is not None and await self._store.commit({key: None})

    async def find(self, name: str) -> Secret | None:
        sealed = await self._store.get(FOLDER + name.upper())
        return None if sealed is None else self.open(sealed)

    async def all(self) -> list[Secret]:
        return [self.open(each) for _, each in sorted((await self._store.scan(FOLDER)).items())]

    async def unreadable(self) -> str | None:
        """A sentence that names the secrets which this process cannot read, if there are any."""
        return self.unreadable_among(await self._store.scan(FOLDER))

    def unreadable_among(self, sealed_by_key: Mapping[str, str]) -> str | None:
        names = []
        for key, sealed in sealed_by_key.items():
            try:
                self.open(sealed)
            except CallError:
                names.append(key.removeprefix(FOLDER))
        return f"These stored secrets cannot be read: {', '.join(names)}." if names else None

    def key_text(self) -> str:
        return self._given_key or self._key_file.read_text().strip()

    def seal(self, secret: Secret) -> str:
        return encrypt(secret.model_dump_json(), self._key())

    def open(self, sealed: str) -> Secret:
        from jwcrypto.common import JWException

        try:
            opened = decrypt(sealed, self._key())
        except (JWException, OSError, UnicodeDecodeError):
            raise CallError(
                ErrorCode.UNAVAILABLE,
                "The secrets were stored under another key. The operator must give every server "
                f"and shell the same APPIUM_MCP_SECRETS_KEY, or the same {KEY_FILE}.",
            ) from None
        return Secret.model_validate_json(opened)

    def _key(self) -> str:
        from jwcrypto.common import base64url_encode

        return base64url_encode(hashlib.sha256(self.key_text().encode()).digest())

    def _make_key_file(self) -> None:
        self._key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            created = os.open(self._key_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(created, "w") as file:
                file.write(secrets.token_urlsafe(32) + "\n")
                file.flush()
                os.fsync(created)  # No secret may outlast its key in a power cut.
