import pytest
from aiohttp import web

from tests.conftest import Driving
from tests.standins.apps import app_file
from tests.support.lab import running_lab

REAL = [pytest.mark.real, pytest.mark.xdist_group("appium")]


@pytest.fixture(params=["simulated", pytest.param("real", marks=REAL)])
def real(request):
    """Real Appium with its drivers, or None for the simulated one."""
    return request.getfixturevalue("real_appium") if request.param == "real" else None


@pytest.fixture
async def any_lab(real, tmp_path):
    async with running_lab(tmp_path, inventory=real and real.inventory) as lab:
        yield lab


@pytest.fixture
async def held(any_lab, real, platform):
    """A session on each platform, through each kind of Appium."""
    return await hold(any_lab, real, platform)


async def hold(lab, real, platform, device=None, **arguments):
    caller, device = lab.caller("first"), device or f"{platform}-0"
    session_id = await caller.create(platform, device=device, **arguments)
    phone = (real or lab).phones[device]
    phone.events.clear()
    return Driving(lab, caller, session_id, phone)


async def upload(caller, name, data):
    link = (await caller.call("appium_artifacts", action="upload", name=name)).data
    async with caller.http.put(link["uploadUrl"], data=data) as response:
        assert response.status == 201
    return link["artifactId"]


async def upload_app(caller, platform, app_id="com.example.shop"):
    return await upload(caller, *app_file(platform, app_id))


async def download(caller, url):
    async with caller.http.get(url, raise_for_status=True) as response:
        return await response.read()


def answers(appium, replies):
    """Have the simulated Appium give these replies, by `mobile:` method or the end of a path.

    An exception stands for a driver's error with that message.
    """

    async def intercept(received):
        script = (received.body or {}).get("script", "").removeprefix("mobile: ")
        for ending, value in replies.items():
            if ending == script or f"{received.method} {received.path}".endswith(f"/{ending}"):
                if isinstance(value, Exception):
                    error = {"error": "unknown error", "message": str(value)}
                    return web.json_response({"value": error}, status=500)
                return web.json_response({"value": value})
        return None

    appium.intercept = intercept
