"""appium_documentation_query and appium_skills, over a full-text index of Markdown files.

It has a passage for each section, and is built at the first query.
"""

import asyncio
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from pydantic import Field

from appium_mcp.settings import Settings
from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.toolkit.tool import invalid

OURS = "appium-mcp-auth"
MAX_FILES = 2000
MAX_FILE_CHARACTERS = 2_000_000
PASSAGE_CHARACTERS = 2500

_MOST_WORDS = 30
_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_COMMON = frozenset(
    """a an and are can do does for how i in is it my of on or the to what when where why with
    """.split()  # noqa: SIM905
)
_PASSAGES = 4
_DRIVERS = {"android": ("uiautomator2", "espresso"), "ios": ("xcuitest",)}
_REAL_DEVICES = f"{OURS}/real-devices.md"


@dataclass(frozen=True, slots=True)
class Passage:
    source: str
    heading: str
    text: str


def manual_files(settings: Settings, environment: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Each with the name that a caller is told, which is no path of this machine."""
    root = Path(__file__).parents[3]
    installed = root / "appium_mcp_manual"
    folders = {OURS: installed if installed.is_dir() else root / "docs"}
    if settings.docs_folder:
        folders["team"] = settings.docs_folder
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in (".md", ".markdown", ".txt"):
                yield f"{name}/{path.relative_to(folder).as_posix()}", path
    drivers: dict[str, Path] = {}
    for home in (settings.home / "appium", Path(environment.get("APPIUM_HOME", "~/.appium"))):
        for driver in home.expanduser().glob("node_modules/appium-*-driver"):
            drivers.setdefault(driver.name, driver)
    for name, driver in sorted(drivers.items()):
        for path in (*driver.glob("README.md"), *sorted(driver.glob("docs/**/*.md"))):
            yield f"{name}/{path.relative_to(driver).as_posix()}", path


class Manuals:
    def __init__(self, files: Callable[[], Iterable[tuple[str, Path]]]) -> None:
        self._files = files
        self._index: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    async def search(self, question: str, limit: int, source: str = "") -> list[Passage]:
        """The best first, among the files whose name starts with `source`."""
        words = dict.fromkeys(re.findall(r"[^\W_]+", question.casefold()))
        # In quotes a word is never one of FTS5's operators.
        terms = [f'"{word}"' for word in words if word not in _COMMON][:_MOST_WORDS]
        if not terms:
            return []
        return await asyncio.to_thread(self._search, " OR ".join(terms), limit, source)

    def _search(self, query: str, limit: int, source: str) -> list[Passage]:
        with self._lock:
            self._index = self._index or self._built()
            rows = self._index.execute(
                "SELECT source, heading, text FROM passages WHERE passages MATCH ? "
                "AND instr(source, ?) = 1 ORDER BY bm25(passages, 0, 5, 1) LIMIT ?",
                (query, source, limit),
            )
            return [Passage(*row) for row in rows]

    def _built(self) -> sqlite3.Connection:
        index = sqlite3.connect(":memory:", check_same_thread=False)
        index.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(source UNINDEXED, heading, text, "
            "tokenize = 'porter unicode61')"
        )
        for name, path in islice(self._files(), MAX_FILES):
            with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
                rows = ((name, *each) for each in _passages(file.read(MAX_FILE_CHARACTERS)))
                index.executemany("INSERT INTO passages VALUES (?, ?, ?)", rows)
        return index


def _passages(markdown: str) -> Iterator[tuple[str, str]]:
    """A heading with its text. A long section, such as a table of capabilities, is cut at lines."""
    heading, text, in_code = "", "", False
    for line in markdown.splitlines():
        in_code ^= line.lstrip().startswith("```")
        title = None if in_code else _HEADING.fullmatch(line)
        if title or len(text) + len(line) > PASSAGE_CHARACTERS:
            if text.strip():
                yield heading, text.strip()
            text = ""
        if title:
            heading = title[2].strip()[:200]
        else:
            text += line[:PASSAGE_CHARACTERS] + "\n"
    if text.strip():
        yield heading, text.strip()


class Query(Arguments):
    query: str = Field(min_length=1, max_length=2000)


class Skills(Arguments):
    platform: Literal["android", "ios"]
    driver: Literal["uiautomator2", "espresso", "xcuitest"]
    mode: Literal["setup", "troubleshoot"] = "setup"
    real_device: bool = Field(False, description="iOS: a phone, and not a simulator")
    include_optional: list[Literal["ffmpeg", "bundletool"]] = Field(default_factory=list)


async def query(manuals: Manuals, context: Context, args: Query) -> Result:
    found = await manuals.search(args.query, _PASSAGES)
    return Result(_shown(found) or "Nothing in the manuals has those words. Try others.")


async def skills(manuals: Manuals, context: Context, args: Skills) -> Result:
    if args.driver not in _DRIVERS[args.platform]:
        raise invalid(f"For {args.platform}, 'driver' is {' or '.join(_DRIVERS[args.platform])}")
    drivers_own = f"appium-{args.driver}-driver/"
    if args.mode == "setup":
        topics = [
            ("attaching", _REAL_DEVICES),
            ("Appium that up runs", _REAL_DEVICES),
            ("requirements installation", drivers_own),
        ]
    else:
        topics = [("doctor", _REAL_DEVICES), ("troubleshooting", drivers_own)]
    if args.platform == "ios" and args.real_device:
        topics.append(("signing", _REAL_DEVICES))
    topics += [(name, "") for name in dict.fromkeys(args.include_optional)]
    found = [each for words, source in topics for each in await manuals.search(words, 1, source)]
    return Result(
        f"Appium skills for {args.platform}/{args.driver}\nMode: {args.mode}\n"
        f"Real device: {'yes' if args.real_device else 'no'}\n"
        "These are for the host that has the phones. A caller of this lab sets up nothing.\n\n"
        + _shown(dict.fromkeys(found))
    )


def _shown(passages: Iterable[Passage]) -> str:
    return "\n\n".join(f"--- {each.source}: {each.heading} ---\n{each.text}" for each in passages)


def documentation_tools(settings: Settings, environment: Mapping[str, str]) -> tuple[Tool, Tool]:
    manuals = Manuals(partial(manual_files, settings, environment))
    return (
        Tool(
            "appium_documentation_query",
            "Search this lab's manual, its Appium drivers' and the team's notes, by keywords.",
            Query,
            standalone(partial(query, manuals), Access.READ),
            toolsets=("docs",),
        ),
        Tool(
            "appium_skills",
            "The manuals' passages on setting up or troubleshooting a host with phones, in order.",
            Skills,
            standalone(partial(skills, manuals), Access.READ),
            toolsets=("docs",),
        ),
    )
