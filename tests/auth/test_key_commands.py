"""`keygen` and `keys` beside a running server that shares their state folder."""

import asyncio
import json
import re
import sys
import time
from datetime import datetime

import pytest

from appium_mcp.cli import run_command
from appium_mcp_auth import load_config, sha256_hex
from tests.auth.guarded import variables
from tests.support.lab import KEYS, token

CI = ("keygen", "--id=ci", "--subject", "ci-bot")


@pytest.fixture
def run(capsys):
    """What a command prints, after checking its exit status."""

    def in_thread(arguments):
        try:
            run_command(arguments)
        except SystemExit as ended:
            if isinstance(ended.code, str):  # As Python does.
                print(ended.code, file=sys.stderr)
                return 1
            return ended.code or 0
        return 0

    async def run(*arguments, status=0):
        capsys.readouterr()
        assert await asyncio.to_thread(in_thread, list(arguments)) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


async def works(lab, key):
    return not (await lab.caller_with(key).attempt("auth_whoami")).error


async def test_keygen_prints_a_header_and_a_record_that_belong_together(run, tmp_path):
    printed = await run(*CI)
    secret = re.search(r"Authorization: Bearer ak_ci_(\S{43})\n", printed)[1]
    [record] = load_config(variables(api_keys=re.search(r"\{.*\}", printed)[0])).api_keys
    assert (record.hash, record.scopes) == (sha256_hex(secret), ("appium:use",))
    assert not (tmp_path / "home").exists()


async def test_keygen_takes_every_flag(run):
    flags = "--scopes=a,b --kind=user --roles=admin --name=Nightly --expires-in=30d --json"
    made = json.loads(await run(*CI, *flags.split(), "--secret=my_own_long_secret"))
    expires_at = datetime.fromisoformat(made["record"].pop("expiresAt")).timestamp()
    assert expires_at == pytest.approx(time.time() + 30 * 86_400, abs=60)
    assert made == {
        "token": "ak_ci_my_own_long_secret",
        "record": {
            "id": "ci",
            "hash": sha256_hex("my_own_long_secret"),
            "subject": "ci-bot",
            "kind": "user",
            "scopes": ["a", "b"],
            "roles": ["admin"],
            "name": "Nightly",
        },
    }


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--id=ci_bot", "--id: an id is"),
        ("--expires-in=30", "--expires-in: expected a duration"),
        ("--expires-in=9999999y", "--expires-in: expected a duration"),
        ("--expires-in=0d", "expired already"),
        ("--secret= ", "--secret: a secret is"),
        ("--scopes=apium:use", "Did you mean appium:use?"),
    ],
)
async def test_keygen_names_a_bad_flag(run, flag, cause):
    others = ["--subject=first"] if flag.startswith("--id") else CI[1:]
    assert cause in await run("keygen", *others, flag, status=2)


async def test_a_running_server_follows_save_rotate_and_revoke(run, lab):
    first = json.loads(await run(*CI, "--save", "--json"))["token"]
    assert await works(lab, first)
    assert "exists" in await run(*CI, "--save", status=1)
    [listed] = json.loads(await run("keys", "list", "--json"))
    assert (listed["id"], listed["state"], listed["source"]) == ("ci", "active", "saved")
    assert listed["lastUsedAt"]
    assert "hash" not in listed

    second = json.loads(await run("keys", "rotate", "ci", "--overlap", "5m", "--json"))["token"]
    assert [await works(lab, key) for key in (first, second)] == [True, True]
    lab.clock.offset += 300
    assert [await works(lab, key) for key in (first, second)] == [False, True]

    await run("keys", "revoke", "ci")
    assert not await works(lab, second)
    assert re.search(r"^ci +ci-bot +service .* revoked ", await run("keys", "list"), re.MULTILINE)


async def test_a_key_from_the_environment_is_revoked_with_or_without_it(run, lab, monkeypatch):
    assert await works(lab, token("first"))
    await run("keys", "revoke", "first")
    assert "--force" in await run("keys", "revoke", "second", status=1)
    await run("keys", "revoke", "second", "--force")
    monkeypatch.setenv("APPIUM_MCP_AUTH_API_KEYS", json.dumps(KEYS))
    await run("keys", "revoke", "bot")
    names = ("first", "second", "bot", "tester")
    assert [await works(lab, token(name)) for name in names] == [False, False, False, True]
