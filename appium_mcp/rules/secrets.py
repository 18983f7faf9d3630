"""Named secrets: text that a caller can have typed without ever seeing it, and that its session
has masked from then on.

Each is sealed whole in the store, so whoever can write there cannot plant a command.
"""

import asyncio
import hashlib
import os
import secrets
import subprocess
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import structlog
from pydantic import AfterValidator, BaseModel, Field

from appium_mcp.links import decrypt, encrypt
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.inventory.tables import Labels
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import Notes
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

KEPT_SECONDS = 600
TIMEOUT_SECONDS = 30

log = structlog.get_logger()
_NOTE = "typed-secrets"
_SHELL_NOTE = "has-shell"
_MOST_NAMED = 20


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


class Vault:
    def __init__(self, environment: Mapping[str, str], clock: Callable[[], float]) -> None:
        # A vault's client needs its own variables, and none of this server's.
        self._environment = {
            name: value for name, value in environment.items() if not name.startswith("APPIUM_MCP_")
        }
        self._clock = clock
        self._answers: dict[tuple[str, ...], tuple[float, asyncio.Task[str]]] = {}

    async def fetch(self, secret: Secret) -> str:
        """Callers who ask at once share one run of the command."""
        self.forget_old()
        if secret.command not in self._answers:
            self._answers[secret.command] = self._clock(), asyncio.create_task(self._run(secret))
        return await asyncio.shield(self._answers[secret.command][1])

    def forget_old(self) -> None:
        oldest = self._clock() - KEPT_SECONDS
        self._answers = {key: kept for key, kept in self._answers.items() if kept[0] > oldest}

    async def _run(self, secret: Secret) -> str:
        """What it prints may be the secret, so none of that goes to a file or to the log."""
        try:
            done = await asyncio.to_thread(
                subprocess.run,
                secret.command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self._environment,
                timeout=TIMEOUT_SECONDS,
                check=True,
            )
            return typeable(done.stdout.decode("utf-8-sig").strip("\r\n"))
        except subprocess.CalledProcessError as error:
            cause = f"it exited with status {error.returncode}"
        except subprocess.TimeoutExpired:
            cause = f"it gave no answer in {TIMEOUT_SECONDS} s"
        except OSError as error:
            cause = f"it cannot be run ({error.strerror})"
        except UnicodeDecodeError:
            cause = "its answer is not UTF-8"
        except ValueError as error:
            cause = f"its answer {error}"
        self._answers.pop(secret.command, None)
        log.error("a secret's command failed", secret=secret.name, cause=cause)
        raise CallError(
            ErrorCode.UNAVAILABLE,
            f"The command that fetches the secret {secret.name} failed: {cause}.",
            next_step="Try again, or ask the operator.",
            retryable=True,
        )


@dataclass
class Secrets:
    stored: StoredSecrets
    vault: Vault
    is_leased: Callable[[str], bool]
    _typed: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    """By lease, and then by the sealed secret that the note has."""

    async def names_for(self, owner: Owner) -> list[str]:
        return [each.name for each in await self.stored.all() if each.admits(owner.labels)]

    async def for_typing(self, owner: Owner, name: str) -> tuple[Secret, str]:
        secret = await self.stored.find(name)
        if secret is None or not secret.admits(owner.labels):
            names = ", ".join((await self.names_for(owner))[:_MOST_NAMED]) or "none"
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"You may use no secret of that name. Yours are: {names}. The operator adds one "
                "with `appium-mcp-auth secrets set`.",
            )
        return secret, await self._text_of(secret)

    async def start_masking(self, notes: Notes, secret: Secret, text: str) -> None:
        if await self.are_ruled_out(notes):
            raise _apart()
        if text not in await self.typed_in(notes):
            # The note has the secret itself, which the operator may change or delete meanwhile.
            sealed = self.stored.seal(secret)
            self._typed.setdefault(notes.lease_id, {})[sealed] = text
            await notes.put(_NOTE, [*(await notes.get(_NOTE) or ()), sealed])

    async def are_ruled_out(self, notes: Notes) -> bool:
        return bool(await notes.get(_SHELL_NOTE))

    async def rule_out(self, notes: Notes) -> None:
        """For a session that gets a shell, in its turn. No mask covers what a shell can read."""
        if await notes.get(_NOTE):
            raise _apart()
        await notes.put(_SHELL_NOTE, True)

    async def typed_in(self, notes: Notes) -> Sequence[str]:
        """Raises CallError if one cannot be had, so that nothing is returned unmasked."""
        if not (noted := await notes.get(_NOTE)):
            return ()
        known = self._typed.setdefault(notes.lease_id, {})
        for sealed in noted:
            if sealed not in known:  # It was typed through another replica, or before a restart.
                known[sealed] = await self._text_of(self.stored.open(sealed))
        return tuple(known.values())

    async def rules_of_typed(self, notes: Notes) -> dict[str, list[str] | None]:
        """The `allow` of each secret that was typed, by its name."""
        return {
            each.name: each.allow for each in map(self.stored.open, await notes.get(_NOTE) or ())
        }

    async def admit_all(self, typed: Mapping[str, list[str] | None], owner: Owner) -> bool:
        """By each one's rules as they are now, or as they were if it has been deleted."""
        for name, allow in typed.items():
            secret = await self.stored.find(name) or Secret(name=name, allow=allow)
            if not secret.admits(owner.labels):
                return False
        return True

    async def require_all_typed(self, notes: Notes, owner: Owner) -> None:
        if not await self.admit_all(await self.rules_of_typed(notes), owner):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "A secret that you may not use was typed in this session, so you cannot have "
                "it. Ask the operator to allow you the secrets that its tests use.",
            )

    def known_in(self, lease_id: str) -> Sequence[str]:
        """Those that this replica has masked a reply for. It never waits for a vault."""
        return tuple(self._typed.get(lease_id, {}).values())

    async def forget_old(self) -> None:
        for lease_id in list(self._typed):
            if not self.is_leased(lease_id):
                del self._typed[lease_id]
        self.vault.forget_old()

    async def _text_of(self, secret: Secret) -> str:
        return secret.value or await self.vault.fetch(secret)


def _apart() -> CallError:
    return CallError(
        ErrorCode.NOT_ALLOWED,
        "One session cannot have both adb and a named secret, which a shell could read.",
    )
