"""Run the benchmarks."""

import argparse
from importlib import import_module

NAMES = (
    "phone_time",
    "calls",
    "webdriver",
    "latency",
    "neighbour",
    "watchers",
    "history",
    "history_search",
    "run_search",
    "memory",
    "start",
    "sharing",
    "scale",
    "upload",
    "snapshots",
    "web_screens",
    "ocr",
    "joining",
    "week",
    "adb_push",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
parser.add_argument("--against", metavar="URL", help="another Appium MCP server on this host")
parser.add_argument("--baseline", metavar="FOLDER", help="a checkout of another release")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    own_arguments = {"calls": [arguments.against]}
    own_arguments |= dict.fromkeys(
        ("scale", "phone_time", "watchers", "week"), (arguments.baseline,)
    )
    for name in arguments.names or NAMES:
        main = import_module(f"benchmarks.{name}").main
        main(*(own_arguments.get(name, [])))
        print()
