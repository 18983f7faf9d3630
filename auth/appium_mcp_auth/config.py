"""The APPIUM_MCP_AUTH_* settings."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationError,
    field_validator,
)

from appium_mcp_auth.fields import (
    AnyCase,
    Name,
    Names,
    Record,
    Scopes,
    describe,
    listed,
    matching,
    split_words,
)
from appium_mcp_auth.key_record import KeyRecord
from appium_mcp_auth.oauth.issuer import IssuerConfig
from appium_mcp_auth.rates import Rate
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.identity import check_caller_label

PREFIX = "APPIUM_MCP_AUTH_"
MAX_DURATION_MS = 366 * 24 * 60 * 60 * 1000
_JSON_FIELDS = ("api_keys", "oauth", "tool_scopes", "apps")
_NEXT_CALLER = r"(?=(?i:key|role|oauth):)"
# A guard rail that is set under such a name would be off, and nothing would show it.
_NEAR_A_GUARD_RAIL = re.compile(
    r"APPIUM_MCP_(?:AUTH_)?(?:[A-Z]+_)?(APPS|CONFIRM_IN_CLIENT|CONFIRM)(?:ATIONS?)?", re.IGNORECASE
)


def _parse_rate(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lower() in ("off", "false", "0"):
        return None
    match = re.fullmatch(r"0*([1-9]\d{0,8})\s*/\s*0*([1-9]\d{0,10})", value)
    if not match:
        raise ValueError("expected <limit>/<windowMs>, both above zero, such as 600/60000")
    return Rate(int(match[1]), int(match[2]))


def _split_at_commas(value: object) -> object:
    """A subject or a role may have spaces in it, so one ends at a space only before the next."""
    if not isinstance(value, str):
        return value
    return [each for each in re.split(rf",|\s{_NEXT_CALLER}", value) if each.strip()]


def _check_one_caller(label: str) -> str:
    if label.endswith("*") or re.search(rf"[,\s]{_NEXT_CALLER}", label):
        raise ValueError("expected one caller or role, with no *. Give each an entry of its own")
    return label


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


_WORD = matching(r"[\w.-]+", "expected one name of letters, digits, dots, hyphens and underscores")
_APP = matching(r"[\w.*-]+", "expected an app id, in which * stands for anything: com.example.*")
_Word = Annotated[Name, _WORD]
_Caller = Annotated[Name, AfterValidator(check_caller_label), AfterValidator(_check_one_caller)]
_AppPatterns = Annotated[tuple[Annotated[Name, _APP], ...], BeforeValidator(split_words)]


class AuthConfig(Record):
    """Each field is the variable of that name in capitals; `argument` is ARG."""

    api_keys: Annotated[tuple[KeyRecord, ...], BeforeValidator(listed)] = ()
    oauth: Annotated[tuple[IssuerConfig, ...], BeforeValidator(listed)] = ()
    argument: _Word = "authToken"
    public_tools: Names = ("auth_login",)
    tool_scopes: dict[Name, Scopes] = Field(default_factory=dict)
    default_scopes: Scopes = ("appium:use",)
    admin_role: Name = "admin"
    session_ttl_ms: int = Field(default=3_600_000, gt=0, le=MAX_DURATION_MS)
    rate_limit: Annotated[Rate | None, BeforeValidator(_parse_rate)] = None
    max_sessions: NonNegativeInt = 0
    enforce_ownership: bool = True
    session_id_args: Names = ("sessionId",)
    session_tools: Names = ("appium_session_management",)
    audit: bool = True
    confirm: Names = ()
    confirm_in_client: Annotated[tuple[_Caller, ...], BeforeValidator(_split_at_commas)] = ()
    apps: dict[_Caller, _AppPatterns] = Field(default_factory=dict)
    personal_key_days: int = Field(default=0, ge=0, le=366)
    advertised_scopes: Scopes = ()
    gateway_header: Annotated[_Word, AnyCase] = "authorization"

    def as_advertised(self, scopes: Sequence[str] = ()) -> tuple[str, ...]:
        """How a client asks the issuer for these scopes, or by default for those to use devices.

        Entra ID is asked for `api://lab/appium:use`, and then puts `appium:use` in the token.
        """
        if not scopes:
            return self.advertised_scopes or self.default_scopes
        parts = [each.rpartition("/") for each in self.advertised_scopes]
        prefix = next(
            (head + slash for head, slash, name in parts if name in self.default_scopes), ""
        )
        return tuple(prefix + scope for scope in scopes)

    @field_validator("api_keys")
    @classmethod
    def _distinct_ids(cls, records: tuple[KeyRecord, ...]) -> tuple[KeyRecord, ...]:
        if repeated := _repeated(record.id for record in records):
            raise ValueError(f"more than one key has the id {', '.join(repeated)}")
        return records

    @field_validator("oauth")
    @classmethod
    def _consistent_issuers(cls, entries: tuple[IssuerConfig, ...]) -> tuple[IssuerConfig, ...]:
        if len({entry.issuer for entry in entries if entry.introspection}) > 1:
            raise ValueError(
                "only one issuer may have `introspection`: an opaque token does not say whose "
                "it is, and must not be shown to another"
            )
        sources = {(entry.issuer, entry.jwks_uri) for entry in entries}
        if len(sources) > len({entry.issuer for entry in entries}):
            raise ValueError("entries with the same issuer must have the same jwksUri")
        return entries


def variable(field: str) -> str:
    return PREFIX + ("ARG" if field == "argument" else field.upper())


def load_config(env: Mapping[str, str] | None = None) -> AuthConfig:
    """From `env`, or else the environment over `./.env`. Raises ConfigError."""
    config, problems = read_config(read_environment() if env is None else env)
    if problems:
        raise ConfigError(problems)
    return config


def read_config(env: Mapping[str, str]) -> tuple[AuthConfig, list[str]]:
    """The settings that could be read, and a problem for everything else."""
    values: dict[str, Any] = {}
    problems = _misspellings(env)
    for field in AuthConfig.model_fields:
        name = variable(field)
        if not (text := _unquote(env.get(name, ""))):
            continue
        try:
            value = orjson.loads(text) if field in _JSON_FIELDS else text
            # JSON lets a later entry replace an earlier one without a word.
            are_rules = field == "apps" and isinstance(value, dict)
            rules = json.loads(text, object_pairs_hook=list) if are_rules else []
            if twice := _repeated(caller for caller, _ in rules):
                problems.append(f"{name}: {twice[0]} is there twice. Put its apps in one list.")
                continue
            values[field] = getattr(AuthConfig.model_validate({field: value}), field)
        except orjson.JSONDecodeError as error:
            problems.append(
                f"{name}: not valid JSON at character {error.pos + 1} ({error.msg}). "
                "In a shell or .env, put the whole value in single quotes."
            )
        except ValidationError as error:
            problems += [f"{name}{_path(where[1:])}: {what}" for where, what in describe(error)]
    return AuthConfig(**values), problems


def _unquote(text: str) -> str:
    """`docker run --env-file` keeps the quotes that a shell would remove."""
    text = text.removeprefix("\ufeff").strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if quoted else text


def _misspellings(env: Mapping[str, str]) -> list[str]:
    """Only near misses: Kubernetes sets names with this prefix for a service named after us."""
    known = [variable(field).removeprefix(PREFIX) for field in AuthConfig.model_fields]
    problems = []
    for name in sorted(env.keys() - {PREFIX + each for each in known}):
        nearest = []
        if guard_rail := _NEAR_A_GUARD_RAIL.fullmatch(name):
            nearest = [guard_rail[1].upper()]
        elif name.startswith(PREFIX):
            nearest = difflib.get_close_matches(name[len(PREFIX) :].upper(), known, n=1, cutoff=0.8)
        problems += [f"{name}: unknown variable. Did you mean {PREFIX}{each}?" for each in nearest]
    return problems


def _path(where: tuple[int | str, ...]) -> str:
    return "".join(
        f"[{step}]" if isinstance(step, int) else f".{step}" for step in where if step != "[key]"
    )
