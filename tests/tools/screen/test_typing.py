import json

import pytest

from appium_mcp.tools.screen.set_value import MAX_TYPED_CHARACTERS
from tests.devices.screen.sources import android, band, view
from tests.tools.screen.flows import (
    MARKER,
    PASSWORD,
    answering,
    by_text,
    posted,
    refs,
    sign_in_steps,
)

READS = ("/text", "/attribute/value")


async def type_into(driving, field, text, **more):
    return await driving.caller.attempt("appium_set_value", **by_text(field), text=text, **more)


@pytest.mark.parametrize("as_keys", [False, True])
async def test_text_in_any_script_arrives_unchanged_and_is_read_back(driving, as_keys):
    text = "Zoë 日本語 مرحبا 👩‍💻 '\"; $(id)"
    reply = await type_into(driving, "Username", text, w3cActions=as_keys)
    assert driving.phone.app.username == text
    assert reply.text.endswith("; verified.")


async def test_typing_adds_unless_asked_to_clear(driving):
    await type_into(driving, "Username", "one")
    assert 'now reads "onetwo"' in (await type_into(driving, "Username", "two")).text
    await type_into(driving, "Username", "x" * MAX_TYPED_CHARACTERS, clear=True)
    assert driving.phone.app.username == "x" * MAX_TYPED_CHARACTERS
    assert "verified" in (await type_into(driving, "Username", "", clear=True)).text
    assert driving.phone.app.username == ""


async def test_a_field_that_formats_its_input_is_no_failure(driving):
    async def format_number(received):
        if received.path.endswith(READS) and driving.phone.app.username:
            driving.phone.app.username = "(555) 010"

    driving.lab.appium.intercept = format_number
    assert 'now reads "(555) 010"' in (await type_into(driving, "Username", "555010")).text


async def test_text_that_does_not_arrive_is_a_failure(driving):
    driving.phone.ignored = {"type"}
    assert (await type_into(driving, "Username", "lost")).code == "effect_absent"
    assert len(posted(driving.lab, "/value")) == 1


async def test_what_cannot_be_read_back_is_said_to_be_unchecked(driving):
    reply = await driving.caller.call("appium_set_value", text="blind", w3cActions=True)
    assert reply.text == (
        "Typed hidden text into the focused element; the effect could not be checked. "
        "No field has the focus, so it may have gone nowhere."
    )
    answering(driving.lab, READS, error="stale element reference")
    assert "could not be checked" in (await type_into(driving, "Username", "a")).text


async def test_the_active_element(driving):
    await type_into(driving, "Username", "a", w3cActions=True)
    reply = await driving.caller.call("appium_get_active_element")
    assert reply.text.startswith(f"elementId '{await driving.caller.find('username')}'\n")


@pytest.mark.promise(14)
async def test_a_password_is_in_no_reply_log_audit_line_trace_or_test(driving, capfd, tmp_path):
    caller, lab = driving.caller, driving.lab
    field, ref = await caller.find("password"), (await refs(caller))("password field")
    driving.phone.app.give_focus("password")
    replies = [
        await caller.call("appium_set_value", elementUUID=field, text=PASSWORD, observe=True),
        await caller.call("appium_set_value", elementUUID=ref, text=PASSWORD, clear=True),
        await caller.call("appium_set_value", text=PASSWORD, w3cActions=True),
        await caller.attempt("appium_set_value", text=PASSWORD, elementUUID=ref, extra=1),
        await caller.call("appium_get_text", elementUUID=ref),
    ]
    assert driving.phone.app.password == PASSWORD * 2

    echo = f"Cannot type {PASSWORD} as {json.dumps(PASSWORD)} or {'|'.join(PASSWORD)}"
    typing = ("/value", "/actions", "/execute/sync")
    answering(lab, typing, error="unknown error", message=echo, method="POST")
    driving.phone.app.password = ""
    keys = [{"type": "key", "id": "k", "actions": [{"type": "keyDown", "value": "m"}]}]
    failures = [
        await caller.attempt("appium_set_value", elementUUID=field, text=PASSWORD),
        await caller.attempt("appium_set_value", text=PASSWORD, w3cActions=True),
        await caller.attempt("appium_perform_actions", actions=keys),
    ]
    assert [reply.code for reply in failures] == ["device_error"] * 3
    lab.appium.intercept = None

    replies.append(await caller.call("appium_batch", steps=sign_in_steps(), observe=True))
    for kind in ("pytest", "webdriverio", "trace"):
        replies.append(await caller.call("appium_generate_tests", format=kind))
    await caller.delete(driving.session_id)
    await lab.pass_time()
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b'"withheld":"password"' in files
    everything = str([replies, failures, lab.audit, capfd.readouterr(), files])
    assert MARKER not in everything
    assert "|".join(MARKER) not in everything


@pytest.mark.promise(14)
@pytest.mark.parametrize("platform", ["android"])
async def test_a_password_that_the_device_gives_away_is_masked(driving):
    caller, field = driving.caller, await driving.caller.find("password")
    answering(driving.lab, "/attribute/text", MARKER)
    reply = await caller.call("appium_get_element_attribute", elementUUID=field, attribute="text")
    assert reply.text.endswith(": •••")

    answering(
        driving.lab, "/source", android(view("EditText", band(0), text=MARKER, password=True))
    )
    for tool in ("appium_get_page_source", "appium_snapshot", "generate_locators"):
        assert MARKER not in (await caller.call(tool)).text
    revealed = view("EditText", band(0), text=MARKER, hint="Password", password=False)
    answering(driving.lab, "/source", android(revealed))
    assert MARKER not in (await caller.call("appium_snapshot")).text


@pytest.mark.promise(14)
async def test_keys_that_go_on_to_the_next_field_are_hidden(driving):
    reply = await type_into(driving, "Username", f"first\t{PASSWORD}", w3cActions=True)
    trace = await driving.caller.call("appium_generate_tests", format="trace")
    assert "hidden text" in reply.text
    assert MARKER not in reply.text + trace.text


@pytest.mark.promise(14)
async def test_what_holds_no_value_is_neither_typed_into_nor_tapped(driving):
    reply = await type_into(driving, "Sign in", PASSWORD)
    trace = await driving.caller.call("appium_generate_tests", format="trace")
    assert reply.code == "invalid_arguments"
    assert not driving.phone.events
    assert MARKER not in reply.text + trace.text
