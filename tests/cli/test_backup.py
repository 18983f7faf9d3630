"""`backup` and `restore`: a restored lab opens whole, and a failure leaves nothing half done."""

import asyncio
import os
import stat
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from appium_mcp.cli.backups import restore_lab, save_lab
from appium_mcp.rules.secrets import Secret, StoredSecrets
from appium_mcp.settings import Settings
from appium_mcp_base.errors import CallError
from appium_mcp_store import StoreUnusable, open_store
from tests.cli.shell import finish, run, start
from tests.devices.cleanup.steps import clean, sign_in_by_the_icon
from tests.devices.lab.steps import create_error, states
from tests.support.lab import running_lab, until
from tests.support.processes import COMMAND
from tests.tools.device.conftest import download, upload

FILE = Path("lab.backup")
PASSWORD = "correct horse"
KEY = "a key of the operator's own, and long enough"
REDIS = pytest.param("redis", marks=pytest.mark.real)


async def save_secret(lab):
    settings = lab.server.settings
    stored = StoredSecrets(lab.services.store, settings.home, settings.secrets_key)
    await stored.save(Secret(name="SHOP", value=PASSWORD, allow=["key:first"]))


async def back_up(lab, file=FILE, with_artifacts=True, **otherwise):
    settings = lab.server.settings.model_copy(update=otherwise)
    return await save_lab(settings, file, with_artifacts=with_artifacts)


async def restore(folder, file=FILE, **settings):
    return await restore_lab(Settings(home=folder / "home", **settings), file, phones_unused=True)


async def typed_secret(lab):
    await lab.caller().create(device="android-0")
    await lab.caller().call("appium_set_value", strategy="text", selector="Password", secret="SHOP")
    return lab.phones["android-0"].app.password


@pytest.fixture
async def saved(lab):
    """A backup of a lab with a secret and an artifact."""
    await save_secret(lab)
    artifact_id = await upload(lab.caller(), "notes.txt", b"kept " * 100)
    await back_up(lab)
    return SimpleNamespace(artifact_id=artifact_id, content=FILE.read_bytes())


@pytest.mark.parametrize("into", ["sqlite", REDIS])
async def test_a_running_lab_is_restored_whole(tmp_path, store_url, into, request):
    target = request.getfixturevalue("redis_server").url + "/1" if into == "redis" else None
    async with running_lab(tmp_path / "old", store=store_url) as old:
        admin, first = old.caller("admin"), old.caller()
        await save_secret(old)
        made = await admin.call("auth_keys", action="create", keyId="ci", subject="ci-bot")
        token = (await first.call("auth_login", apiKey=first.token)).data["sessionToken"]
        await first.delete(await first.create("ios", label="before"))
        artifact_id = await upload(first, "notes.txt", b"kept")
        link = (await first.call("appium_artifacts", action="get", artifactId=artifact_id)).data
        await admin.call("appium_devices", action="drain", device="android-1", reason="new screen")
        await old.pass_time()
        history = (await first.call("appium_history")).data
        await back_up(old)

    await restore(tmp_path / "new", store=target)
    async with running_lab(tmp_path / "new", store=target) as new:
        first = new.caller_with(token)
        assert (await first.call("appium_history")).data == history
        assert (await states(first))["android-1"] == "drained"
        assert await download(first, link["downloadUrl"].replace(old.origin, new.origin)) == b"kept"
        whoami = await new.caller_with(made.data["token"]).call("auth_whoami")
        assert whoami.data["subject"] == "ci-bot"
        assert await typed_secret(new) == PASSWORD
        (token_key,) = await new.services.store.scan("auth/tokens/")
        assert 0 < await new.services.store.seconds_left(token_key) <= 3600


async def test_a_phone_that_was_leased_is_reset_before_anyone_else_gets_it(tmp_path, lab):
    phone = lab.phones["ios-0"]
    await lab.caller().create("ios")
    await lab.caller().call("appium_geolocation", action="set", latitude=1, longitude=2)
    await back_up(lab)
    await restore(tmp_path / "new")
    lab.appium.sessions.clear()  # Appium has long since dropped it.

    async with running_lab(tmp_path / "new", appium=lab.appium) as new:

        async def is_free():
            await new.pass_time(31)
            return (await states(new.caller()))["ios-0"] == "free"

        if phone.location:
            assert (await create_error(new.caller("second"), "ios"))["code"] == "device_busy"
        await until(is_free)
        assert phone.location is None


@pytest.mark.promise(37)
async def test_phones_that_may_have_been_lent_after_the_backup_wait_for_an_admin(tmp_path, lab):
    for name in ("first", "second"):
        session_id = await lab.caller(name).create(device="android-0")
        await sign_in_by_the_icon(lab.caller(name), name)
        await lab.caller(name).delete(session_id)
        if name == "first":
            await back_up(lab)
            await clean(lab, "android-0")
    await restore_lab(Settings(home=tmp_path / "new/home"), FILE)

    async with running_lab(tmp_path / "new", appium=lab.appium) as new:
        assert set((await states(new.caller())).values()) == {"kept"}
        assert "is kept" in (await create_error(new.caller(), device="android-0"))["message"]
        await clean(new, "android-0", share=True, everywhere=True)
        assert [n for n, s in (await states(new.caller())).items() if s == "kept"] == ["android-0"]
        await new.caller().create(device="android-1")


async def test_a_key_from_the_environment_comes_along(tmp_path):
    async with running_lab(tmp_path / "old", secrets_key=KEY) as old:
        await save_secret(old)
        await back_up(old)
    with pytest.raises(CallError, match="another key than APPIUM_MCP_SECRETS_KEY"):
        await restore(tmp_path / "new", secrets_key=KEY.upper())
    await restore(tmp_path / "same", secrets_key=KEY)
    assert not (tmp_path / "same/home/secrets.key").exists()
    await restore(tmp_path / "new")
    async with running_lab(tmp_path / "new") as new:
        assert await typed_secret(new) == PASSWORD


async def test_artifacts_that_are_left_out_are_not_listed_and_take_no_space(tmp_path, lab, saved):
    await back_up(lab, with_artifacts=False)
    await restore(tmp_path / "new")
    async with running_lab(tmp_path / "new") as new:
        assert await new.services.artifacts.ledger.owned_by("key:first") == []
        assert not await new.services.store.scan("artifact-totals/")


@pytest.mark.promise(41)
@pytest.mark.parametrize(
    ("harm", "told"),
    [
        (lambda home: (home / "secrets.key").unlink(), "cannot be read: SHOP"),
        (lambda home: next(home.glob("artifacts/[0-9a-f]*")).unlink(), "is not here"),
        (lambda home: next(home.glob("artifacts/[0-9a-f]*")).write_text("?"), "has changed"),
    ],
)
async def test_a_backup_that_would_not_be_whole_replaces_none(tmp_path, lab, saved, harm, told):
    harm(tmp_path / "home")
    with pytest.raises(CallError, match=told):
        await back_up(lab)
    assert FILE.read_bytes() == saved.content
    assert not list(tmp_path.glob("*.partial"))


async def test_a_backup_of_the_wrong_folder_or_to_the_wrong_place_is_refused(tmp_path, lab, saved):
    with pytest.raises(CallError, match="is empty"):
        await back_up(lab, home=tmp_path / "mistyped")
    for taken in (tmp_path / "home", tmp_path / "home/store.sqlite3"):
        with pytest.raises(CallError, match="is not a backup"):
            await back_up(lab, taken)
    with pytest.raises(CallError, match="No such file or directory"):
        await back_up(lab, tmp_path / "nowhere" / FILE)
    assert FILE.read_bytes() == saved.content


@pytest.mark.promise(41)
async def test_the_file_is_private_and_synced_before_it_takes_its_name(tmp_path, lab, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), FILE.exists())))
    await back_up(lab)
    (file, named_then), (folder, named_later) = synced
    assert (file.st_ino, file.st_size) == (FILE.stat().st_ino, FILE.stat().st_size)
    assert (named_then, named_later, folder.st_ino) == (False, True, tmp_path.stat().st_ino)
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600


@pytest.mark.slow
@pytest.mark.promise(41)
async def test_a_kill_during_a_backup_leaves_the_last_one(tmp_path, saved):
    artifact = next(tmp_path.glob("home/artifacts/[0-9a-f]*"))
    artifact.unlink()
    os.mkfifo(artifact)  # The backup waits there, with the store's rows already written.
    process = await start("backup", FILE, command=COMMAND)
    with await asyncio.to_thread(artifact.open, "wb"):
        process.kill()
        await finish(process)
    assert FILE.read_bytes() == saved.content


async def test_a_file_that_is_cut_short_or_damaged_anywhere_restores_nothing(tmp_path, saved):
    whole, bad = saved.content, Path("bad.backup")
    with zipfile.ZipFile(FILE) as archive:
        inside = [each.header_offset + 60 + len(each.filename) for each in archive.infolist()]
    with zipfile.ZipFile("app.zip", "w") as foreign:
        foreign.writestr("manifest.json", '{"name": "an app"}')
    for content in (
        *(whole[:size] for size in range(0, len(whole), 97)),
        *(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in inside),
        Path("app.zip").read_bytes(),
        (tmp_path / "home/store.sqlite3").read_bytes(),
    ):
        bad.write_bytes(content)
        with pytest.raises(CallError, match="not a backup of a lab, or it is cut short"):
            await restore(tmp_path / "new", bad)
    assert not (tmp_path / "new").exists()


def rewritten(change):
    """The backup, with each part's name and content passed through `change`."""
    with zipfile.ZipFile(FILE) as source, zipfile.ZipFile("edited.backup", "w") as copy:
        for name in source.namelist():
            copy.writestr(*change(name, source.read(name)))
    return Path("edited.backup")


async def test_a_backup_of_a_later_release_or_with_a_path_in_it_is_refused(tmp_path, saved):
    later = rewritten(lambda name, data: (name, data.replace(b'_format": ', b'_format": 9')))
    with pytest.raises(StoreUnusable, match="Upgrade appium-mcp-auth"):
        await restore(tmp_path / "new", later)
    climbing = rewritten(lambda name, data: (name.replace("artifacts/", "artifacts/../"), data))
    with pytest.raises(CallError, match="not a backup"):
        await restore(tmp_path / "new", climbing)
    assert not (tmp_path / "new").exists()


async def test_another_labs_store_or_key_is_left_alone(tmp_path, saved):
    other = await open_store(home := tmp_path / "other/home")
    await other.commit({"auth/keys/theirs": "{}"})
    with pytest.raises(CallError, match="already holds a lab"):
        await restore(tmp_path / "other")
    assert not (home / "secrets.key").exists()
    await other.commit({"auth/keys/theirs": None})
    await other.close()
    (home / "secrets.key").write_text("theirs")
    with pytest.raises(CallError, match="another lab's key"):
        await restore(tmp_path / "other")
    assert (home / "secrets.key").read_text() == "theirs"


async def test_a_restore_that_fails_part_way_can_be_run_again(tmp_path, saved):
    (home := tmp_path / "new/home").mkdir(parents=True)
    (home / "artifacts").write_text("in the way")
    with pytest.raises(CallError, match="Nothing was restored"):
        await restore(tmp_path / "new")
    assert not (home / "secrets.key").exists()
    (home / "artifacts").unlink()
    assert (await restore(tmp_path / "new")).artifacts == 1


async def test_start_up_names_the_secrets_that_it_cannot_read(tmp_path, saved):
    await restore(tmp_path / "new")
    (tmp_path / "new/home/secrets.key").unlink()
    with capture_logs() as lines:
        async with running_lab(tmp_path / "new"):
            errors = [each["event"] for each in lines if each["log_level"] == "error"]
    assert ["cannot be read: SHOP" in each for each in errors] == [True]


@pytest.mark.slow
async def test_the_commands(tmp_path, saved):
    backed_up = await run("backup", FILE)
    assert (backed_up.status, "1 secret and 1 artifact" in backed_up.out) == (0, True)
    assert (await run("restore", FILE)).status == 1
    new = {"APPIUM_MCP_HOME": tmp_path / "new"}
    assert (await run("restore", FILE, **new)).status == 0
    assert "SHOP" in (await run("secrets", "list", **new)).out
    assert "cannot be read" not in (await run("doctor", **new)).out
    (tmp_path / "new/secrets.key").write_text("another")
    examined = await run("doctor", **new)
    assert (examined.status, "cannot be read: SHOP" in examined.out) == (1, True)
