"""The files that `--app` takes, which is decided before the lab is asked."""

import pytest

from appium_mcp.app_files import APP_EXTENSIONS
from appium_mcp.cli.run.builds import builds_by_platform
from appium_mcp.client.errors import UsageError
from tests.standins.apps import apk_with_manifest


def test_a_bundle_is_refused_with_the_endings_that_the_lab_installs(tmp_path):
    bundle = tmp_path / "shop.aab"
    bundle.write_bytes(apk_with_manifest()[1])
    with pytest.raises(UsageError) as refusal:
        builds_by_platform([bundle])
    assert str(refusal.value).endswith(f"must be a file ending in {', '.join(APP_EXTENSIONS)}.")
