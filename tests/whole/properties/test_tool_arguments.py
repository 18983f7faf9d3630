"""Every action of every tool, with arguments from its schema and near it."""

import json
import random
from collections import Counter

import pytest

from tests.tools.catalogue.calls import OPERATIONS, label, schema_of, smallest_call
from tests.whole.faults.crowd import PLATFORMS, assert_nothing_failed_unseen, crowd_on

CALLS_OF_EACH = 14
TEXTS = [
    *("", " ", "0", "-1", "NaN", "true", "null", "[", "{}", "[[]]", "\0", "a\r\nb", "\u202e"),
    *(
        "日本語",
        "😀",
        "İß",
        "²",
        "'\"\\",
        "%",
        "%2e%2e",
        "../..",
        "/",
        "{0}",
        "$(a)",
        "*",
        "(",
        "==",
    ),
    *("e1", "e0", "e" + "9" * 5000, "ai-element:5,5", "ai-element:1e999,", "x" * 300, "artifact:"),
    *("username", "Sign in", "//*", "//*[", "count(//*)", "com.example.demo", "/sdcard/a", "YQ=="),
    *("==", "http://[", "demo://a", "phone-40", "NATIVE_APP", "camera", "a:1", "appium_snapshot"),
]
NUMBERS = [0, 1, -1, 2, 0.5, 1e-320, 100, 500, 2**31, 2**63, -(2**63), 2**64 - 1, 1e308, -1e308]
NAMES = [
    *("tool", "arguments", "type", "id", "actions", "parameters", "pointerType", "duration", "x"),
    *("origin", "value", "appium:options", "appium:udid", "platformName", "platformVersion"),
    *("appium:app", "settings", "waitForIdleTimeout", "camera", "ELEMENT", "action", ""),
]
WORDS = ["pointer", "key", "none", "pause", "pointerMove", "keyDown", "android", "yes"]


class Generator(random.Random):
    def arguments(self, tool, action, known):
        """A call that would be accepted, with up to three arguments added or changed."""
        properties = schema_of(tool, action)["properties"]
        arguments = smallest_call(tool, action)
        if "selector" in properties and self.random() < 0.6:
            arguments |= {"strategy": "accessibility id", "selector": "username"}
        arguments |= {name: value for name, value in known.items() if name in properties}
        names = [name for name in properties if name != "action"]
        for name in self.sample(names, min(len(names), self.randint(1, 3))):
            if name != "sessionId" or self.random() < 0.2:
                arguments[name] = self.near(properties[name])
        return {**arguments, "action": action} if action else arguments

    def near(self, schema):
        if self.random() < 0.12:
            return self.anything()
        value = self.fitting(schema)
        return json.dumps(value) if self.random() < 0.05 else value

    def fitting(self, schema):
        kind = schema.get("type")
        if "enum" in schema:
            return self.choice(schema["enum"])
        if kind in ("integer", "number"):
            edges = [value for name, value in schema.items() if name.lower().endswith("imum")]
            return self.choice(edges * 4 + NUMBERS)
        if kind == "array":
            return [self.near(schema.get("items", {})) for _ in range(self.randrange(3))]
        if kind == "object" and "properties" in schema:
            return {name: self.near(each) for name, each in schema["properties"].items()}
        if kind == "object":
            return self.mapping(2)
        return self.choice({"string": TEXTS, "boolean": (True, False)}.get(kind, [self.anything()]))

    def anything(self, depth=2):
        if depth and self.random() < 0.4:
            nested = self.mapping(depth - 1)
            return self.choice((nested, [nested], [self.anything(depth - 1)]))
        return self.choice(self.choice((TEXTS, NUMBERS, WORDS, (None, True, [], {}))))

    def mapping(self, depth):
        return {name: self.anything(depth) for name in self.sample(NAMES, self.randrange(4))}


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
async def test_no_tool_answers_internal(tmp_path, platform, capsys):
    async with crowd_on(tmp_path, platform, spare=2) as crowd:
        codes, internal = Counter(), []

        async def call(case, session_id):
            number, (tool, action) = case
            generator = Generator(f"{platform} {label(tool, action)} {number}")
            known = {"sessionId": session_id, "path": crowd.app, "timeoutMs": 0}
            # Whatever names no device would take those of the other sessions.
            arguments = generator.arguments(tool, action, known | {"device": "phone-41"})
            if action == "create" and arguments.get("device", "") is None:
                del arguments["action"]
            if action == "drop_waiters" and not arguments.get("caller"):
                arguments["caller"] = "key:first"
            reply = await crowd.attempt(tool.name, arguments)
            codes[reply.code if reply else "waited"] += 1
            if reply and reply.code == "internal":
                internal.append((tool.name, arguments))

        cases = [(n, operation) for n in range(CALLS_OF_EACH) for operation in OPERATIONS]
        await crowd.share(cases, call)
        await crowd.lab.services.lab.finish_work(0)
    assert_nothing_failed_unseen(capsys)
    assert not internal
    assert codes[None] and codes["invalid_arguments"], codes
