"""Prompts that a person picks in their client. They are the same for every caller."""

import json
from dataclasses import dataclass
from typing import Any

from appium_mcp.doors.mcp.messages import bad_params

_LONGEST_ARGUMENT = 2000


@dataclass(frozen=True, slots=True)
class _Prompt:
    description: str
    arguments: dict[str, str]
    """Each is required."""
    text: str


_PROMPTS = {
    "explore_app": _Prompt(
        "Walk through an app on a phone, and report its screens and faults.",
        {"app": "The app's id, or an artifact id", "platform": "android or ios"},
        "Create a session on platform {platform} and open the app {app}. Visit each of its main "
        "screens, reading with appium_snapshot and acting with observe=true. Buy, send and delete "
        "nothing. If it asks for a password, use a named secret from auth_whoami, or ask me. Check "
        "appium_logs for crashes, delete the session, and list each screen with what was wrong.",
    ),
    "session_to_flow": _Prompt(
        "Turn what a session did into a flow that runs every night.",
        {"sessionId": "A live or ended session of yours"},
        "Export the session {sessionId} with appium_generate_tests, in the format maestro. Cut the "
        "steps that were detours, and make sure that it ends with an assertion. Replay it on a new "
        "session with appium_flow until it passes, delete that session, and show me the flow.",
    ),
    "explain_failure": _Prompt(
        "Find out why a test failed, from its trace and from the phone.",
        {"sessionId": "The session of the test that failed"},
        "Read the trace of the session {sessionId} with appium_generate_tests, in the format "
        "trace, and find the first step that failed. If the session is still open, take an "
        "appium_snapshot and read appium_logs, but change nothing. Tell me whether the app, the "
        "test or the phone is at fault, and what shows it.",
    ),
}


def list_prompts() -> dict[str, Any]:
    return {
        "prompts": [
            {
                "name": name,
                "description": prompt.description,
                "arguments": [
                    {"name": argument, "description": meaning, "required": True}
                    for argument, meaning in prompt.arguments.items()
                ],
            }
            for name, prompt in _PROMPTS.items()
        ]
    }


def get_prompt(name: object, arguments: object) -> dict[str, Any]:
    if not isinstance(name, str) or (prompt := _PROMPTS.get(name)) is None:
        raise bad_params(f"The prompts are {', '.join(_PROMPTS)}.")
    quoted = {}
    for each in prompt.arguments:
        given = arguments.get(each) if isinstance(arguments, dict) else None
        if not isinstance(given, str) or not 0 < len(given.strip()) <= _LONGEST_ARGUMENT:
            problem = f"{name} needs '{each}', as text of up to {_LONGEST_ARGUMENT} characters."
            raise bad_params(problem)
        quoted[each] = json.dumps(given.strip(), ensure_ascii=False)
    content = {"type": "text", "text": prompt.text.format_map(quoted)}
    return {"description": prompt.description, "messages": [{"role": "user", "content": content}]}
