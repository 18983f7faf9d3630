"""Wording that several of these tools share."""

from typing import Any

from appium_mcp.toolkit import Result
from appium_mcp_base.result import Facts
from appium_mcp_devices.platforms import Platform
from appium_mcp_devices.session import Session
from appium_mcp_devices.verdicts import Outcome, Verdict


def checked(text: str, outcome: Outcome[Any], joint: str = " ") -> Result:
    """For an effect that is read back. One that differs is an error, and never gets here."""
    verdict = "The effect was seen." if outcome.verified else "The effect could not be checked."
    facts = Facts(is_unchecked=not outcome.verified)
    return Result(f"{text}{joint}{verdict}", verified=outcome.verified, facts=facts)


def checked_below(line: str, outcome: Outcome[Any]) -> Result:
    """For a line that scripts match as a whole: the verdict gets a line of its own."""
    return checked(line, outcome, "\n")


def unchecked(line: str) -> Result:
    """For an effect that no driver can read back."""
    return checked_below(line, Outcome(Verdict.UNCHECKED))


def platform_name(session: Session) -> str:
    """As appium-mcp spells it in results."""
    return "iOS" if session.platform is Platform.IOS else session.platform.title()
