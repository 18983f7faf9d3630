"""How words become arguments, and results become text."""

import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appium_mcp.client.arguments import MAX_VALUE_BYTES, gather_texts, typed_arguments
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import inert, print_data
from appium_mcp.toolkit.schema import input_schema
from appium_mcp.tools import TOOLS


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *(("string", text, text) for text in ("007", "true", "null", '{"a": 1}', "", "a=b", "@me")),
        ("integer", "-7", -7),
        ("number", "0.5", 0.5),
        ("number", "NaN", "NaN"),
        ("boolean", "false", False),
        ("array", '[{"tool": "x"}]', [{"tool": "x"}]),
        ("object", "{broken", "{broken"),
    ],
)
def test_the_schema_gives_the_type(kind, text, value):
    texts = gather_texts([f"it={text}"], (), (), {})
    assert typed_arguments("tool", texts, {"it": {"type": kind}}, None) == {"it": value}


def test_the_session_goes_exactly_where_the_server_takes_one():
    for tool in TOOLS:
        listed = input_schema(tool)["properties"]
        for action in tool.operations:
            sent = typed_arguments(tool.name, {"action": action} if action else {}, listed, "mine")
            takes = "sessionId" in input_schema(tool, [action])["properties"]
            # It works without one, and the shell's own may have ended.
            takes &= (tool.name, action) != ("appium_devices", "get")
            assert ("sessionId" in sent) == takes, f"SESSIONLESS_ACTIONS: {tool.name} {action}"


def test_a_named_session_wins():
    sent = typed_arguments("tool", {"sessionId": "named"}, {"sessionId": {}}, "default")
    assert sent == {"sessionId": "named"}


def test_a_value_from_a_file_has_a_limit():
    Path("value").write_bytes(b"x" * MAX_VALUE_BYTES)
    assert len(gather_texts((), (), ["it=value"], {})["it"]) == MAX_VALUE_BYTES
    Path("value").write_bytes(b"x" * 3 * MAX_VALUE_BYTES)
    with pytest.raises(UsageError, match="upload"):
        gather_texts((), (), ["it=value"], {})


@pytest.mark.parametrize(
    ("words", "from_env"),
    [(["s3cret"], []), ([], ["text=s3cret"]), (["text=s3cret", "text=s3cret"], [])],
)
def test_a_refusal_quotes_no_value(words, from_env):
    with pytest.raises(UsageError) as refusal:
        gather_texts(words, from_env, (), {})
    assert "s3cret" not in str(refusal.value)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(max_codepoint=0xFF)))
def test_no_control_character_is_printed(text):
    assert {each for each in inert(text) if unicodedata.category(each) == "Cc"} <= {"\n", "\t"}


def test_a_table_among_other_fields_is_named(capsys):
    print_data(
        {"run": {"id": "1", "held": [{"device": "pixel"}]}, "attempts": [{"ending": "failed"}]}
    )
    said = capsys.readouterr().out.splitlines()
    assert said == ["run.id: 1", "run.held:", "device", "pixel", "attempts:", "ending", "failed"]


def test_tables_keep_escapes_and_markup_as_text(capsys):
    print_data({"rows": [{"label\x1b": "[red]\x1b[2J:smile:"}], "note": "\u202eevil"})
    assert capsys.readouterr().out.split() == [
        r"label\x1b",
        r"[red]\x1b[2J:smile:",
        "note:",
        r"\u202eevil",
    ]
