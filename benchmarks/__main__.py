"""Run the benchmarks."""

import argparse
from importlib import import_module

NAMES = ("calls", "latency", "memory", "start", "sharing", "upload", "snapshots")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
parser.add_argument("--against", metavar="URL", help="another Appium MCP server on this host")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    for name in arguments.names or NAMES:
        main = import_module(f"benchmarks.{name}").main
        main(*([arguments.against] if name == "calls" else []))
        print()
