"""`call`, `tools` and `upload`: a client for shell scripts, and how it shows a result."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from appium_mcp.cli.flags import AsJson, LabUrl, Words
from appium_mcp.client.arguments import gather_texts, typed_arguments
from appium_mcp.client.blocking import blocking
from appium_mcp.client.connection import McpClient, Reply
from appium_mcp.client.errors import CallFailed, UsageError
from appium_mcp.client.terminal import inert, note, print_data, print_table
from appium_mcp_base.environment import read_environment
from appium_mcp_base.errors import CallError


def call(
    tool: str,
    /,
    *arguments: Annotated[str, Parameter(name="NAME=VALUE")],
    as_json: AsJson = False,
    field: str | None = None,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    from_env: Words = None,
    from_file: Words = None,
    url: LabUrl = None,
) -> None:
    """Call a tool.

    Reads APPIUM_MCP_URL, APPIUM_MCP_TOKEN and APPIUM_MCP_SESSION. Exits with 0, with 1 if the
    call fails, or with 2 if the command line is wrong.

    ```
    appium-mcp-auth call appium_session_management action=create platform=android
    appium-mcp-auth call appium_snapshot
    appium-mcp-auth call appium_set_value elementUUID=e3 --from-env text=PASSWORD
    appium-mcp-auth call appium_screenshot -o home.png
    ```

    Args:
        tool: `appium-mcp-auth tools` lists them.
        arguments: Each takes the type that the tool declares. Write an object or a list as JSON.
        as_json: Print the result, or the error, as JSON.
        field: Print one field of that JSON, such as sessionId or devices.0.name.
        output: Where to save an image. By default, a new screenshot-N file here.
        from_env: name=VARIABLE takes a value from the environment, which keeps a secret out of
            `ps`.
        from_file: name=PATH takes a value from a file, or with name=- from stdin.
    """
    with _printing_errors(as_json):
        environment = read_environment()
        # Settings are stripped of spaces; a password must not be.
        exact = {**environment, **os.environ}
        texts = gather_texts(arguments, from_env or (), from_file or (), exact)
        if output and (output.is_dir() or not output.parent.is_dir()):
            raise UsageError(f"--output: {output} is not a file in a folder that exists.")
        connection, session = McpClient(environment, url), environment.get("APPIUM_MCP_SESSION")
        listed = blocking(connection.tools()) if texts or session else []
        properties = {each["name"]: each["inputSchema"]["properties"] for each in listed}
        typed = typed_arguments(tool, texts, properties.get(tool, {}), session)
        reply = blocking(connection.call(tool, typed, note))
        image = save_image(reply, output)
        if output and not image:
            note(f"{output} was not written: the result has no image.")
        _show(reply, image, as_json=as_json, field=field)


def tools(tool: str | None = None, /, *, as_json: AsJson = False, url: LabUrl = None) -> None:
    """List the tools that you may call, or one tool's arguments.

    Example: `appium-mcp-auth tools appium_gesture`

    Args:
        tool: The tool to describe.
        as_json: Print the schemas.
    """
    with _printing_errors(as_json):
        offered = blocking(McpClient(read_environment(), url).tools())
        listed = [each for each in offered if tool in (None, each["name"])]
        if tool and not listed:
            raise UsageError(f"You are offered no tool {tool}. Leave the name out for a list.")
    if as_json:
        print(json.dumps(listed, indent=2))
    elif tool is None:
        print_table(("tool", "does"), ((each["name"], each["description"]) for each in listed))
    else:
        schema = listed[0]["inputSchema"]
        print(inert(listed[0]["description"]), end="\n\n")
        rows = (
            (
                name + (" (required)" if name in schema.get("required", ()) else ""),
                ", ".join(map(str, each.get("enum", ()))) or each.get("type", ""),
                each.get("description", ""),
            )
            for name, each in schema["properties"].items()
        )
        print_table(("argument", "takes", "meaning"), rows)


def upload(
    file: Path,
    /,
    *,
    name: str | None = None,
    tag: Words = None,
    team: str | None = None,
    as_json: AsJson = False,
    url: LabUrl = None,
) -> None:
    """Upload a file, and print its artifact id.

    Reads APPIUM_MCP_URL and APPIUM_MCP_TOKEN.

    ```
    app=$(appium-mcp-auth upload shop.apk)
    appium-mcp-auth call appium_session_management action=create platform=android app=$app
    ```

    Args:
        file: An app, or a file to push to a device.
        name: Its name on the server, whose extension tells Appium what it is. By default, the
            file's.
        tag: Such as the branch. build:APP_ID@TAG then names the newest build that has it.
        team: Whose build it is. By default, your only team's.
        as_json: Print {"artifactId", "name", "size", "sha256"}.
    """
    from appium_mcp.client.uploads import upload_file

    with _printing_errors(as_json):
        client = McpClient(read_environment(), url)
        stored = blocking(upload_file(client, file, name or file.name, tags=tag or (), team=team))
        print(json.dumps(stored, indent=2) if as_json else inert(stored["artifactId"]))


@contextmanager
def _printing_errors(as_json: bool) -> Iterator[None]:
    try:
        yield
    except CallError as failed:
        if as_json:
            print(json.dumps({"error": failed.to_json()}, indent=2))
        raise


def _show(reply: Reply, image: Path | None, *, as_json: bool, field: str | None) -> None:
    fields = dict(reply.data or {"text": reply.text})
    if not reply.data and (element := (reply.told_facts or {}).get("element_id")):
        fields["elementId"] = element
    if image:
        fields["image"] = str(image)
    if field:
        value = _field(fields, field)
        print(inert(value) if isinstance(value, str) and not as_json else json.dumps(value))
    elif as_json:
        print(json.dumps(fields, indent=2))
    else:
        if reply.data and reply.text.startswith("{"):
            print_data(reply.data)
        elif reply.text:
            print(inert(reply.text))
        if image:
            print(f"Saved {image}")


def _field(fields: dict[str, Any], path: str) -> object:
    value: Any = fields
    try:
        for key in path.split("."):
            value = value[int(key)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        message = f"The call succeeded, but its result has no field {path}:"
        raise CallFailed("no_such_field", f"{message} {json.dumps(fields)[:2000]}") from None
    return value


def save_image(reply: Reply, chosen: Path | None) -> Path | None:
    if reply.image is None:
        return None
    suffix = ".jpg" if reply.image_type == "image/jpeg" else ".png"
    for number in itertools.count(1):
        path = chosen or Path(f"screenshot-{number}{suffix}")
        try:
            # Only a file that the user named is ever replaced.
            with path.open("wb" if chosen else "xb") as file:
                file.write(reply.image)
        except FileExistsError:
            continue
        except OSError as error:
            message = f"The call succeeded, but {path} cannot be written: {error.strerror}."
            raise CallFailed("not_saved", f"{message} Choose another with --output.") from None
        break
    return path
