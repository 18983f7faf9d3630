import pytest

from appium_mcp_base.errors import ConfigError
from appium_mcp_devices.capabilities.requested import read_defaults

CLEAN = '{\n  "android": {"appium:language": "日本語"}\n}\n'


def read(tmp_path, content):
    path = tmp_path / "capabilities.json"
    path.write_bytes(content)
    return read_defaults(path)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace('"android"', '" Android "').encode(),
        CLEAN.replace("appium:", "").encode(),
    ],
    ids=["windows", "powershell", "platform case", "no prefix"],
)
def test_the_file_as_people_save_it(tmp_path, saved):
    assert read(tmp_path, saved) == {"android": {"language": "日本語"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"android": {"newCommandTimeout": NaN}}', "NaN is no JSON value"),
        ('{"android": {},}', "line 1 column 16"),
        ('{"windows": {}}', "'windows' is not one of"),
        ('{"ios": []}', "'ios' must be an object"),
        ("[]", "must be an object with android"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    with pytest.raises(ConfigError, match=rf"capabilities\.json.*{cause}"):
        read(tmp_path, content.encode())
