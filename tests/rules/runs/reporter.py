"""A test runner of a team's own, which reports through `appium_runs`."""

import io
import uuid
from dataclasses import dataclass

from appium_mcp.evidence import Bundle, Drawing, Failure, Part, PlayedCommand, Trace


async def history(lab, who="first", **arguments):
    return (await lab.caller(who).call("appium_history", **arguments)).data


def bundle(ending, *labels, **failure):
    """Of an attempt whose one step saw these buttons."""
    parts = tuple(Part(role="button", box=(0, 0, 9, 9), label=each) for each in labels)
    step = PlayedCommand(
        title="tapOn Pay", where="pay.yaml:3", status=ending, at=0, seconds=1, screen=0
    )
    trace = Trace(
        test="pay",
        device="phone",
        ending=ending,
        seconds=1,
        steps=(step,),
        screens=(Drawing(width=9, height=9, parts=parts),),
        failure=Failure(message="No Pay", step=0, **failure) if ending == "failed" else None,
    )
    return Bundle(trace).pack()


@dataclass
class Reporter:
    lab: object
    who: str
    id: str

    @classmethod
    async def start(cls, lab, who="bot", **facts):
        asked = {"action": "start", "key": uuid.uuid4().hex} | facts
        return cls(lab, who, (await lab.caller(who).call("appium_runs", **asked)).data["runId"])

    async def report(self, *results, **more):
        asked = {"action": "report", "runId": self.id, "results": results, **more}
        return (await self.lab.caller(self.who).call("appium_runs", **asked)).data

    async def tried(self, session_id, ending, test="pay", lane="android", reason="", **files):
        """`files` are `evidence` and `video`."""
        attempt = {"id": uuid.uuid4().hex, "sessionId": session_id, "ending": ending, "seconds": 2}
        attempt |= {f"has{name.title()}": True for name in files} | {"reason": reason}
        result = {"test": test, "lane": lane, "verdict": ending, "reason": reason}
        links = (await self.report(result | {"attempt": attempt}))["uploads"].get(attempt["id"], {})
        for name, url in links.items():
            content = io.BytesIO(files[name.partition(".")[0]])
            async with self.lab.http.put(url, data=content) as response:
                assert response.status == 201, await response.text()

    async def on(self, device, ending, app=None, **more):
        caller = self.lab.caller(self.who)
        session_id = await caller.create(None, device=device, app=app)
        await self.tried(session_id, ending, **{"lane": device} | more)
        await caller.delete(session_id)


async def ran(lab, endings, app=None, *, who="bot", evidence=None, **facts):
    """A whole run of the test `pay`, with its ending by device."""
    run = await Reporter.start(lab, who, **facts)
    for device, ending in endings.items():
        await run.on(device, ending, app, **({"evidence": evidence} if evidence else {}))
    await run.report(ended=True)
    return run.id
