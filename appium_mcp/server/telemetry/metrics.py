"""Prometheus metrics. No label holds anything that a caller chose."""

import time
from collections import Counter as Tally
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from typing import get_args

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from appium_mcp.rules.services import Services
from appium_mcp.server.sockets import listen, serving
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.hooks import Hooks, Host
from appium_mcp_devices.health import Health
from appium_mcp_devices.lab.pool.view import State

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_HEALTH: dict[str, Callable[[Health], int | None]] = {
    "battery_percent": lambda health: health.battery,
    "temperature_celsius": lambda health: health.celsius,
    "free_megabytes": lambda health: health.free_megabytes,
    "connected": lambda health: int(health.connection != "lost") if health.connection else None,
}


class Metrics(Hooks, Collector):
    def __init__(self, host: str, port: int, services: Callable[[], Services]) -> None:
        self._address = host, port
        self._services = services
        self._stack = AsyncExitStack()
        self._began: dict[int, float] = {}
        self._registry = registry = CollectorRegistry(auto_describe=False)
        self._calls = Counter(
            "appium_mcp_calls", "Tool calls.", ("tool", "outcome"), registry=registry
        )
        self._denials = Counter(
            "appium_mcp_denials", "Calls that were not admitted.", ("code",), registry=registry
        )
        self._seconds = Histogram(
            "appium_mcp_call_seconds", "Latency.", ("tool",), buckets=_SECONDS, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    async def start(self, host: Host) -> None:
        app = web.Application()
        app.router.add_get("/metrics", self._expose)
        await self._stack.enter_async_context(
            serving(app, listen(*self._address, "--metrics-port"))
        )

    async def stop(self) -> None:
        await self._stack.aclose()

    async def before_call(self, call: Call) -> None:
        self._began[id(call)] = time.perf_counter()

    async def after_call(self, call: Call, error: CallError | None) -> None:
        self._seconds.labels(call.tool).observe(time.perf_counter() - self._began.pop(id(call)))
        self._calls.labels(call.tool, error.code if error else "ok").inc()
        if error and (not call.admitted or error.code == ErrorCode.NOT_SESSION_OWNER):
            self._denials.labels(error.code).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lab, joined = self._services().lab, self._services().hosts.joined.by_name.values()
        hosts = GaugeMetricFamily("appium_mcp_hosts", "Joined hosts by state.", labels=["state"])
        hosts.add_metric(["connected"], sum(host.link is not None for host in joined))
        hosts.add_metric(["gone"], sum(host.link is None for host in joined))
        yield hosts
        devices = GaugeMetricFamily("appium_mcp_devices", "Devices by state.", labels=["state"])
        tally = Tally({device.key: state for device, state in lab.devices.all()}.values())
        for state in get_args(State):
            devices.add_metric([state], tally[state])
        yield devices
        yield from self._health()
        yield GaugeMetricFamily(
            "appium_mcp_queue_length", "Creates waiting.", len(lab.queue.waiters)
        )

    def _health(self) -> Iterator[GaugeMetricFamily]:
        view = self._services().lab.view
        known = [(d.name, r.health) for k, r in view.health.items() for d in view.index.with_key(k)]
        for name, value_of in _HEALTH.items():
            gauge = GaugeMetricFamily(
                f"appium_mcp_device_{name}", "As last read.", labels=["device"]
            )
            for device, health in known:
                if (value := value_of(health)) is not None:
                    gauge.add_metric([device], value)
            yield gauge

    async def _expose(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(self._registry), headers=headers)
