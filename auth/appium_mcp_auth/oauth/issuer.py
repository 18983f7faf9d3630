"""One entry of APPIUM_MCP_AUTH_OAUTH."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from appium_mcp_auth.fields import AnyCase, Name, Names, Record, Scopes, listed
from appium_mcp_base.urls import is_loopback

_SHARED_CI_HOSTS = ("token.actions.githubusercontent.com", "gitlab.com")
_OWNER_CLAIMS = (
    "sub",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "workflow_ref",
    "job_workflow_ref",
    "enterprise",
    "enterprise_id",
    "project_path",
    "project_id",
    "namespace_path",
    "namespace_id",
    "ci_config_ref_uri",
)
_OUR_PARAMETERS = frozenset(
    [
        *("client_id", "client_secret", "redirect_uri", "response_type", "response_mode"),
        *("scope", "state", "nonce", "code_challenge", "code_challenge_method"),
    ]
)


def check_secure_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and "@" not in parts.netloc and "#" not in url
    except ValueError:
        plain = False
    if not plain:
        raise ValueError("expected a URL without user, password or fragment")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(parts.hostname)):
        raise ValueError("expected an https URL (http is accepted on loopback only)")
    return url


def claim_text(value: object) -> object:
    """Issuers differ on whether ids and flags are strings, so all are compared as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else value


SecureUrl = Annotated[Name, AfterValidator(check_secure_url)]
_OneOrMore = (Field(min_length=1), BeforeValidator(listed))
_Pattern = Annotated[Name, BeforeValidator(claim_text)]


class Introspection(Record):
    url: SecureUrl
    client_id: Name
    client_secret: SecretStr


class Grant(Record):
    scopes: Scopes = ()
    roles: Names = ()


def check_loopback_redirect(url: str) -> str:
    parts = urlsplit(check_secure_url(url))
    if parts.scheme != "http" or parts.hostname not in ("127.0.0.1", "localhost") or parts.query:
        raise ValueError("expected a URL such as http://127.0.0.1:8765/callback")
    return url


class SignInConfig(Record):
    """The clients that are registered at the issuer for the dashboard and for `login`."""

    client_id: Name | None = None
    client_secret: SecretStr | None = None
    shell_client_id: Name | None = None
    shell_redirect_uri: Annotated[Name, AfterValidator(check_loopback_redirect)] = (
        "http://127.0.0.1/callback"
    )
    name: Name | None = None
    scopes: Scopes = ()
    parameters: dict[Name, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_clients(self) -> Self:
        if not self.client_id and (self.client_secret or not self.shell_client_id):
            raise ValueError("give clientId for the dashboard, or shellClientId alone for `login`")
        if self.client_secret and self.shell_client_id == self.client_id:
            raise ValueError("a shell can keep no secret, so shellClientId must be another client")
        if ours := sorted(_OUR_PARAMETERS.intersection(self.parameters)):
            raise ValueError(f"parameters: {', '.join(ours)} cannot be set here")
        return self


class IssuerConfig(Record):
    issuer: Name
    audience: Annotated[tuple[Name, ...], *_OneOrMore]
    jwks_uri: SecureUrl | None = None
    scope_claim: Name | None = None
    roles_claim: Name | None = None
    subject_claim: Name = "sub"
    introspection: Introspection | None = None
    require: dict[Name, Annotated[tuple[_Pattern, ...], *_OneOrMore]] = Field(default_factory=dict)
    grant: Grant = Field(default_factory=Grant)
    kind: Annotated[Literal["service", "user"], AnyCase] | None = None
    job_token_hours: int = Field(default=6, ge=0, le=24)
    sign_in: SignInConfig | None = None

    @property
    def is_ci(self) -> bool:
        """GitHub Actions or GitLab, hosted or not: any job there can get a token for us."""
        parts = urlsplit(self.issuer)
        return (parts.hostname or "").startswith(
            ("token.actions.", "gitlab.")
        ) or parts.path.endswith("/_services/token")

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data

    @model_validator(mode="after")
    def _check_issuer(self) -> Self:
        if "#" in self.issuer:
            raise ValueError("issuer must not hold a #")
        if self.jwks_uri is None or self.sign_in:
            try:
                check_secure_url(self.issuer)
            except ValueError as error:
                raise ValueError(f"issuer: {error}") from None
        if self.sign_in and (self.is_ci or self.kind == "service"):
            raise ValueError("signIn is for people, and this entry is for services")
        if self.is_ci and not self._names_an_owner():
            raise ValueError(
                "this CI issuer gives a token to anyone's job, so `require` must say whose jobs "
                'are yours, such as {"repository": "my-org/*"} or {"project_path": "my-group/*"}, '
                "with no * in the owner's name"
            )
        return self

    def _names_an_owner(self) -> bool:
        shared = urlsplit(self.issuer).hostname in _SHARED_CI_HOSTS
        return any(
            all(_keeps_strangers_out(claim, each, shared=shared) for each in patterns)
            for claim, patterns in self.require.items()
        )


def _keeps_strangers_out(claim: str, pattern: str, *, shared: bool) -> bool:
    """False of `*/app`, `my-org*` and `repo:*`, which a stranger's repository matches too."""
    if claim not in _OWNER_CLAIMS:
        return not shared and not pattern.startswith("*")
    return "*" not in pattern.removeprefix("gitlab.com/").partition("/")[0]
