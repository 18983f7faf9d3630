import asyncio
import hashlib
from pathlib import Path

import aiohttp
import pytest

from appium_mcp.artifacts.builds import Builds
from appium_mcp.artifacts.files import MAX_UPLOAD_SECONDS, ArtifactFiles
from appium_mcp.artifacts.ledger import MAX_ARTIFACTS
from appium_mcp.artifacts.service import LINK_SECONDS, Artifacts
from appium_mcp_base.errors import CallError
from appium_mcp_devices.lab.replica import Replica
from appium_mcp_devices.owner import Owner
from tests.artifacts.conftest import LIMITS, maker


async def in_pieces(size):
    """A body of unknown length."""
    for start in range(0, size, 10_000):
        yield b"x" * min(10_000, size - start)


async def becomes(check):
    async with asyncio.timeout(10):
        while not await check():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def half_sent(site, link):
    url = aiohttp.client.URL(link.url)
    _, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(f"PUT {url.path} HTTP/1.1\r\nHost: x\r\nContent-Length: 900\r\n\r\nhalf".encode())
    await becomes(lambda: site.store.scan("artifacts/"))
    return writer


async def test_what_was_uploaded_comes_back_and_never_as_a_page(site):
    page = b"<script>alert(1)</script>"
    status, kept = await site.put(page, name='C:\\out\\..\\"ré\r\nport".html')
    assert (status, kept["sha256"]) == (201, hashlib.sha256(page).hexdigest())
    link = await site.artifacts.link_to(maker(), await site.artifacts.find("first", kept["id"]))
    assert link.endswith("/_r%C3%A9__port_.html")
    async with site.http.get(link) as response:
        assert await response.read() == page
        assert response.content_type == "application/octet-stream"
        assert response.headers["Content-Disposition"] == "attachment"
        assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.promise(6)
async def test_anothers_artifact_looks_like_one_that_does_not_exist(site):
    artifact = await site.artifacts.save("first", "app.apk", b"app")
    answers = set()
    for artifact_id in (
        artifact.id,
        "artifact:" + "0" * 32,
        "artifact:../first/" + artifact.id[9:],
    ):
        for use in (site.artifacts.find, site.artifacts.delete):
            with pytest.raises(CallError) as refusal:
                await use("second", artifact_id)
            answers.add(str(refusal.value))
        with pytest.raises(CallError) as refusal:
            await Builds(site.artifacts).check(Owner("second", frozenset()), artifact_id, None)
        answers.add(str(refusal.value))
    assert len(answers) == 1
    assert await site.artifacts.ledger.owned_by("second") == []
    assert await site.artifacts.ledger.owned_by("first") == [artifact]


@pytest.mark.promise(24)
@pytest.mark.parametrize("body", [lambda size: b"x" * size, in_pieces], ids=["sized", "chunked"])
async def test_a_file_has_a_size_limit(site, body):
    for size in (LIMITS.max_bytes + 1, 9 * LIMITS.max_bytes):
        status, answer = await site.put(body(size))
        assert (status, answer["error"]["code"]) == (413, "too_large")
        assert await site.is_empty()
    assert (await site.put(body(LIMITS.max_bytes)))[1]["size"] == LIMITS.max_bytes


@pytest.mark.promise(24)
async def test_the_quota_holds_under_simultaneous_uploads_and_is_each_owners_own(site):
    answers = await asyncio.gather(*(site.put(b"x" * 50_000) for _ in range(20)))
    assert sorted(status for status, _ in answers) == [201] * 5 + [413] * 15
    assert (await site.put(in_pieces(1)))[0] == 413
    assert (await site.put(b"x", owner="second"))[0] == 201
    await site.artifacts.delete("first", (await site.artifacts.ledger.owned_by("first"))[0].id)
    assert (await site.put(in_pieces(50_000)))[0] == 201


class Distant:
    """A store across a network: others get their turn between a read and a write."""

    def __init__(self, store):
        self.get, self.scan, self._store = store.get, store.scan, store

    async def commit(self, changes, **conditions):
        await asyncio.sleep(0)
        return await self._store.commit(changes, **conditions)


@pytest.mark.promise(24)
async def test_replicas_share_one_quota_and_give_all_of_it_back(site):
    def replica():
        own = Replica(site.store, None)
        files = ArtifactFiles(Distant(site.store), site.folder, LIMITS, site.clock, own)
        return Artifacts(files, site.links, str, ())

    replicas = [replica() for _ in range(3)]
    saving = (each.save("first", "a", b"x" * 50_000) for each in replicas * 4)
    outcomes = await asyncio.gather(*saving, return_exceptions=True)
    assert [each.code for each in outcomes if isinstance(each, CallError)] == ["too_large"] * 7
    site.clock.now += LIMITS.ttl_seconds
    await asyncio.gather(*(each.files.sweep() for each in replicas))
    assert await site.is_empty()


@pytest.mark.promise(24)
async def test_the_number_of_files_has_a_limit(site):
    await site.store.commit({"artifact-totals/first": f"[0,{MAX_ARTIFACTS - 1}]"})
    assert [(await site.put(b"x"))[0] for _ in range(2)] == [201, 413]


async def test_an_interrupted_upload_leaves_nothing_and_its_link_then_takes_one_file(site):
    link = await site.artifacts.upload_link(maker(), "app.apk", "first")
    writer = await half_sent(site, link)
    assert await site.artifacts.ledger.owned_by("first") == []
    writer.close()
    await becomes(site.is_empty)
    for data, status in ((b"whole", 201), (b"other", 409)):
        async with site.http.put(link.url, data=data) as response:
            assert response.status == status
    assert (
        await site.artifacts.read(await site.artifacts.find("first", link.artifact_id)) == b"whole"
    )


async def test_a_sweep_reads_one_owner_at_a_time_and_lets_others_run(site, monkeypatch):
    for owner in ("first", "first", "evidence:team:shop", "oauth:https://id.example/a#b c"):
        await site.artifacts.save(owner, "a.txt", b"x")
    scan, sizes, between = site.store.scan, [], []

    async def counted(folder):
        found = await scan(folder)
        if folder.startswith("artifacts/"):
            assert len(between) == len(sizes)
            sizes.append(len(found))
            asyncio.get_running_loop().call_soon(between.append, folder)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(site.store, "scan", counted)
        await site.artifacts.files.sweep()
    assert sorted(sizes) == [1, 1, 2]
    site.clock.now += LIMITS.ttl_seconds
    await site.artifacts.files.sweep()
    assert await site.is_empty()


async def test_an_upload_that_never_ends_is_swept(site):
    writer = await half_sent(site, await site.artifacts.upload_link(maker(), "app.apk", "first"))
    site.clock.now += MAX_UPLOAD_SECONDS
    await site.artifacts.files.sweep()
    assert await site.is_empty()
    writer.close()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's always-full device")
async def test_a_full_disk_leaves_nothing_and_names_no_path(site):
    link = await site.artifacts.upload_link(maker(), "app.apk", "first")
    site.folder.mkdir()
    (site.folder / link.artifact_id.removeprefix("artifact:")).symlink_to("/dev/full")
    async with site.http.put(link.url, data=b"app") as response:
        message = (await response.json())["error"]["message"]
    assert "No space left" in message
    assert "/" not in message
    assert await site.is_empty()


async def test_an_empty_body_or_a_form_is_refused_with_the_right_command(site):
    for body in (b"", aiohttp.FormData({"file": "app"}, default_to_multipart=True)):
        status, answer = await site.put(body)
        assert (status, "curl -T" in answer["error"]["message"]) == (400, True)
        assert await site.is_empty()


async def test_links_and_then_files_expire(site):
    artifact = await site.artifacts.save("first", "video.mp4", b"video")
    link = await site.artifacts.link_to(maker(), artifact)
    (site.folder / ("f" * 32)).write_bytes(b"its record was lost")
    site.clock.now += LINK_SECONDS
    await site.artifacts.files.sweep()
    async with site.http.get(link) as response:
        assert (response.status, "expired" in await response.text()) == (404, True)
    assert len(list(site.folder.iterdir())) == 2
    site.clock.now += LIMITS.ttl_seconds + MAX_UPLOAD_SECONDS
    assert await site.artifacts.ledger.owned_by("first") == []
    await site.artifacts.files.sweep()
    assert await site.is_empty()
