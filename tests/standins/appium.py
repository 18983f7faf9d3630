"""Real Appium with its real drivers, and nothing behind them but stand-ins."""

import contextlib
import json
import os
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from tests.standins.adb import StandInAdb
from tests.standins.agents import WebDriverAgent
from tests.standins.programs import Listeners, stays_running
from tests.standins.simulated import VIDEO, StandInPhone
from tests.standins.usbmuxd import IOS_VERSION, StandInUsbmuxd
from tests.support import programs
from tests.support.background import BackgroundLoop

ANDROID_UDIDS = ("android-0", "android-1", "emulator-5554")
IOS_UDIDS = ("ios-0", "ios-1")


class RealAppium:
    """In the inventory, each device has its udid as its name."""

    def __init__(self, folder):
        android = [StandInPhone("android", udid) for udid in ANDROID_UDIDS]
        ios = [StandInPhone("ios", udid) for udid in IOS_UDIDS]
        self.phones = {phone.udid: phone for phone in android + ios}
        self.port = programs.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "appium.log"
        self.adb = StandInAdb(folder, android)
        self.adb_calls, self.agent_calls = self.adb.calls, self.adb.agent_calls
        self.ffmpeg_calls = []
        self._folder = folder
        self._usbmuxd = StandInUsbmuxd(folder, ios)
        self._listeners = Listeners()
        self._agents = {}

    def capabilities(self, udid):
        """What the operator must set for the stand-ins."""
        if udid in ANDROID_UDIDS:
            # Signing needs Java and a real package.
            return {"appium:noSign": True, "appium:skipServerInstallation": True}
        agent_url = f"http://127.0.0.1:{self._agents[udid].addresses[0][1]}"
        return {"appium:webDriverAgentUrl": agent_url, "appium:platformVersion": IOS_VERSION}

    @property
    def inventory(self):
        lines = ["[servers.lab]", f'url = "{self.url}"', "attach = true"]
        for udid, phone in self.phones.items():
            pairs = (f'"{name}" = {json.dumps(v)}' for name, v in self.capabilities(udid).items())
            lines += [f"[devices.{udid}]", 'server = "lab"', f'platform = "{phone.platform}"']
            lines += [f'udid = "{udid}"', f"capabilities = {{ {', '.join(pairs)} }}"]
        return "\n".join(lines) + "\n"

    @property
    def environment(self):
        """None of this machine's settings, so that no driver can find a real phone."""
        return {
            **self.adb.environment,
            "APPIUM_HOME": str(programs.NODE_PARTS),
            "HOME": str(self._folder),
            "TMPDIR": str(self._folder),
            "USBMUXD_SOCKET_ADDRESS": f"unix:{self._usbmuxd.path}",
        }

    def sessions(self):
        """Appium goes on listing a session that its driver has ended for a newer one."""
        alive = []
        for session in self._send("GET", "/appium/sessions"):
            with contextlib.suppress(urllib.error.HTTPError):
                self._send("GET", f"/session/{session['id']}/timeouts")
                alive.append(session["id"])
        return alive

    def reset(self):
        """End every session, and make the phones and the records as new."""
        for session_id in self.sessions():
            with contextlib.suppress(urllib.error.HTTPError):
                self._send("DELETE", f"/session/{session_id}")
        for phone in self.phones.values():
            phone.wipe()
        for record in (self.adb_calls, self.agent_calls, self.ffmpeg_calls):
            record.clear()

    async def start_stand_ins(self):
        await self.adb.start()
        await self._usbmuxd.start()
        ffmpeg = self.adb.android_home / "platform-tools" / "ffmpeg"
        await self._listeners.install(ffmpeg, self._ffmpeg, "stderr")
        for udid in IOS_UDIDS:
            self._agents[udid] = await WebDriverAgent(self.phones[udid], self.agent_calls).listen()

    async def stop_stand_ins(self):
        for runner in self._agents.values():
            await runner.cleanup()
        await self._listeners.close()
        await self._usbmuxd.stop()
        await self.adb.stop()

    async def _ffmpeg(self, arguments):
        self.ffmpeg_calls.append(arguments)
        Path(arguments[-1]).write_bytes(VIDEO)
        return stays_running("frame=1\n")

    def _send(self, method, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(
            urllib.request.Request(self.url + path, method=method), timeout=30
        ) as reply:
            return json.load(reply)["value"]


@contextlib.contextmanager
def running_appium():
    node, main = programs.node(), programs.node_package("appium") / "index.js"
    # Not pytest's folder: its paths are too long for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="stand-ins-") as folder, BackgroundLoop() as loop:
        appium = RealAppium(Path(folder))
        loop.run(appium.start_stand_ins())
        command = [node, main, "--address=127.0.0.1", f"--port={appium.port}", "--log-no-colors"]
        command += ["--log-timestamp", "--allow-insecure=*:session_discovery"]
        log = os.environ.get("APPIUM_MCP_TEST_APPIUM_LOG", appium.log)
        try:
            with programs.running(command, port=appium.port, log=log, env=appium.environment):
                yield appium
        finally:
            loop.run(appium.stop_stand_ins())
