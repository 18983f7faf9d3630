"""What an operator sees of the hosts."""

from tests.cli.join.hosts import AUTH, becomes, joined_host
from tests.cli.shell import run
from tests.support.lab import running_lab
from tests.support.programs import free_port


async def test_doctor_and_the_metrics_tell_of_a_host_that_has_gone(tmp_path):
    port = free_port()
    async with running_lab(tmp_path, auth=AUTH, metrics_port=port) as lab:
        async with joined_host(lab, name="old"):
            pass
        await becomes(lab.caller(), "pixel@old", "unavailable")
        async with joined_host(lab):
            metrics = await (await lab.http.get(f"http://127.0.0.1:{port}/metrics")).text()
            doctor = (await run("doctor", "--offline")).out
    assert all(
        f'appium_mcp_hosts{{state="{state}"}} 1.0' in metrics for state in ("connected", "gone")
    )
    assert "It is connected, and lends 2" in doctor
    assert "It has no link" in doctor
