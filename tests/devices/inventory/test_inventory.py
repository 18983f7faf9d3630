from pathlib import Path

import pytest

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.inventory.file import MAX_FILE_BYTES, parse_inventory
from appium_mcp_devices.inventory.sources import InventoryFile
from tests.support.programs import ROOT

EXAMPLE = (ROOT / "devices" / "inventory.example.toml").read_text()


def parse(content, **environment):
    content = content.encode() if isinstance(content, str) else content
    return parse_inventory(content, Path("lab.toml"), environment)


def facts(content):
    return [vars(device) for device in parse(content).devices]


@pytest.mark.parametrize(
    "saved",
    [
        EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        EXAMPLE.replace('"android"', '" Android "').replace('"ios"', '"iOS"'),
        EXAMPLE.replace('"apps"', '"Apps"').replace('"role:qa"', '"Role: qa"'),
        EXAMPLE.replace('"emulator-5554"', "' emulator-5554 '").replace("\n", "  \n\n"),
    ],
    ids=["windows", "platform case", "list case", "spaces"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    assert facts(saved) == facts(EXAMPLE)


def test_names_may_be_in_any_script():
    assert parse(EXAMPLE.replace("pixel-8", '"試験機 1"')).devices[0].name == "試験機 1"


def test_a_password_from_the_environment_may_hold_anything():
    text = '[servers.cloud]\nurl = "https://${USER}:${KEY}@hub.example.com/wd/hub"\nslots = 2'
    inventory = parse(text, USER="a@b", KEY="p/a:s#s")
    url = inventory.servers[0].url
    assert (url.user, url.password, url.host) == ("a@b", "p/a:s#s", "hub.example.com")
    assert "p/a" not in repr(inventory)


def test_variables_are_filled_in_lists_too():
    text = EXAMPLE.replace('"key:ci-bot"', '"key:${BOT}"').replace('"reboot"', '"${VERB}"')
    clean = [vars(each) for each in parse(text, BOT="ci-bot", VERB="reboot").devices]
    assert clean == facts(EXAMPLE)


@pytest.mark.promise(26)
@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (("[servers.lab]", "[servers.lab"), "not valid TOML"),
        (("[servers.lab]", "[server.lab]"), "server: is unknown"),
        (("tags =", "tag ="), "devices.pixel-8.tag: is unknown; the keys are"),
        (('"android"', '"windows"'), "devices.pixel-8.platform"),
        (('"key:ci-bot"', '"ci-bot"'), "must be key:<subject>"),
        (("127.0.0.1:4723", "[]@"), "servers.lab.url"),
        (("127.0.0.1", "${HOST}"), "uses ${HOST}, which is not set"),
        (("00008130-000A1B2C3D4E5F60", "emulator-5554"), "is the same phone as 'pixel-8'"),
        (('"reboot"', '"{proxy}"'), "has {proxy}, which nothing fills in"),
        (("clear_proxy =", "boot ="), "set_proxy without clear_proxy"),
        (('"appium:platformVersion"', '"appium:udid"'), "sets the udid"),
        (("attach = true", 'ca_file = "none.pem"'), "ca_file: is not a readable PEM"),
        (('"14"', "2024-01-01"), "capabilities"),
    ],
)
def test_a_mistake_is_named(edit, said):
    with pytest.raises(ConfigError) as refused:
        parse(EXAMPLE.replace(*edit))
    assert any(each.startswith("lab.toml") and said in each for each in refused.value.problems)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (EXAMPLE.encode("utf-16"), "Save it as UTF-8"),
        (b"", "is empty"),
        (b"a = " + b"[" * 9999, "TOML"),
    ],
    ids=["utf-16", "empty", "nested"],
)
def test_a_file_that_is_no_inventory_is_refused(content, said):
    with pytest.raises(ConfigError, match=said):
        parse(content)


@pytest.mark.promise(24)
def test_the_size_limit(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text(EXAMPLE.ljust(MAX_FILE_BYTES))
    InventoryFile(path, {})
    with path.open("r+") as file:
        file.truncate(2**40)
    with pytest.raises(ConfigError, match="over 4 MB"):
        InventoryFile(path, {})


async def test_an_edit_replaces_only_the_devices_that_it_changes(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text(EXAMPLE.replace('"14"', "0"))
    source = InventoryFile(path, {})
    before = (await source.current()).devices
    path.write_text(EXAMPLE.replace('"14"', "false"))
    after = (await source.current()).devices
    assert [old is new for old, new in zip(before, after, strict=True)] == [False, True]


@pytest.mark.promise(39)
def test_a_second_entry_without_allow_does_not_open_a_phone(tmp_path):
    (path := tmp_path / "inventory.toml").write_text("""
        servers.old.url = "http://127.0.0.1:4723"
        servers.new.url = "http://127.0.0.1:4724"
        devices.a = { server = "old", platform = "android", udid = "abc", allow = ["role:qa"] }
        devices.b = { server = "new", platform = "android", udid = "abc" }
    """)
    with pytest.raises(ConfigError, match=r"devices\.b\.allow: is missing, which would open 'a'"):
        InventoryFile(path, {})
