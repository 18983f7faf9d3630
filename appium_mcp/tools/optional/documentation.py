"""appium_documentation_query and appium_skills."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from appium_mcp.toolkit import Access, Arguments, Context, Result, Tool, standalone
from appium_mcp.tools.optional.manuals import OURS, Manuals, Passage
from appium_mcp.tools.screen.targeting import invalid

_PASSAGES = 4
_DRIVERS = {"android": ("uiautomator2", "espresso"), "ios": ("xcuitest",)}
_REAL_DEVICES = f"{OURS}/real-devices.md"


class Query(Arguments):
    query: Annotated[str, Field(min_length=1, max_length=2000)]


class Skills(Arguments):
    platform: Literal["android", "ios"]
    driver: Literal["uiautomator2", "espresso", "xcuitest"]
    mode: Literal["setup", "troubleshoot"] = "setup"
    real_device: Annotated[bool, Field(description="iOS: a phone, and not a simulator")] = False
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


def documentation_tools(manuals: Manuals) -> tuple[Tool, Tool]:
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
