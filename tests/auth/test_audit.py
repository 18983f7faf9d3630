import json
import os
import threading
from datetime import datetime

import pytest

from appium_mcp_auth import Access, Call, CallError
from appium_mcp_auth.stderr_lines import MAX_WAITING_LINES, StderrLines
from tests.auth.guarded import KEY, SECRET


async def test_a_line_says_who_what_which_device_and_why(guard, clock):
    guarded = await guard()
    call = Call("appium_gesture", "tap", Access.USE, {}, KEY, "192.0.2.1", "request-1")
    await guarded.plugin.before_call(call)
    call.session_id, call.device, call.notes["holder"] = "s-1", "pixel-8", "line\nbreak"
    await guarded.plugin.after_call(call, CallError("cancelled", "The caller left."))
    [line] = guarded.audit
    assert datetime.fromisoformat(line.pop("time")).timestamp() == pytest.approx(
        clock.now, abs=0.01
    )
    assert line == {
        "event": "audit",
        "decision": "allow",
        "tool": "appium_gesture",
        "action": "tap",
        "address": "192.0.2.1",
        "requestId": "request-1",
        "caller": "key:ci-bot",
        "subject": "ci-bot",
        "credential": "api_key",
        "keyId": "ci",
        "sessionId": "s-1",
        "device": "pixel-8",
        "code": "cancelled",
        "notes": {"holder": "line\nbreak"},
    }
    assert guarded.lines[0].count(b"\n") == 1


@pytest.mark.promise(14)
async def test_no_line_or_error_holds_a_credential_or_an_argument(guard, issuer):
    guarded = await guard(oauth=issuer.entry())
    token, signed = await guarded.login(), issuer.token()
    credentials = [KEY, token, signed, SECRET, f"ak_{SECRET}"]
    results = [
        await guarded.call(each + ending, text="typed-marker")
        for each in credentials
        for ending in ("", "x")
    ]
    call = Call("tool", None, Access.USE, {}, KEY, "192.0.2.1", "request-1")
    await guarded.plugin.after_call(call, CallError("not_allowed", "typed-marker"))
    assert len(guarded.lines) == len(results) + 1
    shown = f"{guarded.lines} {results} {call}"
    for secret in (SECRET[:16], token[3:], signed[-40:], "typed-marker"):
        assert secret not in shown


async def test_other_requests_are_audited_when_refused(guard):
    guarded = await guard()
    where = {"method": "tools/list", "request_id": "request-2"}
    assert (await guarded.plugin.identify(KEY, "192.0.2.1", **where)).subject == "ci-bot"
    with pytest.raises(CallError):
        await guarded.plugin.identify(KEY + "x", "192.0.2.1", **where)
    [line] = guarded.audit
    assert (line["decision"], line["tool"], line["keyId"]) == ("deny", "tools/list", "ci")


async def test_audit_can_be_turned_off(guard):
    guarded = await guard(audit="false")
    await guarded.call(KEY)
    assert guarded.lines == []


@pytest.mark.parametrize("blocking", [True, False])
def test_a_stalled_reader_stops_nobody_and_learns_what_it_missed(blocking):
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    lines, total = StderrLines(writing), 3 * MAX_WAITING_LINES
    for number in range(total):
        lines.write(b'{"number":%d}\n' % number)
    threading.Thread(target=lambda: (lines.close(), os.close(writing))).start()
    with os.fdopen(reading) as pipe:
        *written, gap = map(json.loads, pipe)
    numbers = [line["number"] for line in written if "number" in line]
    assert numbers == sorted(numbers)
    assert len(numbers) >= MAX_WAITING_LINES
    assert gap["event"] == "audit_gap"
    assert len(numbers) + sum(line.get("lostLines", 0) for line in (*written, gap)) == total
