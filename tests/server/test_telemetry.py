import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.devices.lab.steps import queued
from tests.support.lab import running_lab, token
from tests.support.programs import free_port

SECRET = "marker-of-a-password"
TYPING = {"strategy": "accessibility id", "selector": "password", "text": SECRET}


@pytest.mark.promise(14)
async def test_metrics_count_calls_denials_devices_and_the_queue(tmp_path):
    port = free_port()
    async with running_lab(tmp_path, metrics_port=port) as lab:
        caller = lab.caller()
        await caller.create("ios")
        await caller.call("appium_set_value", **TYPING)
        await caller.refused("appium_batch", steps=[{"tool": SECRET}])
        await lab.caller_with(f"ak_first_{SECRET}").refused("auth_whoami")
        waiting = await queued(lab, lab.caller("second"))
        async with lab.http.get(f"http://127.0.0.1:{port}/metrics") as response:
            text = await response.text()
        waiting.cancel()
    samples = {
        (sample.name.removeprefix("appium_mcp_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["calls_total", "ok", "appium_set_value"] == 1
    assert samples["call_seconds_count", "appium_set_value"] == 1
    assert samples["denials_total", "invalid_credential"] == 1
    assert (samples["devices", "busy"], samples["devices", "quarantined"]) == (1, 0)
    assert samples["queue_length",] == 1
    assert SECRET not in text


@pytest.mark.promise(14)
async def test_spans_continue_the_callers_trace(tmp_path):
    exported = []

    async def collector(request):
        assert request.path == "/v1/traces"
        exported.append(await request.read())
        return web.Response()

    trace_id, parent_id = "1f" * 16, "2e" * 8
    async with RawTestServer(collector) as server:
        environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": str(server.make_url("/"))}
        async with running_lab(tmp_path, environment=environment) as lab:
            await lab.caller().create()
            steps = [{"tool": "appium_set_value", "arguments": TYPING}]
            call = {"name": "appium_batch", "arguments": {"steps": steps}}
            meta = {"traceparent": f"00-{trace_id}-{parent_id}-01"}
            await lab.caller().request("tools/call", {**call, "_meta": meta})
    spans = {
        span.name.removeprefix("tools/call "): span
        for body in exported
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    }
    batch, step = spans["appium_batch"], spans["appium_set_value"]
    assert (batch.trace_id.hex(), batch.parent_span_id.hex()) == (trace_id, parent_id)
    assert step.parent_span_id == batch.span_id
    assert "android-0" in str(step.attributes)
    for private in (SECRET, token("first")):
        assert private.encode() not in b"".join(exported)
