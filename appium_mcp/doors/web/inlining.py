"""The pages' styles and modules as text, for a document that can load no other file."""

import re
from functools import cache
from pathlib import Path

STATIC_FOLDER = Path(__file__).resolve().with_name("static")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function\*?|const|class) (\w+))", re.MULTILINE)


def inlined_styles(*names: str) -> str:
    return "".join((STATIC_FOLDER / "styles" / f"{name}.css").read_text("utf-8") for name in names)


def inlined_script(folder: str) -> str:
    """Its main.js, with all that this imports."""
    modules: dict[Path, str] = {}
    _add_module(STATIC_FOLDER / folder / "main.js", modules)
    return "".join(modules.values())


def _add_module(path: Path, modules: dict[Path, str]) -> str:
    """Each becomes a constant, after those that it imports. The pages use only named imports."""
    name = f"{path.parent.name}_{path.stem}"
    if path not in modules:

        def imported(found: re.Match[str]) -> str:
            return f"const {found[1]} = {_add_module((path.parent / found[2]).resolve(), modules)};"

        source = _IMPORT.sub(imported, path.read_text("utf-8"))
        exports = ", ".join(found[2] for found in _EXPORT.finditer(source))
        body = _EXPORT.sub(r"\1", source)
        modules[path] = f"const {name} = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();\n"
    return name


@cache
def embedded_page() -> str:
    """The viewer as one HTML document. An MCP Apps host lets a view load no script by its URL."""
    styles = inlined_styles("base", "controls", "layout", "viewer", "embedded")
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Device</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f"<style>{styles}</style>"
        '<div id="app"></div><div id="toasts" class="toasts" role="status"></div>'
        f'<script type="module">{inlined_script("embedded")}</script></html>'
    )
