"""What a web screen costs an agent, as a snapshot and as its page source.

It needs Chromium, chromedriver and the tests' npm packages. Tokens are GPT-2's.
"""

import asyncio
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

from appium_mcp.server.process import configure_logging
from tests.devices.drivers.web.site import NAMES, kit_site, open_kit
from tests.support.chromium import browsing


async def measure(folder: Path) -> None:
    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    print(f"{'page':14} {'source tokens':>14} {'snapshot':>9}")
    async with kit_site(folder) as site, browsing(folder) as page:
        for name in NAMES:
            await open_kit(page, site, name)
            tools = ("appium_get_page_source", "appium_snapshot")
            replies = [await page.caller.call(tool) for tool in tools]
            source, snapshot = (len(tokenizer.encode(reply.text).ids) for reply in replies)
            print(f"{name:14} {source:14} {snapshot:9}")


def main() -> None:
    configure_logging("warning")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    main()
