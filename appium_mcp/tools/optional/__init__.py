"""Tools that are listed only where the operator has switched them on."""

from collections.abc import Mapping

from appium_mcp.settings import Settings
from appium_mcp.toolkit import Tool


def optional_tools(settings: Settings, environment: Mapping[str, str]) -> list[Tool]:
    """Raises ConfigError. A tool that is off is not even imported."""
    tools = []
    if environment.get("AI_VISION_ENABLED", "").lower() in ("true", "1", "yes", "on"):
        from appium_mcp.tools.optional.ai import ai_tool, read_vision_model

        tools.append(ai_tool(read_vision_model(environment)))
    if settings.docs_enabled:
        from appium_mcp.tools.optional.documentation import documentation_tools

        tools += documentation_tools(settings, environment)
    return tools
