"""What a screen costs an agent, and what a large one costs the server.

APPIUM_MCP_SAMPLE_SCREENS names a folder of real page sources (*.xml). Tokens are GPT-2's, from
the `bench` extra; its vocabulary is fetched from Hugging Face on the first run.
"""

import asyncio
import gc
import os
import statistics
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from lxml import etree
from tokenizers import Tokenizer

from appium_mcp.server.process import configure_logging
from appium_mcp_base.errors import CallError
from appium_mcp_devices.screen.reading import read_screen
from appium_mcp_devices.screen.refs import Refs, RefTable
from appium_mcp_devices.screen.rendering import snapshot
from benchmarks.references.long_lists import android_list, ios_list
from tests.support.lab import running_lab
from tests.tools.screen.flows import answering
from tests.tools.screen.sign_in import sign_in, trips_of_sign_in

Count = Callable[[str], int]
ROUNDS = 15


def render(source: str) -> str:
    screen = read_screen(source)
    return snapshot(screen, Refs(RefTable(), screen))


def readable_labels(source: str) -> Iterator[str]:
    """Read straight from the XML, so that the screen model does not mark its own work."""
    for node in etree.fromstring(source.encode()).iter():
        kind = node.get("class") or node.tag
        if "Switch" in kind or node.get("password") == "true" or node.get("visible") == "false":
            continue
        yield from (node.get("text", ""), node.get("content-desc", ""))
        on_keyboard = "KeyboardKey" in node.get("traits", "")
        if kind.endswith(("StaticText", "Button", "Link", "Field", "Cell")) and not on_keyboard:
            yield node.get("label", "")


def plainly(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def real_screens(folder: Path, tokens: Count) -> None:
    counts, shares, missing, total = [], [], [], 0
    print(f"{'screen':40} {'XML tokens':>10} {'snapshot':>9} {'of characters':>14}")
    for path in sorted(folder.glob("*.xml")):
        source = path.read_text()
        try:
            text = render(source)
        except CallError as error:
            print(f"{path.stem:40} refused: {error.code}")
            continue
        counts.append(tokens(text))
        shares.append(len(text) / len(source))
        labels = {plainly(label)[:60] for label in readable_labels(source)} - {""}
        total += len(labels)
        missing += [label for label in labels if label not in plainly(text)]
        print(f"{path.stem:40} {tokens(source):10} {counts[-1]:9} {shares[-1]:14.1%}")
    print(f"Mean: {statistics.mean(counts):.0f} tokens (target 130), ", end="")
    print(f"{statistics.mean(shares):.1%} of the XML's characters (target 2.5%)")
    print(f"Labels shown: {total - len(missing)} of {total}", *missing, sep="\n  missing: ")


def growth() -> None:
    for name, build in (("Android", android_list), ("iOS", ios_list)):
        pages, times = (build(1_000), build(10_000)), ([], [])
        for _ in range(ROUNDS):
            for page, taken in zip(pages, times, strict=True):
                start = time.process_time()
                render(page)
                taken.append(time.process_time() - start)
        small, large = map(statistics.median, times)
        print(
            f"{name}: 1,000 nodes in {small * 1000:.0f} ms, 10,000 in {large * 1000:.0f} ms", end=""
        )
        print(f": {large / small:.1f} times (target 12)")


async def through_the_server(tokens: Count) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with running_lab(Path(folder)) as lab:
            for platform in ("android", "ios"):
                lab.appium.requests.clear()
                calls = await sign_in(lab.caller(), platform)
                assert "Welcome, first" in calls[2][2]
                spent = sum(tokens(result) for _, _, result in calls)
                print(f"Sign-in on {platform}: {len(calls)} calls, {spent} tokens (targets 4, 500)")
                trips = trips_of_sign_in(lab)
                print(
                    f"  {len(trips)} requests to Appium, {trips.count('source')} of them", end=" "
                )
                print("page sources (targets 14, 6)")

            reader, other = lab.caller("first"), lab.caller("second")
            session_id = await reader.create("android")
            answering(lab, "/source", android_list(10_000))
            start, waits = time.perf_counter(), []
            large = asyncio.create_task(reader.call("appium_snapshot", sessionId=session_id))
            while not large.done():
                sent = time.perf_counter()
                await other.call("auth_whoami")
                waits.append(time.perf_counter() - sent)
            await large
            taken = time.perf_counter() - start
            print(f"A snapshot of 10,000 nodes took {taken * 1000:.0f} ms. Meanwhile", end=" ")
            print(
                f"another caller made {len(waits)} calls, the slowest in {max(waits) * 1000:.0f} ms"
            )


def main() -> None:
    configure_logging("warning")
    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()

    def tokens(text: str) -> int:
        return len(tokenizer.encode(text).ids)

    if folder := os.environ.get("APPIUM_MCP_SAMPLE_SCREENS"):
        real_screens(Path(folder), tokens)
    else:
        print("No real screens measured: APPIUM_MCP_SAMPLE_SCREENS is not set.")
    growth()
    # Without this, each large screen also pays for one collection over every imported module.
    gc.freeze()
    print("With the objects of start-up frozen, as in the server's own process:")
    growth()
    asyncio.run(through_the_server(tokens))


if __name__ == "__main__":
    main()
