import json
import re
import subprocess
import sys

import pytest
from structlog.testing import capture_logs

from appium_mcp_auth import AuthConfig, ConfigError, create_auth_plugin, load_config, sha256_hex
from appium_mcp_auth.config import read_config
from appium_mcp_base.environment import MAX_FILE_BYTES, read_environment
from appium_mcp_base.hooks import ServerOutline, ToolOutline
from tests.auth.guarded import RECORD, SECRET, variables
from tests.support.lab import running_lab
from tests.support.programs import ROOT

GITHUB = {"issuer": "https://token.actions.githubusercontent.com", "audience": "lab"}
GITLAB = {"issuer": "https://gitlab.com", "audience": "lab"}
COMPANY = {"issuer": "https://login.example.com", "audience": "lab"}
INTROSPECTION = {"url": "https://login.example.com/i", "clientId": "a", "clientSecret": SECRET}
TOOLS = {
    "auth_login": ToolOutline(frozenset(), uses_sessions=False),
    "appium_app_lifecycle": ToolOutline(frozenset({"clear", "activate"}), uses_sessions=True),
}


def problems_at_start(loopback_only=True, **settings):
    plugin = create_auth_plugin(load_config(variables(**settings)))
    return plugin.check(ServerOutline(TOOLS, loopback_only))


def test_every_variable_is_read():
    config = load_config(
        variables(
            api_keys=[{**RECORD, "kind": "User", "roles": ["qa"], "name": "Лаборатория"}],
            oauth={**COMPANY, "jwksUri": "https://keys.example.com", "scopeClaim": "scp"},
            arg="token",
            public_tools="auth_login, ping",
            tool_scopes={"a": "x", "b.c": ["y", "z"]},
            default_scopes="one,two",
            admin_role="root",
            session_ttl_ms="5000",
            rate_limit=" 60 / 1500 ",
            max_sessions="2",
            enforce_ownership="FALSE",
            session_id_args="sessionId,sid",
            session_tools="a,b",
            audit="0",
            confirm="destructive",
            confirm_in_client="Role: QA team, key:ide",
            apps={"role:qa": "com.example.*"},
            personal_key_days="90",
            advertised_scopes="api://lab/a, api://lab/b",
            gateway_header="X-Lab-Token",
        )
    )
    assert config.model_fields_set == set(AuthConfig.model_fields)
    assert (config.api_keys[0].hash, config.api_keys[0].kind) == (sha256_hex(SECRET), "user")
    assert config.oauth[0].jwks_uri == "https://keys.example.com"
    assert config.model_dump(by_alias=False, exclude={"api_keys", "oauth"}) == {
        "argument": "token",
        "public_tools": ("auth_login", "ping"),
        "tool_scopes": {"a": ("x",), "b.c": ("y", "z")},
        "default_scopes": ("one", "two"),
        "admin_role": "root",
        "session_ttl_ms": 5000,
        "rate_limit": (60, 1500),
        "max_sessions": 2,
        "enforce_ownership": False,
        "session_id_args": ("sessionId", "sid"),
        "session_tools": ("a", "b"),
        "audit": False,
        "confirm": ("destructive",),
        "confirm_in_client": ("role:QA team", "key:ide"),
        "apps": {"role:qa": ("com.example.*",)},
        "personal_key_days": 90,
        "advertised_scopes": ("api://lab/a", "api://lab/b"),
        "gateway_header": "x-lab-token",
    }


@pytest.mark.parametrize(
    "moment",
    [
        "2030-01-01T00:00:00Z",
        "2030-01-01T01:00+01:00",
        "2030-01-01",
        1893456000000,
        "1893456000000",
    ],
)
def test_expiry_is_iso_or_epoch_milliseconds(moment):
    config = load_config(variables(api_keys=[{**RECORD, "expiresAt": moment}]))
    assert config.api_keys[0].to_json()["expiresAt"] == "2030-01-01T00:00:00.000Z"


@pytest.mark.promise(26)
def test_every_problem_is_listed_at_once_and_without_secrets():
    config, problems = read_config(
        variables(
            api_keys=[{**RECORD, "id": "a_b"}, {"id": "b", "hash": SECRET, "scope": []}],
            oauth={**COMPANY, "introspection": {**INTROSPECTION, "url": f"http://a:{SECRET}@b/"}},
            tool_scopes=f'{{"a": {SECRET}',
            rate_limit="fast",
            max_sessions="-1",
            audit="maybe",
            rate_limt="1/1",
            admin_role="root",
        )
    )
    assert [each.split(":")[0].removeprefix("APPIUM_MCP_AUTH_") for each in problems] == [
        "RATE_LIMT",
        "API_KEYS[0].id",
        "API_KEYS[1].hash",
        "API_KEYS[1].subject",
        "API_KEYS[1].scopes",
        "API_KEYS[1].scope",
        "OAUTH[0].introspection.url",
        "TOOL_SCOPES",
        "RATE_LIMIT",
        "MAX_SESSIONS",
        "AUDIT",
    ]
    assert SECRET not in "".join(problems)
    assert config.admin_role == "root"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"api_keys": [RECORD, RECORD]}, "more than one key has the id ci"),
        ({"api_keys": [{**RECORD, "hash": "0" * 64}]}, "hash and secret disagree"),
        ({"api_keys": [{**RECORD, "secret": " "}]}, "a secret is one line"),
        ({"api_keys": [{**RECORD, "secret": "s" * 100_000}]}, "1 to 1024"),
        ({"api_keys": [{**RECORD, "id": "i" * 129}]}, "1 to 128"),
        ({"api_keys": [{**RECORD, "subject": "s" * 100_000}]}, "at most 512"),
        ({"api_keys": [{**RECORD, "expiresAt": "soon"}]}, "ISO 8601"),
        ({"api_keys": [{**RECORD, "expiresAt": 1e30}]}, "ISO 8601"),
        ({"oauth": {"issuer": "https://login.example.com"}}, "audience"),
        ({"oauth": {**COMPANY, "audience": []}}, "audience"),
        ({"oauth": {**COMPANY, "issuer": "http://login.example.com"}}, "https"),
        ({"oauth": {**COMPANY, "jwksUri": "http://keys.example.com"}}, "https"),
        ({"oauth": {**COMPANY, "jwksUri": "file:///keys.json"}}, "URL"),
        ({"oauth": [COMPANY, {**COMPANY, "jwksUri": "https://b.example"}]}, "same jwksUri"),
        ({"default_scopes": 'a"b'}, "a scope is"),
        ({"rate_limit": "0/1000"}, "above zero"),
        ({"gateway_header": "two words"}, "one name"),
    ],
)
def test_a_bad_setting_names_its_cause(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        load_config(variables(**settings))


def test_an_opaque_token_has_only_one_issuer_to_go_to():
    entries = [
        {**COMPANY, "issuer": f"https://{name}.example", "introspection": INTROSPECTION}
        for name in "ab"
    ]
    with pytest.raises(ConfigError, match="only one issuer"):
        load_config(variables(oauth=entries))


@pytest.mark.parametrize(
    "entry",
    [
        GITHUB,
        GITLAB,
        {**GITLAB, "issuer": "https://gitlab.example.com"},
        {**GITHUB, "issuer": "https://git.example.com/_services/token"},
        {**GITHUB, "require": {"ref": "refs/heads/main"}},
        {**GITHUB, "require": {"repository": "*"}},
        {**GITHUB, "require": {"repository": ["my-org/app", "*/app"]}},
        {**GITHUB, "require": {"sub": "repo:*"}},
        {**GITHUB, "require": {"repository": "my-org*"}},
        {**GITHUB, "require": {"repository_owner": "my-*"}},
        {**GITLAB, "require": {"ci_config_ref_uri": "gitlab.com/*"}},
    ],
)
def test_a_ci_issuer_must_say_whose_jobs_it_admits(entry):
    with pytest.raises(ConfigError, match="whose jobs"):
        load_config(variables(oauth=entry))
    load_config(variables(oauth={**entry, "require": {"sub": "repo:my-org/*"}}))


def test_variables_that_kubernetes_adds_are_no_misspellings():
    assert read_config(variables(port="tcp://10.0.0.1:80", service_host="10.0.0.1"))[1] == []


def test_quotes_that_an_env_file_left_on_a_value_are_removed():
    config = load_config(variables(api_keys=f"'{json.dumps([RECORD])}'", rate_limit='"5/1000"'))
    assert (config.api_keys[0].id, config.rate_limit) == ("ci", (5, 1000))


@pytest.mark.promise(26)
def test_names_are_checked_against_the_catalogue():
    assert problems_at_start(tool_scopes={"mobile_clear_app": "x"}) == []
    misspelt, public = problems_at_start(
        tool_scopes={"appium_app_lifecycle.claer": "x"}, public_tools="appium_app_lifecycle"
    )
    assert "Did you mean appium_app_lifecycle.clear?" in misspelt
    assert "cannot be public" in public
    assert "is public" in problems_at_start(tool_scopes={"auth_login": "x"})[0]


@pytest.mark.promise(10)
async def test_a_short_secret_warns_on_loopback_and_stops_start_up_elsewhere(guard):
    short = [{**RECORD, "secret": "s" * 15}]
    assert problems_at_start(api_keys=short) == []
    assert problems_at_start(False, api_keys=[{**RECORD, "secret": "s" * 16}]) == []
    assert "fewer than 16" in problems_at_start(False, api_keys=short)[0]
    with capture_logs() as logs:
        guarded = await guard(api_keys=short)
    assert "loopback only" in logs[0]["event"]
    assert await guarded.outcome("ak_ci_" + "s" * 15) == "allowed"


async def test_no_credentials_and_no_ownership_are_warned_of(guard):
    with capture_logs() as logs:
        guarded = await guard(api_keys=[], enforce_ownership="false")
    assert "every protected call is denied" in logs[0]["event"]
    assert "any caller can drive" in logs[1]["event"]
    assert await guarded.outcome(f"ak_ci_{SECRET}") == "invalid_credential"


async def test_names_that_open_nothing_only_earn_a_warning(tmp_path):
    with capture_logs() as logs:
        async with running_lab(tmp_path, auth={"public_tools": "auth_whoami,appium_docs"}) as lab:
            assert (await lab.caller("first").call("auth_whoami")).data["subject"] == "first"
            refusal = await lab.caller_with(None).refused("auth_whoami")
    assert refusal["code"] == "missing_credential"
    assert "no tool or action appium_docs" in logs[0]["event"]
    assert "auth_whoami still needs a credential" in logs[1]["event"]


def test_the_longest_id_secret_and_subject_are_accepted():
    longest = {**RECORD, "id": "i" * 128, "secret": "s" * 1024, "subject": "s" * 512}
    assert load_config(variables(api_keys=longest)).api_keys[0].id == longest["id"]


def test_the_ci_entries_in_the_docs_are_valid():
    page = (ROOT / "docs" / "ci.md").read_text()
    jobs = re.search(r"## CI jobs.*?```json\n(.*?)```", page, re.DOTALL)[1]
    assert [entry.is_ci for entry in load_config(variables(oauth=jobs)).oauth] == [True, True]


class TestDotEnv:
    @pytest.fixture
    def file(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        return tmp_path / ".env"

    def test_is_read_as_people_save_it(self, file, monkeypatch):
        keys = json.dumps([{**RECORD, "secret": "${HOME}" + SECRET, "subject": "实验室"}], indent=1)
        text = (
            f"\ufeffexport LAB_A = one \n# note\n\nLAB_B=\nLAB_C=file\nLAB_D=file\nLAB_E='{keys}'\n"
        )
        file.write_text(text, encoding="utf-8", newline="\r\n")
        monkeypatch.setenv("LAB_C", " process ")
        monkeypatch.setenv("LAB_D", " ")
        read = {name: value for name, value in read_environment().items() if name[:4] == "LAB_"}
        assert read == {"LAB_A": "one", "LAB_C": "process", "LAB_D": "file", "LAB_E": keys}

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (f'A=1\n\n\nB="[{{"secret": "{SECRET}"}}]"\n'.encode(), r"\.env, line 4: expected"),
            (f"A=1\n{SECRET}\n".encode(), r"\.env, line 2: expected"),
            (f"A={SECRET}".encode("utf-16"), r"\.env, line 1: not UTF-8"),
            (b"#" * (MAX_FILE_BYTES + 1), "larger than"),
        ],
        ids=["quotes", "no name", "UTF-16", "too large"],
    )
    def test_a_fault_names_the_file_and_line(self, file, content, cause):
        file.write_bytes(content)
        with pytest.raises(ConfigError, match=cause) as raised:
            read_environment()
        assert SECRET not in str(raised.value)


@pytest.mark.slow
def test_keys_and_settings_load_without_the_heavy_libraries():
    script = (
        "import sys, appium_mcp.cli.keys, appium_mcp.cli.clients\n"
        "print(*{'aiohttp', 'jwt', 'limits', 'selenium', 'structlog'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
