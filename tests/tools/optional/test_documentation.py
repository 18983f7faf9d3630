import pytest

from tests.support import programs
from tests.support.lab import running_lab

NOTES = "\ufeff# Staging\r\n\r\n```sh\r\n# not a heading\r\n```\r\nKiosk tablets: café VPN.\r\n"


@pytest.fixture
async def ask(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "Lab.MD").write_bytes(NOTES.encode())
    (notes / "broken.md").write_bytes(b"\xff\x00" * 100)
    environment = {"APPIUM_HOME": str(programs.NODE_PARTS)}
    async with running_lab(
        tmp_path, docs_enabled=True, docs_folder=notes, environment=environment
    ) as lab:

        async def ask(tool="appium_documentation_query", **arguments):
            text = (await lab.caller("reader").attempt(tool, **arguments)).text
            assert str(tmp_path) not in text
            return text

        yield ask


async def test_our_manual_and_the_teams_notes_are_searched(ask):
    assert (await ask(query="kiosk tablet cafe")).startswith("--- team/Lab.MD: Staging ---")
    assert "appium-mcp-auth/credentials.md" in await ask(
        query="How do I type a secret from a vault?"
    )


@pytest.mark.parametrize("query", ['zzyzx" OR NEAR(*', "zzyzx:* ^", "the", "'; --", "\x00"])
async def test_a_query_stays_text(ask, query):
    assert (await ask(query=query)).startswith(("Nothing in the manuals", "--- "))


@pytest.mark.real
async def test_the_installed_drivers_docs_are_searched(ask):
    programs.node_package("appium")
    assert "mobile: swipeGesture" in await ask(query="swipeGesture")
    android = await ask("appium_skills", platform="android", driver="uiautomator2")
    assert "appium-uiautomator2-driver/README.md: Requirements" in android


async def test_skills_come_in_order_for_the_driver_asked_about(ask):
    ios = await ask("appium_skills", platform="ios", driver="xcuitest", realDevice=True)
    assert ios.index(": Attaching a phone") < ios.index(": iOS signing")
    assert ": doctor" in await ask(
        "appium_skills", platform="ios", driver="xcuitest", mode="troubleshoot"
    )
    assert "'driver' is xcuitest" in await ask("appium_skills", platform="ios", driver="espresso")
