"""Steps that many of these tests share."""

from aiohttp import web

from tests.support.faults import ends_with

PASSWORD = 'mark"er\\-7f3a9c'
MARKER = "7f3a9c"


def by_text(selector, **more):
    return {"strategy": "text", "selector": selector, **more}


def step(tool, **arguments):
    return {"tool": f"appium_{tool}", "arguments": arguments}


def sign_in_steps(username="first"):
    return [
        step("set_value", **by_text("Username"), text=username),
        step("set_value", **by_text("Password"), text=PASSWORD),
        step("gesture", action="tap", **by_text("Sign in")),
        step("wait", **by_text("Welcome")),
    ]


def signed_in(phone):
    phone.app.username, phone.app.signed_in = "first", True
    phone.epoch += 1


def events(phone, *kinds):
    return [(event.kind, event.target) for event in phone.events if event.kind in kinds]


def tapped(phone):
    return [target for _, target in events(phone, "tap")]


async def refs(caller, **arguments):
    """Looks a ref up by some of its line."""
    lines = (await caller.call("appium_snapshot", **arguments)).text.splitlines()
    return lambda words: next(line.split()[0] for line in lines if words in line)


def answering(lab, ending, value=None, *, error=None, message="", method=None):
    """From now on the simulated Appium gives this answer to every path with this ending."""

    async def intercept(received):
        if not ends_with(ending)(received) or method not in (None, received.method):
            return None
        if error:
            return web.json_response({"value": {"error": error, "message": message}}, status=500)
        return web.json_response({"value": value})

    lab.appium.intercept = intercept


def sent(lab, ending):
    return [each.body for each in lab.commands() if each.path.endswith(ending)]


def posted(lab, ending):
    return [body for body in sent(lab, ending) if body is not None]
