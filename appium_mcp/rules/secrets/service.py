"""Who may have a secret typed, and which secrets each session must have masked from then on."""

import asyncio
import subprocess
from collections.abc import Callable, Mapping, Sequence

import structlog

from appium_mcp.rules.secrets.stored import Secret, StoredSecrets, typeable
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.notes import Notes
from appium_mcp_devices.owner import Owner

KEPT_SECONDS = 600
TIMEOUT_SECONDS = 30

log = structlog.get_logger()
_NOTE = "typed-secrets"
_MOST_NAMED = 20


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


class Secrets:
    def __init__(
        self, stored: StoredSecrets, vault: Vault, is_leased: Callable[[str], bool]
    ) -> None:
        self._vault = vault
        self._stored = stored
        self._is_leased = is_leased
        self._typed: dict[str, dict[str, str]] = {}
        """By lease, and then by the sealed secret that the note has."""

    async def names_for(self, owner: Owner) -> list[str]:
        return [each.name for each in await self._stored.all() if each.admits(owner.labels)]

    async def for_typing(self, owner: Owner, name: str) -> tuple[Secret, str]:
        secret = await self._stored.find(name)
        if secret is None or not secret.admits(owner.labels):
            names = ", ".join((await self.names_for(owner))[:_MOST_NAMED]) or "none"
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"You may use no secret of that name. Yours are: {names}. The operator adds one "
                "with `appium-mcp-auth secrets set`.",
            )
        return secret, await self._text_of(secret)

    async def start_masking(self, notes: Notes, secret: Secret, text: str) -> None:
        if text not in await self.typed_in(notes):
            # The note has the secret itself, which the operator may change or delete meanwhile.
            sealed = self._stored.seal(secret)
            self._typed.setdefault(notes.lease_id, {})[sealed] = text
            await notes.put(_NOTE, [*(await notes.get(_NOTE) or ()), sealed])

    async def typed_in(self, notes: Notes) -> Sequence[str]:
        """Raises CallError if one cannot be had, so that nothing is returned unmasked."""
        if not (noted := await notes.get(_NOTE)):
            return ()
        known = self._typed.setdefault(notes.lease_id, {})
        for sealed in noted:
            if sealed not in known:  # It was typed through another replica, or before a restart.
                known[sealed] = await self._text_of(self._stored.open(sealed))
        return tuple(known.values())

    def known_in(self, lease_id: str) -> Sequence[str]:
        """Those that this replica has masked a reply for. It never waits for a vault."""
        return tuple(self._typed.get(lease_id, {}).values())

    async def forget_old(self) -> None:
        for lease_id in list(self._typed):
            if not self._is_leased(lease_id):
                del self._typed[lease_id]
        self._vault.forget_old()

    async def _text_of(self, secret: Secret) -> str:
        return secret.value or await self._vault.fetch(secret)
