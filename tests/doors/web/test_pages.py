import re
from pathlib import Path

import pytest
from yarl import URL

from appium_mcp.doors.web import pages
from tests.doors.web.phones import live_link
from tests.gateway.front import running_front

STATIC = Path(pages.__file__).with_name("static")


async def test_pages_carry_a_strict_policy_and_are_never_kept(driving):
    lab = driving.lab
    for url in (lab.origin, await live_link(driving.caller)):
        response = await lab.http.get(url, raise_for_status=True)
        policy = response.headers["Content-Security-Policy"]
        for rule in ("default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"):
            assert rule in policy
        assert not re.search(r"unsafe|\*|data:|http", policy)
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["Cache-Control"] == "no-store"


async def test_every_file_is_served_and_then_only_revalidated(lab):
    for path in STATIC.rglob("*.*"):
        url = f"{lab.origin}/static/{path.relative_to(STATIC).as_posix()}"
        response = await lab.http.get(url)
        if path.suffix == ".html":
            assert response.status == 404
            continue
        assert await response.read() == path.read_bytes()
        again = await lab.http.get(url, headers={"If-None-Match": response.headers["ETag"]})
        assert again.status == 304


@pytest.mark.promise(7)
@pytest.mark.parametrize(
    "name", ["../pages.py", "%2e%2e/pages.py", "..%2fpages.py", "shared", "%00"]
)
async def test_nothing_else_is_served(lab, name):
    response = await lab.http.get(URL(f"{lab.origin}/static/{name}", encoded=True))
    assert response.status == 404


@pytest.mark.promise(17)
@pytest.mark.parametrize("headers", [{"Origin": "https://evil.example"}, {"Host": "evil.example"}])
async def test_origin_and_host_are_checked_on_either_port(tmp_path, headers):
    async with running_front(tmp_path) as front:
        caller = front.lab.caller()
        await caller.create()
        link = URL(await live_link(caller, control=True)).path
        requests = [
            *(("GET", path) for path in ("/", "/static/icon.svg", "/static/credential.json")),
            *(("GET", link + rest) for rest in ("", "/frames", "/elements")),
            ("POST", f"{link}/input"),
        ]
        for origin in (front.origin, front.lab.origin):
            for method, path in requests:
                ask = front.lab.http.request
                async with ask(method, origin + path, json={"kind": "home"}) as allowed:
                    assert allowed.status == 200, path
                async with ask(method, origin + path, headers=headers) as refused:
                    assert refused.status == 403, path


def test_every_name_that_a_script_imports_is_exported():
    """One that is not stops the whole page from starting. This finds it without a browser."""
    imports = [
        (script.name, name.split()[0], (script.parent / source).read_text("utf-8"))
        for script in STATIC.rglob("*.js")
        for names, source in re.findall(
            r'(?m)^import \{([^}]+)\} from "(.+)"', script.read_text("utf-8")
        )
        for name in names.strip(", \n").split(",")
    ]
    assert len(imports) > 100
    exported = r"^export (async )?(const|let|class|function\*?) {}\b"
    assert [
        (script, name)
        for script, name, source in imports
        if not re.search(exported.format(name), source, re.MULTILINE)
    ] == []
