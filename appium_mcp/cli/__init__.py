"""The command line. A command's module is imported when that command runs, and no sooner."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from appium_mcp.cli.serve import serve
from appium_mcp.client.errors import UsageError
from appium_mcp.client.terminal import note
from appium_mcp.version import VERSION
from appium_mcp_base.errors import CallError, ConfigError

USAGE_STATUS = 2
INTERRUPTED_STATUS = 130
BROKEN_PIPE_STATUS = 141
_OBJECTS_PER_COLLECTION = 100_000
"""Importing makes many objects, and next to no garbage."""

_COMMANDS = (
    ("up", "up", "Serve the attached phones, or simulated ones, with no set-up."),
    ("serve", "serve", "Run the MCP server."),
    ("gateway", "serve", "Run the gateway alone, in front of a server."),
    ("join", "join", "Lend this host's phones to a lab, from anywhere."),
    ("login", "login", "Sign in with your company's identity provider."),
    ("logout", "login", "Forget that sign-in."),
    ("call", "calls", "Call a tool."),
    ("tools", "calls", "List the tools that you may call, or one tool's arguments."),
    ("upload", "calls", "Upload a file, and print its artifact id."),
    ("run", "run", "Run flows on the lab's phones, and report what broke."),
    ("adb", "adb", "Use a lab's Android phone from your own adb and Android Studio."),
    ("certify", "certify", "Try every tool on a device, and print what works."),
    ("config", "clients", "Print the configuration that connects an MCP client or a suite."),
    ("keygen", "keys", "Make an API key."),
    ("keys", "keys", "List, revoke and rotate API keys."),
    ("callers", "callers", "List, block and unblock callers."),
    ("teams", "teams", "Set, list and delete teams."),
    ("secrets", "secrets", "Store passwords that callers type by name and never see."),
    ("backup", "backups", "Save the lab's store, secrets and artifacts in one file."),
    ("restore", "backups", "Fill an empty state folder or store from a backup."),
    ("discover", "discover", "Print inventory entries for the phones attached to this host."),
    ("doctor", "doctor", "Check the set-up, and say how to mend each fault."),
)


def build_app(arguments: Sequence[str] = ()) -> App:
    app = App(
        name="appium-mcp-auth",
        version=VERSION,
        help="Share Android and iOS devices over MCP.\n\n"
        "Start with `appium-mcp-auth up`. Each command's `--help` has an example. "
        "With no command, `serve` runs, with the parameters below.",
    )
    app.default(serve)
    for place, (name, module, summary) in enumerate(_COMMANDS):
        # A summary spares the list of commands an import, but would hide the command's own help.
        shown = None if name in arguments[:1] else summary
        app.command(f"{__name__}.{module}:{name}", name=name, help=shown, sort_key=place)
    return app


def run_command(arguments: Sequence[str]) -> None:
    """A command that fails raises, and its error becomes a message and a status here."""
    try:
        build_app(arguments)(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(USAGE_STATUS)
    except UsageError as error:
        note(str(error))
        sys.exit(USAGE_STATUS)
    except CallError as failed:
        note(f"{failed.code}: {failed.message}")
        sys.exit(1)
    except ConfigError as error:
        listed = "".join(f"  - {problem}\n" for problem in error.problems)
        print(f"appium-mcp-auth cannot start:\n{listed}", end="", file=sys.stderr)
        sys.exit(USAGE_STATUS)
    except Exception as error:
        from appium_mcp_store import StoreUnavailable, StoreUnusable

        if isinstance(error, StoreUnusable | StoreUnavailable):
            sys.exit(f"The store cannot be used. {error}")
        raise


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Or Python would walk every object again before it exits.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A phone shows any script.
    try:
        try:
            run_command(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE_STATUS)
