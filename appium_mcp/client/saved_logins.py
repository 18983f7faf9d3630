"""The sign-ins that `login` keeps, one for each lab, in a file that only its owner reads."""

import json
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from appium_mcp.client.blocking import blocking
from appium_mcp.client.errors import CallFailed, UsageError

if TYPE_CHECKING:
    from appium_mcp_auth.sign_in import Provider, Tokens

LOCK_SECONDS = 60
RETRY_SECONDS = 30

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Login:
    url: str
    issuer: str
    client_id: str
    parameters: dict[str, str]
    access_token: str = field(default="", repr=False)
    refresh_token: str | None = field(default=None, repr=False)
    renew_at: float = 0
    expires_at: float = 0

    def holding(self, tokens: "Tokens") -> "Login":
        now = time.time()
        return replace(
            self,
            access_token=tokens.access,
            refresh_token=tokens.refresh,
            renew_at=now + tokens.renew_in,
            expires_at=now + tokens.seconds,
        )

    def at_provider(self, work: Callable[["Provider"], Awaitable[_T]]) -> _T:
        """Raises SignInFailed."""
        from appium_mcp_auth.sign_in import Provider, Registration

        async def run() -> _T:
            client = Registration(self.issuer, self.client_id, (), self.parameters)
            return await work(await Provider.discover(client))

        return blocking(run())


class SavedLogins:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._home = environment.get("APPIUM_MCP_HOME")

    @cached_property
    def path(self) -> Path:
        if self._home:
            return Path(self._home).expanduser() / "logins.json"
        from platformdirs import user_data_path

        return user_data_path("appium-mcp-auth") / "logins.json"

    def last_url(self) -> str | None:
        return next((login.url for login in reversed(self._read().values())), None)

    def token_for(self, origin: str) -> str:
        """Empty without a sign-in there. Raises CallFailed for one that cannot be renewed."""
        login = self._read().get(origin)
        if login and login.renew_at <= time.time():
            # Providers end a sign-in whose refresh token is used twice, as parallel jobs would.
            with self._changing() as logins:
                if (login := logins.get(origin)) and login.renew_at <= time.time():
                    login = logins[origin] = _renewed(login)
        return login.access_token if login else ""

    def save(self, origin: str, login: Login) -> None:
        with self._changing() as logins:
            logins.pop(origin, None)
            logins[origin] = login

    def remove(self, origin: str) -> Login | None:
        with self._changing() as logins:
            return logins.pop(origin, None)

    def _read(self) -> dict[str, Login]:
        try:
            saved = json.loads(self.path.read_bytes())
            return {origin: Login(**login) for origin, login in saved.items()}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, TypeError, AttributeError):
            raise UsageError(
                f"{self.path} cannot be read. Delete it, and run `appium-mcp-auth login`."
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Login]]:
        """SQLite's is the one file lock that the standard library has on every system."""
        import sqlite3

        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path.with_suffix(".lock"), LOCK_SECONDS)) as lock:
                lock.execute("BEGIN EXCLUSIVE")
                logins = self._read()
                yield logins
                self._write(logins)
        except (OSError, sqlite3.Error) as error:
            raise UsageError(f"{self.path} cannot be written: {error}") from None

    def _write(self, logins: dict[str, Login]) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self.path.parent)  # Readable by its owner alone.
        with os.fdopen(descriptor, "w") as file:
            json.dump({origin: asdict(login) for origin, login in logins.items()}, file, indent=2)
        Path(draft).replace(self.path)


def _renewed(login: Login) -> Login:
    from appium_mcp_auth.sign_in import SignInFailed

    try:
        if not (refresh_token := login.refresh_token):
            raise SignInFailed("The identity provider gave no refresh token.")
        return login.holding(login.at_provider(lambda provider: provider.refresh(refresh_token)))
    except SignInFailed as failed:
        if not failed.retryable:
            message = f"Your sign-in has ended. {failed} Run `appium-mcp-auth login`."
            raise CallFailed("invalid_credential", message) from None
        if (now := time.time()) < login.expires_at:  # Each call would otherwise wait for it.
            return replace(login, renew_at=min(now + RETRY_SECONDS, login.expires_at))
        message = f"Your sign-in cannot be renewed now. {failed}"
        raise CallFailed("unavailable", message, retryable=True) from None
