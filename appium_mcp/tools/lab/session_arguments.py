"""The arguments of appium_session_management."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from appium_mcp.rules.acquire.acquisition import MAX_WAIT_SECONDS
from appium_mcp.rules.approvals.request import brings_an_app
from appium_mcp.toolkit import Arguments
from appium_mcp_devices.platforms import Platform

MAX_APP_IDS = 100
Name = Annotated[str, Field(min_length=1, max_length=200)]


class SessionArguments(Arguments):
    platform: Platform | None = None
    device: Annotated[Name | None, Field(description="A device's name, udid or tag")] = None
    capabilities: Annotated[dict[str, Any], Field(max_length=200)] | None = None
    app: Annotated[str | None, Field(description="An artifact id to install and launch")] = None
    app_ids: Annotated[
        list[Name] | None, Field(max_length=MAX_APP_IDS, description="Apps that you will test")
    ] = None
    label: Name | None = None
    wait_seconds: Annotated[
        float, Field(ge=0, le=MAX_WAIT_SECONDS, description="How long to queue for a device")
    ] = 0
    remote_server_url: Annotated[str, Field(max_length=2000)] | None = None
    session_id: str | None = None
    detached: Annotated[bool, Field(alias="async", description="Return a task at once")] = False
    idempotency_key: Annotated[
        Name | None, Field(description="A retry with this key joins the first call")
    ] = None
    lapse_seconds: Annotated[
        float | None, Field(ge=10, le=600, description="With async: end it unless renewed")
    ] = None

    @model_validator(mode="after")
    def _can_be_renewed(self) -> Self:
        if self.lapse_seconds and not self.detached:
            raise ValueError("lapseSeconds needs async, whose task appium_task renews")
        return self

    def planned_calls(self) -> Iterator[tuple[str, dict[str, Any]]]:
        if self.app or brings_an_app(self.capabilities):
            yield "appium_app_lifecycle", {"action": "install"}
