"""Requests to an issuer from behind HTTPS_PROXY."""

import asyncio

import pytest

from appium_mcp_auth.oauth.requests import IssuerFault, ask_issuer


@pytest.fixture
async def tunnels(monkeypatch):
    """The request heads that reached the proxy, which lets none through."""
    heads = []

    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        url = f"http://lab:pass@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": "none"}.items():
            monkeypatch.setenv(name, value)
        yield heads


async def test_a_login_in_netrc_does_not_get_in_the_way(tunnels, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with pytest.raises(IssuerFault):
        await ask_issuer("https://login.invalid/", headers={"Authorization": "Basic YTpi"})
    [head] = tunnels
    assert head.startswith("CONNECT login.invalid:443 ")
    assert "Proxy-Authorization: Basic bGFiOnBhc3M=" in head


async def test_an_issuer_on_loopback_is_asked_directly(tunnels, issuer):
    assert "keys" in await ask_issuer(f"{issuer.url}/jwks")
    assert tunnels == []
