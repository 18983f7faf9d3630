"""Metrics and spans, as plugins that are added only when the operator asks for them."""

from collections.abc import Callable, Mapping

from appium_mcp.rules.services import Services
from appium_mcp.settings import Settings
from appium_mcp_base.errors import ConfigError
from appium_mcp_base.extras import missing_extra
from appium_mcp_base.hooks import Hooks


def telemetry_for(
    settings: Settings, environment: Mapping[str, str], services: Callable[[], Services]
) -> list[Hooks]:
    """They go before the auth plugin, so that they see the calls that it denies."""
    plugins: list[Hooks] = []
    if settings.metrics_port is not None:
        from appium_mcp.server.telemetry.metrics import Metrics

        plugins.append(Metrics(settings.host, settings.metrics_port, services))
    endpoint = environment.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not endpoint and (collector := environment.get("OTEL_EXPORTER_OTLP_ENDPOINT")):
        endpoint = collector.rstrip("/") + "/v1/traces"
    if endpoint and environment.get("OTEL_SDK_DISABLED", "").lower() != "true":
        try:
            from appium_mcp.server.telemetry.spans import Spans
        except ModuleNotFoundError:
            problem = (
                "An OTEL_EXPORTER_OTLP endpoint is set. Set OTEL_SDK_DISABLED=true, or install "
                + missing_extra("otel")
            )
            raise ConfigError([problem]) from None
        plugins.append(Spans(endpoint, environment.get("OTEL_SERVICE_NAME", "appium-mcp-auth")))
    return plugins
