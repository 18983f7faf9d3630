"""The viewer as one HTML document. An MCP Apps host lets a view load no script by its URL."""

from functools import cache

from appium_mcp.doors.web.inlining import inlined_script, inlined_styles


@cache
def embedded_page() -> str:
    styles = inlined_styles("base", "controls", "layout", "viewer", "embedded")
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Device</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f"<style>{styles}</style>"
        '<div id="app"></div><div id="toasts" class="toasts" role="status"></div>'
        f'<script type="module">{inlined_script("embedded")}</script></html>'
    )
