"""What was done in each session, kept for its owner to review or to turn into a test."""

from appium_mcp.rules.record.trace import BY_NAME_ONLY, Recorded, Step, Trace

__all__ = ["BY_NAME_ONLY", "Recorded", "Step", "Trace"]
