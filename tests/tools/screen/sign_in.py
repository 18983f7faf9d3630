"""An agent's whole sign-in flow, which the docs show and the benchmark counts."""

PASSWORD = "correct horse"


async def sign_in(caller, platform):
    """Each call's tool, arguments and result."""
    calls = []

    async def call(tool, **arguments):
        calls.append((tool, arguments, (await caller.call(tool, **arguments)).text))
        return calls[-1][2]

    await call("appium_session_management", action="create", platform=platform)
    lines = (await call("appium_snapshot")).lower().splitlines()
    username, password, button = (
        next(line.split()[0] for line in lines if words in line)
        for words in ("username", "password", "sign in")
    )
    steps = [
        {"tool": "appium_set_value", "arguments": {"elementUUID": username, "text": "first"}},
        {"tool": "appium_set_value", "arguments": {"elementUUID": password, "text": PASSWORD}},
        {"tool": "appium_gesture", "arguments": {"action": "tap", "elementUUID": button}},
    ]
    await call("appium_batch", steps=steps, observe=True)
    await call("appium_session_management", action="delete")
    return calls


def trips_of_sign_in(lab):
    """The last part of each request's path, from the snapshot to the end of the batch."""
    names = [each.path.rpartition("/")[2] for each in lab.commands()]
    return names[names.index("source") : len(names) - names[::-1].index("source")]
