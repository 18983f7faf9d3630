"""A package's public names, imported on first use so that the command line starts quickly."""

from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, *modules: str) -> Callable[[str], object]:
    """The package's `__getattr__`, which seeks each of its `__all__` in the modules in turn."""

    def find(name: str) -> object:
        if name in import_module(package).__all__:
            for module in modules:
                if found := getattr(import_module(module, package), name, None):
                    return found
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
