"""Every route and command in the policy's tables, so that a new one is covered as it is added."""

import pytest

from appium_mcp.doors.webdriver.policy.commands import (
    CAPABILITIES,
    EXECUTE,
    MOBILE_COMMANDS,
    QUIT,
    RESULT,
    ROUTES,
)
from tests.doors.webdriver.client import Suite
from tests.support.lab import running_lab

SCRIPTS = (*(f"mobile: {name}" for name in MOBILE_COMMANDS), RESULT, "return 1", None)
EVERYTHING = [
    *((route, None) for route in (*ROUTES, *CAPABILITIES, QUIT, "GET unlisted")),
    *((route, {"script": script, "args": []}) for route in EXECUTE for script in SCRIPTS),
]


async def answers(suite):
    found = []
    for route, body in EVERYTHING:
        method, _, path = route.partition(" ")
        answer = await suite.attempt(method, path.replace("*", "1"), body)
        found.append((answer.status, answer.error, answer.message.replace(suite.session_id, "")))
    return found


@pytest.mark.promise(1, 2)
async def test_anothers_session_is_answered_as_an_unknown_one(tmp_path):
    async with running_lab(tmp_path) as lab:
        owner, other, nobody = Suite.of(lab), Suite.of(lab, "second"), Suite.of(lab, None)
        await owner.start()
        await other.start()  # A caller's only session is never taken for the one that it names.
        lab.appium.requests.clear()
        other.session_id = nobody.session_id = owner.session_id
        foreign = await answers(other)
        other.session_id = "00000000-0000-4000-8000-000000000000"
        assert foreign == await answers(other)
        assert {answer[:2] for answer in foreign} == {(404, "invalid session id")}
        assert {answer[0] for answer in await answers(nobody)} == {401}
        assert lab.commands() == []


@pytest.mark.promise(1)
@pytest.mark.parametrize(
    "path",
    [
        "../{other}/source",
        "%2e%2e/{other}/source",
        "element/..%2F..%2F{other}%2Fsource%3F/text",
        "element/%252e%252e%252f%252e%252e%252f{other}/text",
        "element/..%5C..%5C{other}/text",
        "element/%2e%2e/attribute/%2e%2e",
        "element/1/attribute/a%3Fb",
        "element/1/attribute/a%23b",
        "element/1/attribute/a%0D%0Ab",
        "element/1/attribute/%FF",
        "source;/../../{other}/source",
    ],
)
async def test_no_path_reaches_another_session_or_route(lab, suite, path):
    other = Suite.of(lab, "second")
    await other.start()
    lab.appium.requests.clear()
    assert (await suite.attempt("GET", path.format(other=other.session_id))).status in (400, 404)
    assert lab.commands() == []
