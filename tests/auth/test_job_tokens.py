"""A CI job swaps its token of five minutes for one that lasts the job."""

import pytest

from tests.auth.issuer import running_issuer
from tests.doors.webdriver.client import Suite
from tests.support.lab import Clock, running_lab

pytestmark = pytest.mark.promise(11)
SIX_HOURS = 6 * 3600
JOB = {"sub": "repo:shop", "run_id": "7", "repository": "my-org/shop"}


@pytest.fixture
async def issuer():
    async with running_issuer(Clock()) as issuer:
        yield issuer


def lab_for(folder, issuer, require="my-org/*", **more):
    entry = issuer.introspecting_entry(require={"repository": require}, **more)
    return running_lab(folder, auth={"oauth": [entry]}, clock=issuer.clock)


@pytest.fixture
async def lab(tmp_path, issuer):
    async with lab_for(tmp_path, issuer) as lab:
        yield lab


def ci_token(issuer, **changes):
    return issuer.token(**JOB | {"exp": int(issuer.clock()) + 300} | changes)


async def exchanged(lab, token):
    reply = await lab.caller_with(None).call("auth_login", apiKey=token)
    return lab.caller_with(reply.data["sessionToken"])


async def refusal(caller):
    return (await caller.refused("auth_whoami"))["code"]


async def test_it_is_the_same_caller_for_six_hours_and_the_expired_token_is_nobody(lab, issuer):
    short = lab.caller_with(ci_token(issuer))
    job, session_id = await exchanged(lab, short.token), await short.create()
    assert lab.audit[0]["subject"] == "repo:shop"
    lab.clock.offset += 301
    assert await refusal(short) == "invalid_credential"
    assert (await job.refused("auth_login", apiKey=short.token))["code"] == "invalid_credential"
    await job.call("appium_snapshot", sessionId=session_id)
    await Suite(lab.http, lab.origin, {"Authorization": f"Bearer {job.token}"}).start()
    lab.clock.offset += SIX_HOURS - 301
    assert await refusal(job) == "invalid_credential"


async def test_only_a_services_jwt_is_exchanged(lab, issuer):
    issuer.opaque["opaque"] = issuer.claims(**JOB)
    job, person = await exchanged(lab, ci_token(issuer)), ci_token(issuer, run_id=None)
    for token in (job.token, person, "opaque"):
        await lab.caller_with(token).call("auth_whoami")
        assert (await job.refused("auth_login", apiKey=token))["code"] == "invalid_credential"


@pytest.mark.promise(39)
async def test_logging_out_ends_it_and_its_links(lab, issuer):
    job, other = [await exchanged(lab, ci_token(issuer)) for _ in range(2)]
    link = (await job.call("appium_artifacts", action="upload", name="a.apk")).data["uploadUrl"]
    await job.call("auth_logout")
    assert await refusal(job) == "invalid_credential"
    async with lab.http.put(link, data=b"a") as response:
        assert response.status == 404
    await other.call("auth_whoami")


async def test_a_block_ends_it_for_good(lab, issuer):
    job = await exchanged(lab, ci_token(issuer))
    caller = (await job.call("auth_whoami")).data["id"]
    await lab.caller("admin").call("auth_callers", action="block", caller=caller)
    assert await refusal(job) == "caller_blocked"
    await lab.caller("admin").call("auth_callers", action="unblock", caller=caller)
    assert await refusal(job) == "invalid_credential"
    await (await exchanged(lab, ci_token(issuer))).call("auth_whoami")


@pytest.mark.parametrize("change", [{"require": "other-org/*"}, {"jobTokenHours": 0}])
async def test_it_follows_the_operators_present_rules(tmp_path, issuer, change):
    async with lab_for(tmp_path, issuer) as lab:
        token = (await exchanged(lab, ci_token(issuer))).token
    async with lab_for(tmp_path, issuer) as lab:
        await lab.caller_with(token).call("auth_whoami")
    async with lab_for(tmp_path, issuer, **change) as lab:
        assert await refusal(lab.caller_with(token)) == "invalid_credential"
        await lab.caller_with(None).refused("auth_login", apiKey=ci_token(issuer))
