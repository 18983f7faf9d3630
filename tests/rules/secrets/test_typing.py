"""From the operator's shell to the phone, and to nowhere else."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.cli.shell import run
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab

pytestmark = pytest.mark.promise(32)
TEXT = "c0rrect & <horse>"


async def store(*flags, text=TEXT, name="shop_password", **variables):
    flags = flags if "--allow" in flags else ("--everyone", *flags)
    ran = await run("secrets", "set", name, *flags, stdin=text.encode(), **variables)
    assert ran.status == 0, ran.err


def into(name, secret="SHOP_PASSWORD"):
    return {"strategy": "accessibility id", "selector": name, "secret": secret}


def everything_stored():
    files = Path(os.environ["APPIUM_MCP_HOME"]).rglob("*")
    return b"".join(each.read_bytes() for each in files if each.is_file())


async def test_it_reaches_a_password_field_and_no_other(driving):
    await store(text=f"\ufeff{TEXT}\r\n")
    caller, app = driving.caller, driving.phone.app
    assert (await caller.call("auth_whoami")).data["secrets"] == ["SHOP_PASSWORD"]
    for how in ({}, {"w3cActions": True}):
        refused = await caller.refused("appium_set_value", **into("username"), **how)
        assert (refused["code"], app.username) == ("not_allowed", "")
    assert "length verified" in (await caller.call("appium_set_value", **into("password"))).text
    assert app.password == TEXT
    exported = await caller.call("appium_generate_tests")
    assert "SHOP_PASSWORD" in exported.text
    await caller.delete(driving.session_id)
    await driving.lab.settle()
    assert b"c0rrect" not in everything_stored() + json.dumps(driving.lab.audit).encode()


async def test_only_the_allowed_learn_its_name_or_use_it(lab):
    await store("--allow", "Role:qa")
    first, tester = lab.caller(), lab.caller("tester")
    for caller in (first, tester):
        await caller.create()
    assert "secrets" not in (await first.call("auth_whoami")).data
    assert await first.refused("appium_set_value", **into("password")) == await first.refused(
        "appium_set_value", **into("password", "ABSENT")
    )
    await tester.call("appium_set_value", **into("password"))
    assert sorted(phone.app.password for phone in lab.phones.values()) == ["", "", TEXT]


async def test_it_stays_masked_at_both_doors_after_a_delete_and_a_restart(tmp_path, driving):
    await store("--any-field")
    await driving.caller.call("appium_set_value", **into("username"))
    assert driving.phone.app.username == TEXT
    assert (await run("secrets", "delete", "SHOP_PASSWORD")).status == 0
    driving.phone.clipboard = TEXT
    async with running_lab(tmp_path, appium=driving.lab.appium) as other:
        for lab in (driving.lab, other):
            suite, caller = Suite.of(lab), lab.caller()
            suite.session_id = driving.session_id
            for text in (
                (await caller.call("appium_snapshot")).text,
                (await caller.call("appium_get_page_source")).text,
                (await caller.call("appium_mobile_clipboard", action="get")).text,
                await suite.command("GET", "source"),
                await suite.command("GET", f"{await suite.find('username')}/text"),
            ):
                assert ("c0rrect" in text, "••••" in text) == (False, True)
            assert (await caller.call("appium_screenshot")).image
            await suite.script("lab: result", status="failed", reason=f"No {TEXT} here")
            trace = (await caller.call("appium_generate_tests", format="trace")).text
            assert ("c0rrect" in trace, "No ••••" in trace) == (False, True)


async def test_a_vault_is_asked_once_in_ten_minutes_and_its_answer_is_never_written(lab, tmp_path):
    runs, value = tmp_path / "runs", tmp_path / "value"
    script = f"open({str(runs)!r}, 'a').write('x'); print(open({str(value)!r}).read())"
    await store("--command", sys.executable, "-c", script, text="")
    caller = lab.caller()
    session_id = await caller.create()
    assert "status 1" in (await caller.refused("appium_set_value", **into("password")))["message"]
    value.write_text(TEXT)
    for seconds in (0, 400, 400):
        await lab.pass_time(seconds)
        await caller.call("appium_set_value", **into("password"), clear=True)
    assert (runs.read_text(), lab.appium.sessions[session_id].phone.app.password) == ("xxx", TEXT)
    assert b"c0rrect" not in everything_stored()


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["A"], b"", "4 to 4096 characters"),
        (["A"], b"user\tpassword", "has a tab"),
        (["A"], "pass\xa0word".encode(), "no-break space"),
        (["A"], "password".encode("utf-16-le"), "Save it as UTF-8"),
        (["A"], "hunter2".encode("utf-16"), "UTF-8"),
        (["A"], b"hunter2", "A is new, so say who may use it"),
        (["A", "--everyone", "--allow", "role:qa"], b"hunter2", "not both"),
        (["my secret"], b"hunter2", "NAME must"),
        (["A", "--allow", "qa"], b"hunter2", "--allow must be key:"),
    ],
)
async def test_a_bad_secret_is_refused_with_its_cause(arguments, stdin, cause):
    ran = await run("secrets", "set", *arguments, stdin=stdin)
    assert (ran.status, cause in ran.err, "hunter2" in ran.err) == (2, True, False)


async def test_secrets_are_not_kept_under_two_keys():
    await store(APPIUM_MCP_SECRETS_KEY="k" * 32)
    ran = await run("secrets", "set", "OTHER", "--everyone", stdin=b"hunter2")
    assert (ran.status, "another key" in ran.err) == (1, True)
    listed = await run("secrets", "list", "--json", APPIUM_MCP_SECRETS_KEY="k" * 32)
    assert [each["name"] for each in listed.json] == ["SHOP_PASSWORD"]


@pytest.mark.promise(39)
async def test_a_new_value_keeps_the_rules_and_doctor_names_what_is_open(lab):
    await store("--allow", "role:qa", "--any-field", text="the old value")
    await store(name="DEMO")
    renewed = await run("secrets", "set", "shop_password", stdin=TEXT.encode())
    assert renewed.out == "Saved SHOP_PASSWORD, for role:qa to type into any field.\n"
    outsider, tester = lab.caller(), lab.caller("tester")
    await outsider.create()
    assert (await outsider.refused("appium_set_value", **into("password")))["code"] == "not_allowed"
    phone = lab.appium.sessions[await tester.create()].phone
    await tester.call("appium_set_value", **into("username"))
    assert phone.app.username == TEXT
    assert "Every caller may use DEMO." in (await run("doctor", "--offline")).out
