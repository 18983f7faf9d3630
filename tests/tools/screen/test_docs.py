import json
import re

from tests.support.programs import ROOT
from tests.tools.screen.sign_in import sign_in


def documented_calls():
    transcript = (ROOT / "docs" / "agents.md").read_text().split("```text")[1].split("```")[0]
    for block in transcript.split("\n> ")[1:]:
        tool, rest = block.split(" ", 1)
        arguments, end = json.JSONDecoder().raw_decode(rest)
        yield tool, arguments, rest[end:].strip()


async def test_the_sign_in_flow_reads_as_the_docs_show_it(lab):
    calls = await sign_in(lab.caller(), "ios")
    shown = [(tool, sent, re.sub(r"(?<=ID: )\S+", "<id>", text)) for tool, sent, text in calls]
    assert shown == list(documented_calls())
