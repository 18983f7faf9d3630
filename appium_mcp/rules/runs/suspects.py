"""Phones on which tests fail that pass on their fellows.

An attempt counts only once the same test has passed on another phone of the platform, on the same
build and commit. So neither a broken build nor a broken test counts against any phone.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from appium_mcp.rules.runs.rows import Attempt, Run, digest
from appium_mcp_store import Store, key_part
from appium_mcp_store.records import by_name

LATEST, LEAST_FAILURES, LEAST_SHARE = 20, 3, 0.3
_SUSPECTS = "suspects/"
_COMPARED_SECONDS, _REMEMBER_SECONDS = 86_400, 7 * 86_400


@dataclass(frozen=True)
class Suspects:
    store: Store

    async def all(self) -> Mapping[str, str]:
        """By a phone's name, what speaks against it."""
        return await by_name(self.store, _SUSPECTS, cached=True)

    async def note(self, run: Run, test: str, attempt: Attempt) -> None:
        if attempt.ending not in ("passed", "failed"):
            return
        version = run.origin.commit or run.id
        key = "fellows/" + digest(run.shelf, test, attempt.platform, attempt.sha256, version)
        has_passed, phone = attempt.ending == "passed", attempt.device
        while True:
            stored = await self.store.get(key)
            earlier: dict[str, bool] = json.loads(stored or "{}")
            change = {key: json.dumps(earlier | {phone: has_passed or earlier.get(phone, False)})}
            if await self.store.commit(change, expect={key: stored}, ttl=_COMPARED_SECONDS):
                break
        others = {name: passed for name, passed in earlier.items() if name != phone}
        if any(others.values()):
            await self._count(phone, has_passed=has_passed)
        elif has_passed and not earlier.get(phone):
            for name in others:
                await self._count(name, has_passed=False)

    async def _count(self, phone: str, *, has_passed: bool) -> None:
        key = f"compared/{key_part(phone)}"
        while True:
            stored = await self.store.get(key)
            marks = ((stored or "") + ("." if has_passed else "x"))[-LATEST:]
            failures = marks.count("x")
            why = (
                f"It failed {failures} of its last {len(marks)} tests that passed on other phones."
            )
            is_suspect = failures >= max(LEAST_FAILURES, LEAST_SHARE * len(marks))
            changes = {key: marks, _SUSPECTS + key_part(phone): why if is_suspect else None}
            if await self.store.commit(changes, expect={key: stored}, ttl=_REMEMBER_SECONDS):
                return
