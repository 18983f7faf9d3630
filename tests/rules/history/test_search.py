"""Filters, pages and the export."""

import csv
import io
import re
import shlex
from itertools import combinations

import pytest

from appium_mcp.rules.history import service
from appium_mcp.tools.lab import history as history_tool
from appium_mcp_base.times import iso_time
from tests.cli import shell
from tests.rules.history.reading import labels, past_session, rows
from tests.support.lab import inventory_for, running_lab, simulated_appium, token
from tests.support.programs import ROOT


async def test_every_combination_of_filters_gives_just_its_sessions(stored_lab):
    lab, made = stored_lab, []
    for caller in ("first", "second"):
        for device in ("android-0", "ios-0"):
            for label in ("Smoke", "nightly"):
                session_id = await past_session(lab.caller(caller), label, device)
                facts = {"caller": caller, "device": device, "label": label}
                made.insert(0, (session_id, facts))
    wanted = {"caller": "second", "device": "ios-0", "label": "Smoke"}
    for size in range(4):
        for chosen in map(dict, combinations(wanted.items(), size)):
            shouted = {name: value.upper() for name, value in chosen.items()}
            found = [row["sessionId"] for row in await rows(lab.caller("admin"), **shouted)]
            assert found == [each for each, facts in made if chosen.items() <= facts.items()]


@pytest.mark.promise(6)
async def test_a_caller_finds_only_its_own_whatever_it_asks(lab):
    await past_session(lab.caller("first"), "theirs")
    await past_session(lab.caller("second"), "mine")
    second = lab.caller("second")
    for filters in ({}, {"device": "android-0"}, {"caller": "second"}, {"caller": "key:second"}):
        assert await labels(second, **filters) == ["mine"]
    for filters in ({"caller": "first"}, {"caller": "key:first"}, {"label": "theirs"}):
        assert await labels(second, **filters) == []
    assert await labels(lab.caller("admin")) == ["mine", "theirs"]
    assert lab.audit[-1]["notes"]["shown"] == "every caller"


async def test_a_device_is_found_by_its_udid_too(tmp_path):
    async with simulated_appium({"R58M": "android"}) as appium:
        inventory = inventory_for(appium.url, {"R58M": "android"})
        inventory = inventory.replace("[devices.R58M]", "[devices.android-pixel]")
        async with running_lab(tmp_path, inventory=inventory, appium=appium) as lab:
            await past_session(lab.caller(), "found", "android-pixel")
            assert await labels(lab.caller(), device="r58m") == ["found"]


async def test_times_bound_the_start(lab):
    caller, starts = lab.caller(), []
    for label in "abc":
        starts.append(iso_time(lab.clock() - 0.001))
        await past_session(caller, label)
        lab.clock.offset += 24 * 3600
    assert await labels(caller, since=starts[1]) == ["c", "b"]
    assert await labels(caller, since=starts[1], until=starts[2]) == ["b"]
    assert await labels(caller, since="30h", device="android-0") == ["c"]
    assert await labels(caller, until="60h ago") == ["a"]
    day = (await rows(caller, label="b"))[0]["startedAt"][:10]
    assert await labels(caller, since=day, until=day) == ["b"]
    assert await labels(caller, since="0001-01-01", until="9999-12-31") == ["c", "b", "a"]


async def all_pages(caller, **filters):
    pages, cursor = [], {}
    while True:
        page = (await caller.call("appium_history", **filters, **cursor)).data
        pages.append([row["label"] for row in page["sessions"]])
        if "nextCursor" not in page:
            return pages
        cursor = {"cursor": page["nextCursor"]}


async def test_pages_lose_and_repeat_nothing(lab, monkeypatch):
    caller = lab.caller()
    for number in range(5):
        await past_session(caller, f"run {number}", fails=number == 0)
    in_twos = [["run 4", "run 3"], ["run 2", "run 1"], ["run 0"]]
    assert await all_pages(caller, limit=2) == in_twos
    assert await all_pages(caller, limit=2, label="RUN") == in_twos
    assert len(await all_pages(caller, limit=5)) == 1

    monkeypatch.setattr(service, "MAX_EXAMINED", 2)
    assert await all_pages(caller, failed=True) == [[], [], ["run 0"]]
    assert await all_pages(caller, label="n 1") == [[], ["run 1"], []]
    short = (await caller.call("appium_history", failed=True)).data
    assert short["searchedBackTo"] == (await rows(caller))[1]["startedAt"]
    assert await all_pages(caller, label="run 0") == [["run 0"]]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"since": "last week"}, "'since' must be like"),
        ({"since": "1h", "until": "2h"}, "later than"),
        ({"cursor": "../x"}, "'nextCursor'"),
        ({"screen": "1"}, "needs the session's"),
        ({"id": "1", "sessionId": "2"}, "not both"),
        ({"id": "../steps"}, "no entry with that id"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(lab, arguments, said):
    assert said in (await lab.caller().refused("appium_history", **arguments))["message"]


async def exported(lab, caller, **filters):
    reply = (await caller.call("appium_history", format="csv", **filters)).data
    async with lab.http.get(reply["downloadUrl"]) as response:
        text = (await response.read()).decode("utf-8-sig")
    return reply, list(csv.DictReader(io.StringIO(text, newline="")))


async def test_the_export_has_the_whole_search_and_no_formula(lab, monkeypatch):
    monkeypatch.setattr(history_tool, "ROWS_AT_ONCE", 2)
    written = {
        'plain, "quoted" 日本語': 'plain, "quoted" 日本語',
        "=HYPERLINK(1)": "'=HYPERLINK(1)",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(1)": "'@SUM(1)",
        "a;=1": "a;'=1",
        "a\n =1": "a\n' =1",
    }
    await past_session(lab.caller("second"), "another's")
    for label in written:
        await past_session(lab.caller(), label)
    reply, table = await exported(lab, lab.caller())
    assert [row["label"] for row in reversed(table)] == list(written.values())
    assert (reply["rows"], table[0]["outcome"], table[0]["result"]) == (7, "completed", "")
    assert "nextCursor" not in reply

    monkeypatch.setattr(history_tool, "MAX_PAGES", 3)
    reply, table = await exported(lab, lab.caller("admin"))
    _, rest = await exported(lab, lab.caller("admin"), cursor=reply["nextCursor"])
    assert (len(table), [row["callerName"] for row in rest]) == (6, ["first", "second"])


async def test_the_manuals_examples(lab):
    await past_session(lab.caller(), "nightly 41", fails=True)
    await past_session(lab.caller(), "nightly")
    assert "Add *" in (await lab.caller().call("appium_history", label="nightly")).data["note"]
    page = (ROOT / "docs" / "dashboard.md").read_text().partition("## History")[2]
    signed_in = {"APPIUM_MCP_URL": lab.url, "APPIUM_MCP_TOKEN": token("first")}
    found, table = [
        (await shell.run(*shlex.split(words), **signed_in)).json
        for words in re.findall(r"^appium-mcp-auth (.*)", page, re.MULTILINE)
    ]
    assert ([row["label"] for row in found["sessions"]], table["rows"]) == (["nightly 41"], 2)
