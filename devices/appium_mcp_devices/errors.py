"""The errors for an action that a device did not carry out, and for an app that has crashed."""

from appium_mcp_base.errors import CallError, ErrorCode


class EffectAbsent(CallError):
    """Appium said yes, and reading back shows something other than what was asked for."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.EFFECT_ABSENT, message)


class AppCrashed(CallError):
    def __init__(self, app_id: str, cause: str) -> None:
        super().__init__(
            ErrorCode.APP_CRASHED,
            f"{app_id} has crashed: {cause[:300].rstrip('.')}. See appium_logs, and activate it "
            "again.",
            details={"appId": app_id},
        )
