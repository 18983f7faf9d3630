"""A server with a rule and a tool of your own: python examples/plugin.py [PORT]

It takes its keys and its inventory from the environment, as `appium-mcp-auth serve` does.
"""

import sys

from pydantic import Field

from appium_mcp import Arguments, Context, Plugin, Result, Tool, create_server, on_session
from appium_mcp_auth import Access, Call, CallError, create_auth_plugin_from_env
from appium_mcp_devices import Session


class SignIn(Arguments):
    username: str
    password: str = Field(repr=False)


async def sign_in(context: Context, session: Session, args: SignIn) -> Result:
    """`session` is already known to be the caller's. Each step is checked and audited."""
    by_id = {"strategy": "accessibility id"}
    for field, text in (("username", args.username), ("password", args.password)):
        typing = {"selector": field, "text": text, "clear": True}
        await context.call_tool("appium_set_value", {**by_id, **typing})
    await context.call_tool("appium_gesture", {**by_id, "selector": "sign-in", "action": "tap"})
    greeting = await context.call_tool("appium_get_text", {**by_id, "selector": "greeting"})
    return Result(f"Signed in on {session.device.name}.\n{greeting.text}")


class TeamPlugin(Plugin):
    tools = (
        Tool("demo_sign_in", "Sign in to the demo app.", SignIn, on_session(sign_in, Access.USE)),
    )

    async def before_call(self, call: Call) -> None:
        """The auth plugin comes first in the list, so the caller is known by now."""
        unattended = call.identity is not None and call.identity.kind == "service"
        if unattended and call.action == "create" and not call.arguments.get("label"):
            raise CallError("not_allowed", "Pass `label` with the name of your CI job.")

    async def after_call(self, call: Call, error: CallError | None) -> None:
        """This runs before the auth plugin's, so a note added here is in the audit line."""
        if call.action == "create" and error is None and "label" in call.arguments:
            call.notes["job"] = str(call.arguments["label"])


if __name__ == "__main__":
    server = create_server(plugins=[create_auth_plugin_from_env(), TeamPlugin()])
    server.run(port=int(sys.argv[1]) if len(sys.argv) > 1 else 8080, endpoint="/sse")
