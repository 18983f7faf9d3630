"""A stand-in usbmuxd, with the iPhone services behind it that the XCUITest driver uses."""

import datetime
import io
import itertools
import plistlib
import socket
import ssl
import struct
import time
import zipfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appium_mcp_devices.simulated.phone_state import syslog_line
from tests.standins.afc import serve_files
from tests.standins.programs import Listeners, follow_log, stream_until_closed

IOS_VERSION = "17.5"
LOCKDOWN_PORT = 62078


class Plists:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def receive(self):
        (length,) = struct.unpack(">I", await self.reader.readexactly(4))
        return plistlib.loads(await self.reader.readexactly(length))

    def send(self, **message):
        data = plistlib.dumps(message)
        self.writer.write(struct.pack(">I", len(data)) + data)


class StandInUsbmuxd:
    def __init__(self, folder, phones):
        self.path = folder / "usbmuxd"
        self._phones = list(phones)
        self._listeners = Listeners()
        self._services = {}
        self._ports = itertools.cycle(range(1000, 60000))
        key, certificate = self_signed()
        self._pairing = {"HostID": "host", "SystemBUID": "system"}
        self._pairing |= {"HostPrivateKey": key, "HostCertificate": certificate}
        (folder / "device.pem").write_bytes(key + certificate)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "device.pem")

    async def start(self):
        await self._listeners.listen(self._serve, self.path)

    async def stop(self):
        await self._listeners.close()

    async def _serve(self, reader, writer):
        def reply(**message):
            data = plistlib.dumps(message)
            writer.write(struct.pack("<4I", 16 + len(data), 1, 8, tag) + data)

        while True:
            length, _, _, tag = struct.unpack("<4I", await reader.readexactly(16))
            request = plistlib.loads(await reader.readexactly(length - 16))
            match request["MessageType"]:
                case "ListDevices":
                    reply(DeviceList=[listed(*each) for each in enumerate(self._phones)])
                case "ReadPairRecord":
                    reply(PairRecordData=plistlib.dumps(self._pairing))
                case "Connect":
                    reply(MessageType="Result", Number=0)
                    phone, port = (
                        self._phones[request["DeviceID"]],
                        socket.ntohs(request["PortNumber"]),
                    )
                    serve = self._lockdown if port == LOCKDOWN_PORT else self._services.pop(port)
                    return await serve(phone, Plists(reader, writer))

    async def _lockdown(self, phone, plists):
        values = {"ProductVersion": IOS_VERSION, "DeviceName": phone.udid, "TimeZone": "UTC"}
        values |= {"TimeIntervalSince1970": time.time(), "TimeZoneOffsetFromUTC": 0}
        while True:
            request = await plists.receive()
            match kind := request["Request"]:
                case "GetValue":
                    plists.send(Request=kind, Value=values.get(request.get("Key"), values))
                case "StartSession":
                    plists.send(Request=kind, SessionID="session", EnableSessionSSL=True)
                    await plists.writer.start_tls(self._tls)
                case "StartService" if service := SERVICES.get(request["Service"]):
                    self._services[port := next(self._ports)] = service
                    plists.send(Request=kind, Port=port)
                case _:
                    plists.send(Request=kind, Error="InvalidService")


async def installation_proxy(phone, plists):
    while True:
        request = await plists.receive()
        options = request.get("ClientOptions", {})
        apps = {
            app_id: {"CFBundleIdentifier": app_id, "CFBundleDisplayName": name}
            for app_id, name in phone.installed.items()
            if options.get("ApplicationType") != "System"
        }
        match request["Command"]:
            case "Browse":
                plists.send(CurrentList=list(apps.values()), Status="BrowsingApplications")
            case "Lookup":
                plists.send(
                    LookupResult={id_: apps[id_] for id_ in apps if id_ in options["BundleIDs"]}
                )
            case "Install" | "Upgrade":
                phone.install(bundle_id_in(phone.files, request["PackagePath"]))
            case "Uninstall":
                phone.uninstall(request["ApplicationIdentifier"])
        plists.send(Status="Complete")


async def notification_proxy(_, plists):
    while (request := await plists.receive())["Command"] == "ObserveNotification":
        plists.send(Command="RelayNotification", Name=request["Name"])


async def syslog_relay(phone, plists):
    lines = (syslog_line(line) + "\n\0" async for line in follow_log(phone, from_start=False))
    await stream_until_closed(lines, plists.reader, plists.writer)


async def media_folder(phone, plists):
    await serve_files(phone.files, "", plists.reader, plists.writer)


async def house_arrest(phone, plists):
    request = await plists.receive()
    plists.send(Status="Complete")
    await serve_files(phone.files, f"@{request['Identifier']}", plists.reader, plists.writer)


async def web_inspector(_, plists):
    """No app has a page to inspect."""
    while True:
        request = await plists.receive()
        if request["__selector"] == "_rpc_reportIdentifier:":
            nothing = {"WIRApplicationDictionaryKey": {}}
            plists.send(__selector="_rpc_reportConnectedApplicationList:", __argument=nothing)


SERVICES = {
    "com.apple.afc": media_folder,
    "com.apple.mobile.house_arrest": house_arrest,
    "com.apple.mobile.installation_proxy": installation_proxy,
    "com.apple.mobile.notification_proxy": notification_proxy,
    "com.apple.syslog_relay": syslog_relay,
    "com.apple.webinspector": web_inspector,
}


def listed(number, phone):
    properties = {"DeviceID": number, "SerialNumber": phone.udid, "ConnectionType": "USB"}
    return {"DeviceID": number, "MessageType": "Attached", "Properties": properties}


def bundle_id_in(files, path):
    path = "/" + path.lstrip("/")
    if path in files:
        info = zipfile.ZipFile(io.BytesIO(files.pop(path))).read("Payload/App.app/Info.plist")
    else:
        info = files[f"{path}/Info.plist"]
    return plistlib.loads(info)["CFBundleIdentifier"]


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stand-in")])
    now = datetime.datetime.now(datetime.UTC)
    later = now + datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, later)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain),
        builder.sign(key, hashes.SHA256()).public_bytes(pem),
    )
